"""Checking a value against a JSON Schema that a tenant or a remote server may have written."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from pydantic_core import SchemaError, SchemaValidator, core_schema

from dormio.errors import InputError

MAX_SECONDS = 1


def conform(schema: Mapping[str, Any], value: Any) -> None:
    """Raise `InputError` unless the value fits. The error names the place and the rule, never the value."""
    from jsonschema import Draft202012Validator, validators
    from jsonschema.exceptions import best_match
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    start = last = time.thread_time()
    longest = 0.0

    def timed(check: Callable[..., Any]) -> Callable[..., Any]:
        def run(*arguments: Any) -> Any:
            nonlocal last, longest
            # The longest stretch is not counted: in a large process, one garbage collection can outlast the limit.
            longest, last = max(longest, (now := time.thread_time()) - last), now
            if now - start - longest > MAX_SECONDS:
                raise InputError(f"checking it against the schema takes more than {MAX_SECONDS} second")
            return check(*arguments)

        return run

    dialect = validators.validator_for(schema, Draft202012Validator)
    checks = {**dialect.VALIDATORS, "pattern": _pattern, "uniqueItems": _unique_items}
    bounded = validators.extend(dialect, {name: timed(check) for name, check in checks.items()})  # type: ignore[no-untyped-call]
    # Meeting `$schema` again would bring back the stock validator. The empty registry never fetches a `$ref`.
    validator = bounded({name: rule for name, rule in schema.items() if name != "$schema"}, registry=Registry())
    try:
        error = best_match(validator.iter_errors(value))
    except (Unresolvable, RecursionError):
        raise InputError("the schema has a $ref that is circular or leads outside it") from None
    if error:
        rule = error.message if error.validator == "required" else f"{error.validator} {error.validator_value}"
        raise InputError(f"{error.json_path} breaks the rule: {rule}")


def _pattern(validator: Any, pattern: str, value: Any, schema: Any) -> Iterator[Exception]:
    """By pydantic's linear-time engine. A pattern with look-around or back-references goes unchecked."""
    from jsonschema import ValidationError

    try:
        matcher = SchemaValidator(core_schema.str_schema(pattern=pattern))
    except SchemaError:
        return
    if isinstance(value, str) and not matcher.isinstance_python(value):
        yield ValidationError("pattern")


def _unique_items(validator: Any, unique: bool, value: Any, schema: Any) -> Iterator[Exception]:
    """By hashing, where the stock check compares every pair."""
    from jsonschema import ValidationError

    if unique and isinstance(value, list) and len({json.dumps(item, sort_keys=True) for item in value}) < len(value):
        yield ValidationError("uniqueItems")
