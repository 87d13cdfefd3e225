"""How far a scope has come with each domain."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import to_jsonable_python

from dormio import Changes, Domain, InputError, Memory, NotFoundError, Query, Record, Scope, vocabulary
from dormio_domains.monitors import ThresholdCrossed, read_monitor
from dormio_domains.profiles import fault, value_of


@dataclass(frozen=True)
class DomainStatus:
    domain: str
    profile: dict[str, Any]
    """The fields that have a valid value, as it was filed."""
    missing_fields: tuple[str, ...]
    """Required fields of the profile."""
    missing_labels: tuple[str, ...]
    questions: dict[str, str]
    """What is left of the onboarding checklist, in its order."""

    @property
    def complete(self) -> bool:
        return not (self.missing_fields or self.missing_labels or self.questions)


def _about_the_user(fact: Record) -> bool:
    """A fact that only ends an earlier value, such as "no longer works at Acme", fills nothing."""
    return fact.subject is None and not vocabulary.ENDED.of(fact)


async def status_of(memory: Memory, scope: Scope, domain: Domain) -> DomainStatus:
    fields = domain.profile.model_fields if domain.profile else {}
    keys = tuple({*fields, *domain.onboarding} - {*domain.required_labels})
    facts = await memory.find(scope, Query(keys=keys, order="at")) if keys else []
    values = {fact.key: value_of(fact) for fact in facts if fact.key and _about_the_user(fact)}
    if domain.profile:
        values = {k: v for k, v in values.items() if k not in fields or not fault(domain.profile, k, v)}
    labels = {label for label in domain.required_labels if await memory.find(scope, Query(label=label, limit=1))}
    return DomainStatus(
        domain.name,
        {name: values[name] for name in fields if name in values},
        tuple(name for name, field in fields.items() if field.is_required() and name not in values),
        tuple(label for label in domain.required_labels if label not in labels),
        {item: question for item, question in domain.onboarding.items() if item not in values and item not in labels},
    )


class Domains:
    """The profiles, onboarding and monitors of the enabled domains."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._host = memory.host("domains")
        self._domains: dict[str, Domain] = {domain.name: domain for domain in memory.registry["domains"]}

    async def status(self, scope: Scope | str) -> dict[str, DomainStatus]:
        """By name, each domain that has a profile, required labels or onboarding."""
        wanting = [d for d in self._domains.values() if d.profile or d.required_labels or d.onboarding]
        return {domain.name: await status_of(self._memory, Scope(scope), domain) for domain in wanting}

    async def profile(self, scope: Scope | str, domain: str) -> BaseModel | None:
        """The profile as an instance of its model, or None until the known fields make a valid one."""
        model = self._model(domain)
        status = await status_of(self._memory, Scope(scope), self._domains[domain])
        try:
            return model.model_validate(status.profile, by_name=True, by_alias=False)
        except ValidationError:
            return None

    async def update_profile(self, scope: Scope | str, domain: str, /, **values: Any) -> None:
        """Set fields from code, such as a sign-up form: all of them, or none if one is invalid."""
        model, facts = self._model(domain), []
        for name, value in to_jsonable_python(values).items():
            if reason := fault(model, name, value) if name in model.model_fields else "no such field":
                raise InputError(f'the profile field "{name}" cannot hold that value ({reason})')
            shown = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            text = f"{name.replace('_', ' ').capitalize()}: {shown}"
            facts.append(Record(text=text, key=name, label="PROFILE", metadata={vocabulary.VALUE: value}))
        await self._memory.commit(scope, Changes(add=facts, reason="profile"))

    async def check_monitors(self) -> list[ThresholdCrossed]:
        """Read every monitor now, whatever its interval, and return the events that this raised."""
        monitors = [(domain.name, monitor) for domain in self._domains.values() for monitor in domain.monitors]
        return [event for name, monitor in monitors for event in await read_monitor(self._host, name, monitor)]

    def _model(self, name: str) -> type[BaseModel]:
        if (domain := self._domains.get(name)) and domain.profile:
            return domain.profile
        raise NotFoundError(f'no enabled domain named "{name}" has a profile')
