"""What a named agent is, and where it is found."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from pydantic_core import SchemaError as PatternError
from pydantic_core import SchemaValidator, core_schema

from dormio import Host, Scope

MAX_SCHEMA_CHARS = 50_000
MAX_SCHEMA_DEPTH = 24


def _references(part: Any, depth: int = 0) -> Iterator[str]:
    """Each `$ref`, refusing on the way whatever could not be checked in bounded time."""
    if depth > MAX_SCHEMA_DEPTH:
        raise ValueError(f"it is nested more than {MAX_SCHEMA_DEPTH} deep")
    children = part.items() if isinstance(part, dict) else enumerate(part) if isinstance(part, list) else ()
    for key, inner in children:
        if key in ("$ref", "$dynamicRef") and isinstance(inner, str):
            yield inner
        elif key == "patternProperties" or (key == "$schema" and depth):
            raise ValueError("patternProperties, and $schema below the top, are not supported")
        elif key == "pattern" and isinstance(inner, str):
            try:
                SchemaValidator(core_schema.str_schema(pattern=inner))
            except PatternError:
                raise ValueError(
                    "a pattern must be a regular expression without look-around or back-references"
                ) from None
        else:
            yield from _references(inner, depth + 1)


def _usable(schema: dict[str, Any]) -> dict[str, Any]:
    from jsonschema import Draft202012Validator, SchemaError
    from jsonschema.validators import validator_for
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    references = set(_references(schema))
    if len(json.dumps(schema, default=str)) > MAX_SCHEMA_CHARS:
        raise ValueError(f"it is longer than {MAX_SCHEMA_CHARS:,} characters")
    if not isinstance(schema.get("$schema", ""), str):
        raise ValueError("$schema must be a string")
    try:
        validator_for(schema, Draft202012Validator).check_schema(schema)
        resolver = Registry().resolver_with_root(DRAFT202012.create_resource(schema))
        for reference in references:
            resolver.lookup(reference)
    except SchemaError as error:
        raise ValueError(f"it is not a JSON Schema at {error.json_path}") from None
    except Unresolvable:
        raise ValueError("each $ref must lead to a part of the same schema") from None
    return schema


Schema = Annotated[dict[str, Any], AfterValidator(_usable)]


class NamedAgent(BaseModel):
    """A prompt, a choice of tools and a contract, under a name."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    name: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*$", max_length=64)
    description: str = Field(default="", max_length=2000)
    prompt: str = Field(default="", max_length=100_000)
    """It stands in place of the `instructions` setting."""
    tools: tuple[str, ...] | None = Field(default=None, max_length=1000)
    """Names of installed tools; None is all of them."""
    input_schema: Schema | None = None
    output_schema: Schema | None = None


async def lookup(host: Host[Any], scope: Scope, name: str) -> NamedAgent | None:
    """The agent of this name in the scope, or else in its nearest ancestor."""
    for each in reversed(scope.lineage):
        if entry := await host.state.get(each, name):
            return NamedAgent.model_validate(entry.value)
    return None
