"""From the model's answers to changes that fit what is stored, and what is about to be."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import timedelta

from dormio import Changes, Record

_INSTANT = timedelta(microseconds=1)


def held(stored: Sequence[Record], pending: Changes) -> list[Record]:
    """The facts that will be current once the pending changes are made."""
    closed = {record.id for record in pending.close}
    facts = (record for record in (*stored, *pending.add) if record.kind == "fact")
    latest = {(fact.subject, fact.key or fact.id): fact for fact in sorted(facts, key=lambda fact: fact.at)}
    return [fact for fact in latest.values() if fact.id not in closed and not (fact.until and not fact.version)]


def joined(pending: Changes, new: Changes) -> Changes:
    """Both in one. A record that was to be added and has since ended is added closed."""
    ended = {record.id: record for record in new.close}
    add = [ended.pop(record.id, record) for record in pending.add]
    close = [record for record in ended.values() if all(record.id != earlier.id for earlier in pending.close)]
    return pending.model_copy(update={"add": add}) + new.model_copy(update={"close": close})


def yielding(changes: Changes, later: Sequence[Record]) -> Changes:
    """The changes, placed before the facts that `later` messages of the same instant stated.

    Messages that were added together with no timestamps share one time, so time alone would let an old value win.
    """
    slots, ids = {(fact.subject, fact.key) for fact in later if fact.key}, {fact.id for fact in later}
    add = [new.replace(at=new.at - _INSTANT) if (new.subject, new.key) in slots else new for new in changes.add]
    return changes.model_copy(update={"add": add, "close": [old for old in changes.close if old.id not in ids]})
