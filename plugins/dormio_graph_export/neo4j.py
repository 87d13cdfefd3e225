"""The two CSV files that `neo4j-admin database import` reads."""

import csv
import re
from pathlib import Path

from dormio import Memory, Scope
from dormio_graph_export.graph import EDGE_FIELDS, NODE_FIELDS, Node, graph_of

_WORD = re.compile(r"[^\W_]+")
_FORMULA = re.compile(r"[\t\r]|\s*[-=+@＝＋－＠]")


async def write_neo4j(memory: Memory, scope: Scope | str, folder: Path | str) -> None:
    """Write a scope and all below it as `nodes.csv` and `relationships.csv`, in a folder that is made if need be."""
    scope, folder = Scope(scope), Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with (
        (folder / "nodes.csv").open("w", encoding="utf-8", newline="") as node_file,
        (folder / "relationships.csv").open("w", encoding="utf-8", newline="") as edge_file,
    ):
        nodes, edges = csv.writer(node_file), csv.writer(edge_file)
        nodes.writerow(["id:ID", ":LABEL", *_header(NODE_FIELDS)])
        edges.writerow([":START_ID", ":END_ID", ":TYPE", *_header(EDGE_FIELDS)])
        async for item in graph_of(memory, scope):
            if isinstance(item, Node):
                label = neo4j_label(item.fields.get("kind", ""))
                nodes.writerow([item.id, f"Memory;{label}", *_cells(item.fields, NODE_FIELDS)])
            else:
                type = neo4j_type(item.fields["relation"])
                edges.writerow([item.source, item.target, type, *_cells(item.fields, EDGE_FIELDS)])


def neo4j_label(kind: str) -> str:
    """A node's label, in letters and digits only: `Entity`."""
    return "".join(word.capitalize() for word in _WORD.findall(kind)) or "Record"


def neo4j_type(relation: str) -> str:
    """A relationship's type, in letters, digits and underscores only: `WORKS_AT`."""
    return "_".join(_WORD.findall(relation)).upper() or "RELATED"


def _header(fields: dict[str, str]) -> list[str]:
    return [name if type == "string" else f"{name}:{type}" for name, type in fields.items()]


def _cells(values: dict[str, str], fields: dict[str, str]) -> list[str]:
    """A cell that a spreadsheet would run as a formula gets a leading apostrophe."""
    cells = (values.get(name, "").replace("\0", "\ufffd") for name in fields)
    return [f"'{cell}" if _FORMULA.match(cell) else cell for cell in cells]
