"""Turns plain first-person statements into keyed facts, with no model. It would sooner miss one than invent one."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from typing import Any

from dormio import Changes, Exchange, Host, Query, Record, hookimpl, vocabulary
from dormio.text import terms
from dormio_rules.statements import Statement, statements

__all__: list[str] = []


class _Rules:
    name = "rules"
    early = True

    def __init__(self, host: Host[Any]) -> None:
        self._host = host

    async def extract(self, exchange: Exchange) -> Changes:
        if not (said := await asyncio.to_thread(_read, exchange.messages)):
            return Changes()
        keys = tuple({key for _, statement in said for key in _spellings(statement.key)})
        known = await self._host.store.find([exchange.scope], Query(keys=keys, kinds=("fact",), history=True))
        facts: list[Record] = []
        for message, statement in said:
            held = _held([*known, *facts], message, _spellings(statement.key))
            if not statement.rule.ends or _ends(statement, held):
                facts.append(_fact(message, statement, (held and held.key) or statement.key))
        return Changes(add=facts, reason="rules")


def _read(messages: Sequence[Record]) -> list[tuple[Record, Statement]]:
    own = sorted((message for message in messages if message.source == "user"), key=lambda message: message.at)
    return [(message, statement) for message in own for statement in statements(message.text, message.at)]


def _spellings(key: str) -> tuple[str, ...]:
    """An item's key in the singular and the plural: `allergy:peanut` is `allergy:peanuts`."""
    if not key.startswith(("allergy:", "avoids:", "likes:", "prefers:")):
        return (key,)
    return key, key.removesuffix("s") if key.endswith("s") else f"{key}s"


def _held(facts: list[Record], message: Record, keys: tuple[str, ...]) -> Record | None:
    """The speaker's value for the key when they spoke."""
    speaker = (message.speaker or "").casefold()
    theirs = (f for f in reversed(facts) if f.key in keys and (f.subject or "").casefold() == speaker)
    return max((fact for fact in theirs if fact.at <= message.at), key=lambda fact: fact.at, default=None)


def _ends(statement: Statement, held: Record | None) -> bool:
    """Whether an ending is about the value that is held: leaving Acme does not end a job at Globex."""
    if held is None:
        return statement.rule.ends == "stated"
    if vocabulary.ENDED.of(held):
        return False
    named = terms(statement.value)
    return ":" in statement.key or not named or named[0] in terms(held.text)


def _fact(message: Record, statement: Statement, key: str) -> Record:
    holds: dict[str, object] = {vocabulary.ENDED: True} if statement.rule.ends else {vocabulary.VALUE: statement.value}
    return Record(
        text=statement.text,
        key=key,
        label=statement.rule.label,
        importance=statement.rule.importance,
        subject=message.speaker,
        speaker=message.speaker,
        at=message.at,
        message_id=message.message_id,
        conversation=message.conversation,
        derived_from=(message.id,),
        metadata={vocabulary.QUOTE_SPAN: list(statement.span)} | holds,
    )


@hookimpl
def dormio_extractors(host: Host[Any]) -> list[_Rules]:
    return [_Rules(host)]
