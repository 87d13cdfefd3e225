"""A profile is a view of keyed facts: each field of the model is the fact with that key."""

from __future__ import annotations

from typing import Any

from pydantic import BaseModel, ValidationError

from dormio import Changes, Memory, Record, Scope, vocabulary


def value_of(record: Record) -> Any:
    """The bare value that was filed with a fact, unless a person has since rewritten its text."""
    return (
        record.text if vocabulary.EDITED_AT in record.metadata else record.metadata.get(vocabulary.VALUE, record.text)
    )


def fault(profile: type[BaseModel], name: str, value: Any) -> str | None:
    """Why this field cannot hold this value, whatever the other fields hold; pydantic's code, which quotes nothing."""
    try:
        profile.model_validate({name: value}, by_name=True, by_alias=False)
    except ValidationError as error:
        return next((each["type"] for each in error.errors() if each["loc"][:1] == (name,)), None)
    except KeyError:  # a validator that reads another field, and so can judge only a whole profile
        return None
    return None


class ValidProfiles:
    """Refuses a fact whose value its profile field cannot hold, so that the earlier value stands."""

    name = "profiles"

    def __init__(self, memory: Memory) -> None:
        self._memory = memory

    async def incoming(self, scope: Scope, changes: Changes) -> Changes:
        if not (profiles := [domain.profile for domain in self._memory.registry["domains"] if domain.profile]):
            return changes
        kept, refused = [], []
        for record in changes.add:
            key, filed = record.key or "", record.subject is None and vocabulary.VALUE in record.metadata
            faults = (fault(each, key, value_of(record)) for each in profiles if filed and key in each.model_fields)
            if reason := next(filter(None, faults), None):
                refused.append(f'the profile field "{key}" cannot hold that value ({reason})')
            else:
                kept.append(record)
        return changes.model_copy(update={"add": kept, "refused": changes.refused + refused}) if refused else changes

    async def outgoing(self, scope: Scope, records: list[Record]) -> list[Record]:
        return records
