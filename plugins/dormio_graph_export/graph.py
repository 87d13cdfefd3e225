"""An export as a closed graph: every edge's ends come before it, as nodes whose ids are unique across scopes."""

from __future__ import annotations

from collections.abc import AsyncIterator
from typing import Any, NamedTuple

from dormio import Memory, Scope, stable_id

NODE_FIELDS = {
    **dict.fromkeys(("text", "scope", "record_id", "layer", "kind", "label", "key", "subject", "source"), "string"),
    **dict.fromkeys(("speaker", "conversation", "types"), "string"),
    **dict.fromkeys(("at", "until"), "datetime"),
    **dict.fromkeys(("importance", "confidence"), "double"),
    **dict.fromkeys(("pinned", "archived"), "boolean"),
}
EDGE_FIELDS = {"relation": "string", "scope": "string", "weight": "double", "at": "datetime"}


class Node(NamedTuple):
    id: str
    fields: dict[str, str]


class Link(NamedTuple):
    source: str
    target: str
    fields: dict[str, str]


async def graph_of(memory: Memory, root: Scope | str) -> AsyncIterator[Node | Link]:
    known: set[str] = set()
    async for line in memory.export(root):
        if line["type"] == "record":
            types = line["metadata"].get("types")
            line |= {"record_id": line["id"], "types": ", ".join(map(str, types)) if isinstance(types, list) else None}
            known.add(id := stable_id(line["scope"], line["id"]))
            yield Node(id, _written(line, NODE_FIELDS))
        elif line["type"] == "edge":
            scope, ends = Scope(line["scope"]), []
            for end in (line["source"], line["target"]):
                nearest_first = [stable_id(each, end) for each in reversed(scope.lineage)]
                if not (id := next((id for id in nearest_first if id in known), "")):
                    # It names no record yet, or one of an ancestor that this export leaves out.
                    known.add(id := nearest_first[0])
                    yield Node(id, {"text": end, "scope": scope, "kind": "unresolved"})
                ends.append(id)
            yield Link(ends[0], ends[1], _written(line, EDGE_FIELDS))


def _written(line: dict[str, Any], fields: dict[str, str]) -> dict[str, str]:
    given = {name: line[name] for name in fields if line.get(name) not in (None, "")}
    return {name: str(value).lower() if isinstance(value, bool) else str(value) for name, value in given.items()}
