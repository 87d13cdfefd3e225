"""What the domains say in a turn's prompt."""

from __future__ import annotations

import asyncio
import json
import tomllib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files

from pydantic import BaseModel, PositiveInt, TypeAdapter

from dormio import Contribution, Domain, Host, Part, Preference, Turn
from dormio_domains.calling import attempt, log
from dormio_domains.status import status_of

CONTRIBUTION_SECONDS = 5
MAX_VALUE_CHARS = 300
HARD, GUIDANCE = 10, 5


class Settings(BaseModel):
    max_description_chars: PositiveInt = 2000
    """A domain's description is cut to this."""
    max_jit_description_chars: PositiveInt = 400
    """The same, under `jit`."""


class DomainPrompts:
    name = "domains"

    def __init__(self, host: Host[Settings]) -> None:
        self._host = host
        self._warned: set[str] = set()

    async def prepare(self, turn: Turn) -> None:
        domains: Sequence[Domain] = turn.memory.registry["domains"]
        turn.parts += [self._description(turn, domain) for domain in domains if domain.description.strip()]
        turn.parts += _preferences([preference for domain in domains for preference in domain.preferences])
        for domain in domains:
            turn.parts += await _progress(turn, domain)
        computed = (_contribution(turn, domain, each) for domain in domains for each in domain.contributions)
        turn.parts += filter(None, await asyncio.gather(*computed))

    def _description(self, turn: Turn, domain: Domain) -> Part:
        settings, text = self._host.settings_for(turn.scope), domain.description.strip()
        setting = "max_jit_description_chars" if turn.settings.context == "jit" else "max_description_chars"
        if len(text) > (limit := getattr(settings, setting)) and domain.name not in self._warned:
            self._warned.add(domain.name)
            log.warning('the description of "%s" is cut to %d characters; see "%s"', domain.name, limit, setting)
        full, short = text[: settings.max_description_chars], text[: settings.max_jit_description_chars]
        return Part(full, "fixed", order=-30, short=short)


@cache
def _wording(name: str) -> str:
    return str(tomllib.loads(files(__package__).joinpath("prompts.toml").read_text("utf-8"))[name])


def _listed(heading: str, items: Sequence[str]) -> str:
    return "\n".join([_wording(heading), *(f"- {item}" for item in items)])


def _preferences(preferences: Sequence[Preference]) -> list[Part]:
    groups: dict[str, list[str]] = {}
    for each in sorted(preferences, key=lambda each: -each.priority):
        heading = "rules" if each.priority == HARD else "guidance" if each.priority >= GUIDANCE else "hints"
        groups.setdefault(heading, []).append(each.text)
    return [
        Part(_listed(heading, texts), "fixed", order=-20, short="" if heading == "hints" else None)
        for heading, texts in groups.items()
    ]


@cache
def _fields(profile: type[BaseModel]) -> str:
    lines = []
    for name, field in profile.model_fields.items():
        schema = TypeAdapter(field.rebuild_annotation()).json_schema()
        schema = {key: value for key, value in schema.items() if key not in ("title", "description")}
        lines.append(f"{name} {json.dumps(schema, ensure_ascii=False)} {field.description or ''}".strip())
    return _listed("fields", lines)


async def _progress(turn: Turn, domain: Domain) -> list[Part]:
    """The profile's fields, their values so far, and the questions that are still open."""
    if not (domain.profile or domain.onboarding):
        return []
    status, parts = await status_of(turn.memory, turn.scope, domain), []
    if domain.profile and turn.settings.auto_remember:
        parts.append(Part(_fields(domain.profile), "fixed", order=-10))
    if status.profile and turn.settings.auto_recall:
        values = {name: json.dumps(value, ensure_ascii=False) for name, value in status.profile.items()}
        lines = [f"{name}: {value[:MAX_VALUE_CHARS]}".replace("<", "\\u003c") for name, value in values.items()]
        parts.append(Part(_listed("profile", lines), order=-20))
    # With nothing remembered the checklist could never end, and a named agent has a job of its own.
    if status.questions and turn.settings.auto_remember and not turn.persona:
        lines = [
            f"{question} ({'label' if item in domain.required_labels else 'key'}: {item})"
            for item, question in status.questions.items()
        ]
        parts.append(Part(_listed("onboarding", lines), order=-10))
    return parts


async def _contribution(turn: Turn, domain: Domain, contribution: Contribution) -> Part | None:
    what = f'a contribution of "{domain.name}"'
    text = await attempt(what, CONTRIBUTION_SECONDS, contribution.compute, turn.scope, turn.text)
    if text is None or not str(text).strip():
        return None
    header = f"## {contribution.header}\n" if contribution.header else ""
    return Part(f"{header}{text}", contribution.place, contribution.order)
