"""LangGraph's filters and namespace patterns."""

import operator
from collections.abc import Mapping
from typing import Any

from langgraph.store.base import MatchCondition

from dormio import InputError

_ORDERS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


def satisfies(value: Any, wanted: Any) -> bool:
    """Whether a value passes a filter: equal to it, or for a dict, passing each of its fields and operators."""
    if not isinstance(wanted, Mapping):
        return bool(value == (list(wanted) if isinstance(wanted, tuple) else wanted))
    return all(
        _compares(value, name, inner)
        if name.startswith("$")
        else isinstance(value, dict) and satisfies(value.get(name), inner)
        for name, inner in wanted.items()
    )


def _compares(value: Any, name: str, bound: Any) -> bool:
    if name in ("$eq", "$ne"):
        return bool(value == bound) == (name == "$eq")
    if name not in _ORDERS:
        raise InputError(f"a filter's operators are $eq, $ne, {', '.join(_ORDERS)}; not {name[:20]}")
    try:
        return bool(_ORDERS[name](float(value), float(bound)))
    except (TypeError, ValueError, OverflowError):
        return isinstance(value, str) and isinstance(bound, str) and bool(_ORDERS[name](value, bound))


def fits(namespace: tuple[str, ...], condition: MatchCondition) -> bool:
    path = condition.path
    part = namespace[: len(path)] if condition.match_type == "prefix" else namespace[len(namespace) - len(path) :]
    return len(namespace) >= len(path) and all(wanted in ("*", label) for label, wanted in zip(part, path, strict=True))
