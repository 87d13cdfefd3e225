"""A `Query` as SQL: its conditions, and the index that finds its records fastest."""

import json
from functools import lru_cache
from typing import Any, NamedTuple

from dormio import InputError, Query
from dormio_sqlite.sql import listed, microseconds

_AMONG = {"ids": "records.id", "layers": "layer", "kinds": "kind", "keys": "key", "sources": "source"}
_COMPARISONS = {
    "label": "label >= :label AND label < :label || x'f5'",
    "conversation": "conversation = :conversation",
    "min_importance": "importance >= :min_importance",
    "since": "version > :since",
    "past": "position > :past",
}
_TIMES = {"after": "at >= :after", "before": "at < :before"}
_DERIVED = """number IN (
    SELECT record FROM origins INDEXED BY by_origin
    WHERE origins.scope = :scope AND origin IN (SELECT value FROM json_each(:derived_from))
)"""
# SQLite has no statistics to choose by, so the narrowest condition that a query sets decides.
_INDEXES = {
    "ids": "INDEXED BY by_id",
    "derived_from": "NOT INDEXED",
    "keys": "INDEXED BY by_key",
    "conversation": "INDEXED BY by_conversation",
    "since": "INDEXED BY by_version",
    "label": "INDEXED BY by_label",
    "kinds": "INDEXED BY by_kind",
    "layers": "INDEXED BY by_layer",
}


class Filter(NamedTuple):
    conditions: str
    values: dict[str, Any]


def filter_of(query: Query) -> Filter:
    """The caller adds the scope's number to the values, as `scope`."""
    if query.where:
        raise InputError("a store does not apply `where`; ask the memory, or a plugin's `host.store`")
    conditions = ["scope = :scope"]
    values: dict[str, Any] = {"now": microseconds(query.now), "when": microseconds(query.as_of or query.now)}
    for field, column in _AMONG.items():
        if (wanted := getattr(query, field)) is None:
            continue
        if len(wanted) == 1:
            conditions.append(f"{column} = :{field}")
            values[field] = wanted[0]
        else:
            conditions.append(f"{column} IN (SELECT value FROM json_each(:{field}))")
            values[field] = listed(wanted)
    for field, condition in _COMPARISONS.items():
        if (value := getattr(query, field)) is not None:
            conditions.append(condition)
            values[field] = value
    for field, condition in _TIMES.items():
        if (time := getattr(query, field)) is not None:
            conditions.append(condition)
            values[field] = microseconds(time)
    if query.derived_from is not None:
        conditions.append(_DERIVED)
        values["derived_from"] = listed(query.derived_from)
    if not query.history:
        conditions.append("at <= :when" if query.as_of else "(at <= :when OR key IS NULL)")
        conditions.append("(until IS NULL OR until > :when)")
    if not query.hidden:
        conditions.append("NOT archived AND (expires_at IS NULL OR expires_at > :now)")
    if query.metadata:
        conditions.append("has_metadata(body, :metadata)")
        try:
            values["metadata"] = json.dumps(query.metadata)
        except (TypeError, ValueError):
            raise InputError("a query's metadata must be made of JSON values") from None
    return Filter(" AND ".join(conditions), values)


def index_for(query: Query) -> str:
    for field, index in _INDEXES.items():
        if getattr(query, field) is not None:
            return index
    if query.after or query.before or query.order in ("at", "-at"):
        return "INDEXED BY by_time"
    return "INDEXED BY by_version" if query.order == "version" else "INDEXED BY by_position"


def has_metadata(body: str, wanted: str) -> bool:
    """An SQL function, because SQLite's own JSON functions neither compare nested values nor read past a NUL."""
    metadata = json.loads(body)["metadata"]
    return all(name in metadata and metadata[name] == value for name, value in _parsed(wanted).items())


@lru_cache(maxsize=1)
def _parsed(wanted: str) -> Any:
    return json.loads(wanted)
