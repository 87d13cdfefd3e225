"""Sorts one hook's objects by their `before` and `after`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from graphlib import CycleError, TopologicalSorter

from dormio.errors import PluginError

ALL = "*"


def names_in(item: object, member: str) -> tuple[str, ...]:
    """An optional member that holds names: one string, or several."""
    names = getattr(item, member, ())
    return (names,) if isinstance(names, str) else tuple(names)


def order_of(items: Sequence[object], kind: str) -> list[int]:
    """The items' indexes as they were offered, but that what must precede an item is moved to just in front of it.

    "*" puts an item first or last, as far as named neighbours allow. A name that no item has still stands between
    those that name it, so that a replacement for a disabled part can take its place.
    """
    nodes = [str(getattr(item, "name", index)) for index, item in enumerate(items)]
    earlier: defaultdict[str, list[str]] = defaultdict(list)
    first, last = set[str](), set[str]()
    for node, item in zip(nodes, items, strict=True):
        before, after = names_in(item, "before"), names_in(item, "after")
        earlier[node] += [name for name in after if name != ALL]
        for name in set(before) - {ALL}:
            earlier[name].append(node)
        first |= {node} if ALL in before else set()
        last |= {node} if ALL in after or getattr(item, "innermost", False) else set()
    try:
        TopologicalSorter(earlier).prepare()
    except CycleError as error:
        raise PluginError(f"{kind.replace('_', ' ')} wait for each other: {' -> '.join(error.args[1])}") from None

    @cache
    def is_last(node: str) -> bool:
        return node in last or any(map(is_last, earlier[node]))

    def rank(node: str) -> tuple[bool, bool, int]:
        return is_last(node), node not in first, nodes.index(node) if node in nodes else len(nodes)

    places: dict[str, int] = {}

    def place(node: str) -> None:
        if node not in places:
            for other in sorted(earlier[node], key=rank):
                place(other)
            places[node] = len(places)

    for node in sorted(nodes, key=rank):
        place(node)
    return sorted(range(len(items)), key=lambda index: places[nodes[index]])
