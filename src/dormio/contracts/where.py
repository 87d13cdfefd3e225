"""`Query.where`: conditions on a record's metadata, spelt as in Mem0."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any

from dormio.contracts.limits import clean_json
from dormio.contracts.times import as_time
from dormio.errors import InputError, suggest

MAX_DEPTH = 10
MAX_CONDITIONS = 256
MAX_BYTES = 200_000

Test = Callable[[Any], bool]

_MISSING: Any = object()
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_JOINS: dict[str, Callable[[Any], bool]] = {"AND": all, "OR": any, "NOT": lambda results: not any(results)}
_ORDERS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
_OPPOSITES = {"ne": "eq", "nin": "in"}
_OPERATORS = ("eq", "ne", "in", "nin", *_ORDERS, "contains", "icontains")


class Where(dict[str, Any]):
    """Conditions that have been checked, and compiled into `holds`."""

    def __init__(self, conditions: Mapping[str, Any]) -> None:
        super().__init__(clean_json(conditions, "where", MAX_BYTES))
        self._count = 0
        self.holds = self._all_of(self, 0)

    @classmethod
    def of(cls, conditions: Mapping[str, Any]) -> Where:
        return conditions if isinstance(conditions, Where) else cls(conditions)

    def __reduce__(self) -> tuple[type[Where], tuple[dict[str, Any]]]:
        return Where, (dict(self),)

    def _all_of(self, conditions: Mapping[str, Any], depth: int) -> Test:
        if depth > MAX_DEPTH:
            raise InputError(f"AND, OR and NOT may be nested at most {MAX_DEPTH} deep")
        tests = [
            self._joined(name, wanted, depth) if name in _JOINS else self._of_key(name, wanted)
            for name, wanted in conditions.items()
        ]
        return tests[0] if len(tests) == 1 else lambda metadata: all(test(metadata) for test in tests)

    def _joined(self, join: str, parts: Any, depth: int) -> Test:
        parts = [parts] if isinstance(parts, dict) else parts
        if not (isinstance(parts, list) and all(isinstance(part, dict) and part for part in parts)):
            raise InputError(f'{join} takes a list of conditions, such as [{{"topic": "sport"}}]')
        self._add(1)
        tests, outcome = [self._all_of(part, depth + 1) for part in parts], _JOINS[join]
        return lambda metadata: outcome(test(metadata) for test in tests)

    def _of_key(self, key: str, wanted: Any) -> Test:
        is_join = isinstance(wanted, list) and any(isinstance(item, dict) for item in wanted)
        if is_join or key.startswith("$"):
            raise InputError(f'unknown operator "{key[:40]}"; conditions are joined by AND, OR and NOT')
        if wanted == {}:
            raise InputError(f'"{key[:40]}" needs a value or an operator')
        if wanted == "*":
            tests: list[Test] = [lambda value: value is not _MISSING and value is not None]
        else:
            operators = wanted if isinstance(wanted, dict) else {"in" if isinstance(wanted, list) else "eq": wanted}
            tests = [_test(name, operand) for name, operand in operators.items()]
        self._add(len(tests))
        return lambda metadata: all(test(_value_at(metadata, key)) for test in tests)

    def _add(self, conditions: int) -> None:
        self._count += conditions
        if self._count > MAX_CONDITIONS:
            raise InputError(f'there may be at most {MAX_CONDITIONS} conditions; "in" takes many values as one')


def _value_at(metadata: Mapping[str, Any], key: str) -> Any:
    if key in metadata:
        return metadata[key]
    value: Any = metadata
    for step in key.split("."):
        value = value.get(step, _MISSING) if isinstance(value, dict) else _MISSING
    return value


def _test(name: str, operand: Any) -> Test:
    """A test of one value. A list passes if any of its items does."""
    if name not in _OPERATORS:
        hint = suggest(name[:40].lower(), _OPERATORS, cutoff=0.7) or f"; there are {', '.join(_OPERATORS)}"
        raise InputError(f'unknown operator "{name[:40]}"{hint}')
    if name in ("in", "nin") and not isinstance(operand, list):
        raise InputError(f'"{name}" takes a list')
    if name in _OPPOSITES:
        opposite = _test(_OPPOSITES[name], operand)
        return lambda value: not opposite(value)
    if name in ("contains", "icontains"):
        return _containing(operand, ignore_case=name == "icontains")
    test = _ordering(name, operand) if name in _ORDERS else _among(operand if name == "in" else [operand])
    return lambda value: test(value) or (isinstance(value, list) and any(map(test, value)))


def _among(values: list[Any]) -> Test:
    wanted = set(map(_comparable, values))
    return lambda value: value is not _MISSING and _comparable(value) in wanted


def _comparable(value: Any) -> object:
    """Equal when JSON values are: 1 is 1.0, and is not true."""
    if isinstance(value, dict):
        return frozenset((name, _comparable(item)) for name, item in value.items())
    if isinstance(value, list):
        return tuple(map(_comparable, value))
    return (bool, value) if isinstance(value, bool) else value


def _containing(part: Any, *, ignore_case: bool) -> Test:
    """A text holds a part of itself, and a list holds a whole item."""
    if ignore_case and not isinstance(part, str):
        raise InputError('"icontains" takes a string')

    def folded(value: Any) -> Any:
        return value.casefold() if ignore_case and isinstance(value, str) else value

    part = folded(part)
    is_part = _among([part])

    def test(value: Any) -> bool:
        if isinstance(value, list):
            return any(is_part(folded(item)) for item in value)
        return isinstance(value, str) and isinstance(part, str) and part in folded(value)

    return test


def _ordering(name: str, bound: Any) -> Test:
    """Numbers compare with numbers, times with times whatever their offsets, and other strings by code point."""
    compare = _ORDERS[name]
    if _is_number(bound):
        return lambda value: _is_number(value) and compare(value, bound)
    if time := _as_time(bound):
        return lambda value: (then := _as_time(value)) is not None and compare(then, time)
    if isinstance(bound, str):
        return lambda value: isinstance(value, str) and compare(value, bound)
    raise InputError(f'"{name}" takes a number, a time or a string')


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _as_time(value: Any) -> datetime | None:
    with suppress(InputError):
        return as_time(value) if isinstance(value, str) and _DATE.match(value) else None
    return None
