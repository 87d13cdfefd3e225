"""A person's edit of a record. It keeps its id, and a fact's earlier wording stays as a closed copy."""

from __future__ import annotations

import re
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

from dormio.contracts import vocabulary
from dormio.contracts.records import Changes, Query, Record, stable_id
from dormio.contracts.scope import Scope
from dormio.errors import InputError, check_unchanged
from dormio.hosting.runtime import Runtime
from dormio.memory import learning
from dormio.memory.attribution import denies
from dormio.memory.plan import slot

EDITABLE = ("text", "label", "importance", "confidence", "pinned", "archived", "until", "expires_at", "metadata")
_MOST_VALUE_WORDS = 5
_INSTANT = timedelta(microseconds=1)


def with_always(record: Record, always: object) -> Record:
    """The record marked as standing or not. With None, its wording decides."""
    if not isinstance(always, bool | None):
        raise InputError("always is True, False or None")
    rest = _without(record, vocabulary.ALWAYS)
    return record.replace(metadata=rest if always is None else rest | {vocabulary.ALWAYS: always})


def check_expected(record: Record, expected: Mapping[str, Any] | None) -> None:
    if expected:
        seen = record.replace(**{name: expected[name] for name in EDITABLE if name in expected})  # reads times
        check_unchanged({**expected, **seen.model_dump(include=set(expected))}, record.model_dump(include={*EDITABLE}))


async def edit(runtime: Runtime, old: Record, fields: Mapping[str, Any]) -> Changes:
    """The changes that an edit makes. The edited record is their one update."""
    if unknown := [name for name in fields if name not in (*EDITABLE, "always")]:
        raise InputError(f'"{unknown[0]}" cannot be edited; these can: {", ".join(EDITABLE)}, always')
    new, now = old.replace(**{name: fields[name] for name in fields if name != "always"}), runtime.clock()
    new = with_always(new, fields["always"]) if "always" in fields else new
    if new.text == old.text or old.kind == "message":
        return Changes(update=[new], reason="update")
    new = new.replace(source="user", metadata=new.metadata | {vocabulary.EDITED_AT: now.isoformat()})
    if old.kind not in ("fact", vocabulary.STATEMENT):
        return Changes(update=[new], reason="update")

    new = await _reread(runtime, old, new.replace(kind="fact", confidence=fields.get("confidence", 1.0)))
    if old.until and old.until <= now:  # a correction to the past, which has no history of its own
        return Changes(update=[new], reason="update")
    if new.until is None or new.until > now:
        new = new.replace(at=max(now, old.at), confirmed_at=None)
    rivals = await _holders(runtime, new, now) if new.key != old.key else []
    return Changes(update=[new], restore=[_closed_copy(old, now)], close=rivals, reason="update")


def _closed_copy(old: Record, now: datetime) -> Record:
    """It is derived from the same messages, which marks them as outdated."""
    return old.replace(
        id=stable_id(vocabulary.EARLIER_VALUE_OF, old.id, old.version),
        at=min(old.at, now - _INSTANT),  # so that it comes first in the history, even by a clock that stands still
        until=now,
        pinned=False,
        position=0,
        version=0,
        metadata=old.metadata | {vocabulary.EARLIER_VALUE_OF: old.id},
    )


async def _reread(runtime: Runtime, old: Record, new: Record) -> Record:
    """The fact with the key and the value that its new text has."""
    was, given = vocabulary.VALUE.of(old), vocabulary.VALUE.of(new)
    metadata = _without(new, vocabulary.QUOTE_SPAN, vocabulary.VALUE, vocabulary.ENDED)
    read = await learning.read_whole(runtime, Scope(old.scope), new)
    value = given if given not in (was, None) else _value_after(old.text, was, new.text)
    key = old.key
    if key and was is not None and value != was and (item := f":{_slug(was)}") in key:
        key = key.replace(item, f":{_slug(value)}") if value is not None else None
    if read and read.key:
        # A key that the caller or a model chose is theirs to keep.
        key = read.key if key is None or vocabulary.QUOTE_SPAN.of(old) else key
        value = vocabulary.VALUE.of(read) if value is None else value
    if vocabulary.ENDED.of(read) if read else vocabulary.ENDED.of(old) and denies(new.text):
        metadata[vocabulary.ENDED] = True
    elif value is not None:
        metadata[vocabulary.VALUE] = value
    if value is None and key is None and was is not None and _holds(new.text, was):
        key = old.key  # "Is not allergic to sesame" still answers allergy:sesame
    return new.replace(key=key, metadata=metadata)


def _value_after(old_text: str, value: object, new_text: str) -> object:
    """What stands in the value's place, or the value if it is still there, or else None."""
    if value is None or denies(old_text) != denies(new_text):
        return None
    if place := _holds(old_text, value):
        before, after = old_text[: place.start()], old_text[place.end() :].rstrip(".")
        found = re.fullmatch(rf"{re.escape(before)}(.+?){re.escape(after)}\.?", new_text.strip(), re.IGNORECASE)
        if found and (before or after) and not _holds(found[1], value) and len(found[1].split()) <= _MOST_VALUE_WORDS:
            return int(found[1]) if isinstance(value, int) and found[1].isdecimal() else found[1]
    return value if _holds(new_text, value) else None


def _holds(text: str, value: object) -> re.Match[str] | None:
    return re.search(rf"(?<!\w){re.escape(str(value))}(?!\w)", text, re.IGNORECASE)


def _slug(value: object) -> str:
    return "_".join(re.findall(r"[\w+#]+", str(value).casefold()))


def _without(record: Record, *names: str) -> dict[str, Any]:
    return {name: value for name, value in record.metadata.items() if name not in names}


async def _holders(runtime: Runtime, fact: Record, now: datetime) -> list[Record]:
    """The other current values of the fact's key."""
    query = Query(keys=(fact.key,) if fact.key else (), kinds=("fact",), now=now)
    found = await runtime.store.find([Scope(fact.scope)], query)
    return [other for other in found if other.id != fact.id and slot(other) == slot(fact)]
