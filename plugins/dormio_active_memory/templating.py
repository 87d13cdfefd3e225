"""Templates: those that ship, a folder's, a plugin's, and one given on the spot."""

from __future__ import annotations

import io
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from dormio import Host, InputError, Scope
from dormio.text import text_stream
from dormio_active_memory.settings import Settings
from dormio_active_memory.values import MAX_SECTIONS, Value, checked, one_line, section_key

MAX_BYTES = 100_000
MAX_DEPTH = 16


class TemplateSection(Value):
    name: str
    description: str = ""
    content: str = ""

    @field_validator("name")
    @classmethod
    def _tidy(cls, name: str) -> str:
        return one_line(name, "a section's name")

    @model_validator(mode="before")
    @classmethod
    def _spelt_out(cls, given: Any) -> Any:
        return {"name": given} if isinstance(given, str) else given


class Template(Value):
    name: str = "custom"
    description: str = ""
    sections: list[TemplateSection] = Field(min_length=1, max_length=MAX_SECTIONS)
    metadata: dict[str, Any] = Field(default_factory=dict)

    @field_validator("sections", mode="before")
    @classmethod
    def _listed(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        return [
            {"name": name, **(rest if isinstance(rest, Mapping) else {"description": rest or ""})}
            for name, rest in given.items()
        ]

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if len({section_key(section.name) for section in self.sections}) < len(self.sections):
            raise ValueError("two sections have the same name")
        return self


TemplateSource = str | Path | Mapping[str, Any] | Template


def available(host: Host[Settings], scope: Scope | str | None) -> dict[str, Template]:
    """By name. A plugin's template replaces one that ships, and the folder's replaces both."""
    found = list(_shipped())
    for domain in host.memory.registry["domains"]:
        for source in domain.templates:
            found += [_given(source)] if isinstance(source, Mapping) else _at(Path(source))
    if folder := (host.settings_for(scope) if scope else host.settings).templates:
        found += _at(folder.expanduser())
    return {template.name: template for template in found}


def resolve(host: Host[Settings], scope: Scope, source: TemplateSource) -> Template:
    """A string is a name or YAML and never a path, since it may come from a model or a request."""
    if isinstance(source, Path):
        return _read(source)
    if not isinstance(source, str):
        return _given(source)
    if ":" in source or "\n" in source.strip():
        return _given(_parse(source, "the template"))
    known = available(host, scope)
    if source not in known:
        raise InputError(f"there is no template {source[:40]!r}; these exist: {', '.join(sorted(known))}")
    return known[source]


def _given(source: object) -> Template:
    return checked(Template, source, "the template")


@cache
def _shipped() -> tuple[Template, ...]:
    return tuple(_at(Path(__file__).with_name("templates")))


def _at(path: Path) -> list[Template]:
    if not path.is_dir():
        return [_read(path)]
    files = (file for file in sorted(path.iterdir()) if not file.name.startswith("."))
    return [_read(file) for file in files if file.suffix.lower() in (".yaml", ".yml")]


def _read(path: Path) -> Template:
    what = f"template {path}"
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{what} cannot be read: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise InputError(f"{what} is larger than {MAX_BYTES:,} bytes")
    fields = _parse(text_stream(io.BytesIO(data)).read(), what)
    return checked(Template, {"name": path.stem} | fields, what)


def _parse(source: str, what: str) -> dict[str, Any]:
    import yaml

    if len(source) > MAX_BYTES:
        raise InputError(f"{what} is larger than {MAX_BYTES:,} bytes")
    try:
        depth = 0
        for event in yaml.parse(source, yaml.BaseLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if isinstance(event, yaml.AliasEvent) or depth > MAX_DEPTH:
                raise InputError(f"{what} may not use YAML aliases or nest more than {MAX_DEPTH} deep")
        # The base loader builds only strings, so a section called `no` or `2025` keeps its name.
        fields = yaml.load(source, yaml.BaseLoader)
    except yaml.YAMLError as error:
        place = f" at line {mark.line + 1}" if (mark := getattr(error, "problem_mark", None)) else ""
        hint = "; write tabs and no-break spaces as plain spaces" if "\t" in source or "\u00a0" in source else ""
        raise InputError(f"{what} is not valid YAML{place}{hint}") from None
    if not isinstance(fields, dict):
        raise InputError(f'{what} must be a mapping with "sections"')
    return fields
