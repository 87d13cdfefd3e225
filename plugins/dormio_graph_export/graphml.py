"""GraphML, for Gephi, Cytoscape, yEd and NetworkX."""

import re
from html import escape
from typing import TextIO

from dormio import Memory, Scope
from dormio_graph_export.graph import EDGE_FIELDS, NODE_FIELDS, Node, graph_of

MAX_CAPTION = 80

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# Graph tools draw the attribute `label`, so it holds a caption and the record's own label gets another name.
_NODE_KEYS = NODE_FIELDS | {"record_label": "string"}
_EDGE_KEYS = EDGE_FIELDS | {"label": "string"}


async def write_graphml(memory: Memory, scope: Scope | str, stream: TextIO) -> None:
    """Write a scope and all below it. The output is ASCII, so it is valid whatever the stream's encoding."""
    stream.write('<?xml version="1.0" encoding="UTF-8"?>\n<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n')
    for owner, keys in (("node", _NODE_KEYS), ("edge", _EDGE_KEYS)):
        for name, type in keys.items():
            type = "string" if type == "datetime" else type
            stream.write(f'<key id="{owner}_{name}" for="{owner}" attr.name="{name}" attr.type="{type}"/>\n')
    stream.write('<graph edgedefault="directed">\n')
    async for item in graph_of(memory, scope):
        if isinstance(item, Node):
            caption = " ".join(item.fields.get("text", "").split())[:MAX_CAPTION]
            data = _data("node", item.fields | {"record_label": item.fields.get("label", ""), "label": caption})
            stream.write(f'<node id="{item.id}">{data}</node>\n')
        else:
            data = _data("edge", item.fields | {"label": item.fields["relation"]})
            stream.write(f'<edge source="{item.source}" target="{item.target}">{data}</edge>\n')
    stream.write("</graph>\n</graphml>\n")


def _data(owner: str, fields: dict[str, str]) -> str:
    return "".join(f'<data key="{owner}_{name}">{_escaped(value)}</data>' for name, value in fields.items() if value)


def _escaped(text: str) -> str:
    safe = escape(_NOT_XML.sub("\ufffd", text), quote=False).replace("\r", "&#13;")
    return safe.encode("ascii", "xmlcharrefreplace").decode()
