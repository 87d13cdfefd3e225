"""A `Query` as SQL."""

import json
from collections.abc import Mapping
from typing import Any

from dormio import InputError, Query
from dormio_postgres.sql import Arguments, hashed, microseconds

_AMONG = {"ids": "id", "keys": "key", "kinds": "kind", "layers": "layer", "sources": "source"}
_COMPARISONS = {
    "conversation": "conversation = {0}",
    "min_importance": "importance >= {0}",
    "since": "version > {0}",
    "past": "position > {0}",
}
_TIMES = {"after": "at >= {0}", "before": "at < {0}"}
_DERIVED = """position = ANY (ARRAY(
    SELECT position FROM {schema}.origins WHERE tenant = $1 AND scope = s AND origin = ANY ({origins})
))"""
_NARROWEST_FIRST = ("ids", "derived_from", "keys", "conversation", "since", "label", "kinds", "layers")


def check_of(query: Query, arguments: Arguments) -> str:
    """The conditions, in a form that no index can serve: for records that were found some other way."""
    return _unindexed(list(_conditions(query, arguments).values()))


def lookup_of(query: Query, arguments: Arguments, schema: str) -> str:
    """The conditions, in a form that lets only the best index serve them."""
    lead = next((field for field in _NARROWEST_FIRST if getattr(query, field) is not None), None)
    if lead == "derived_from":
        origins = _DERIVED.format(schema=schema, origins=arguments.mark(query.derived_from))
        return f"{origins} AND {check_of(query, arguments)}"
    conditions = _conditions(query, arguments)
    fields: tuple[str, ...]
    if lead:
        # A cursor belongs with the indexes that end in the position, or each page would start from the top.
        fields = (lead, "past") if lead in ("conversation", "kinds", "layers") else (lead,)
        seek = []
    elif query.after or query.before or query.order in ("at", "-at"):
        fields, seek = ("after", "before"), [f"at > {-(2**62)}"]
    elif query.order == "version":
        fields, seek = (), ["version > 0"]
    else:
        fields, seek = ("past",), ["position > 0"]
    seek += [conditions.pop(field) for field in fields if field in conditions]
    return " AND ".join([*seek, _unindexed(list(conditions.values()))])


def tags(metadata: Mapping[str, Any]) -> list[int]:
    """A hash of each item, the same for any two that Python finds equal."""
    try:
        return [hashed(json.dumps([name, _canonical(value)], sort_keys=True)) for name, value in metadata.items()]
    except (TypeError, ValueError):
        raise InputError("metadata must be made of JSON values") from None


def _canonical(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(name): _canonical(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [_canonical(each) for each in value]
    return int(value) if isinstance(value, bool) or (isinstance(value, float) and value.is_integer()) else value


def _unindexed(conditions: list[str]) -> str:
    return f"coalesce({' AND '.join(conditions)}, false)" if conditions else "true"


def _conditions(query: Query, arguments: Arguments) -> dict[str, str]:
    if query.where:
        raise InputError("a store does not apply `where`; ask the memory, or a plugin's `host.store`")
    mark = arguments.mark
    conditions = {}
    for field, column in _AMONG.items():
        if (wanted := getattr(query, field)) is not None:
            one = len(wanted) == 1
            conditions[field] = f"{column} = {mark(wanted[0])}" if one else f"{column} = ANY ({mark(wanted)})"
    for field, condition in _COMPARISONS.items():
        if (value := getattr(query, field)) is not None:
            conditions[field] = condition.format(mark(value))
    for field, condition in _TIMES.items():
        if (time := getattr(query, field)) is not None:
            conditions[field] = condition.format(mark(microseconds(time)))
    if query.label is not None:
        conditions["label"] = arguments.starts_with("label", query.label)
    if query.derived_from is not None:
        conditions["derived_from"] = f"derived_from && {mark(query.derived_from)}"
    if query.metadata:
        conditions["metadata"] = f"tags @> {mark(tags(query.metadata))}"
    if not query.history:
        when = mark(microseconds(query.as_of or query.now))
        begun = f"at <= {when}" if query.as_of else f"(at <= {when} OR key IS NULL)"
        conditions["history"] = f"{begun} AND (until IS NULL OR until > {when})"
    if not query.hidden:
        conditions["hidden"] = f"NOT archived AND (expires_at IS NULL OR expires_at > {mark(microseconds(query.now))})"
    return conditions
