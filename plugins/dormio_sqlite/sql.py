"""The statements in queries.sql, and values as they take and give them."""

import json
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]

LOW_BITS = 20
"""Postings pack two numbers in one integer; the second takes this many bits."""
LOW_MASK = (1 << LOW_BITS) - 1
NO_LIMIT = -1

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def script(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


SQL = dict(part.split("\n", 1) for part in script("queries.sql").split("-- name: ")[1:])


def listed(values: Iterable[object]) -> str:
    return json.dumps(list(values), ensure_ascii=False)


def integers(joined: str | None) -> Integers:
    """Read what `group_concat` wrote."""
    return np.fromstring(joined or "", dtype=np.int64, sep=",")


def microseconds(time: datetime | None) -> int | None:
    return None if time is None else (time - _EPOCH) // _MICROSECOND
