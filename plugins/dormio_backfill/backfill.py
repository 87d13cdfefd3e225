"""`Backfill`: the plugin's own API."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import AsyncIterator, Sequence

from pydantic import BaseModel, PositiveInt, ValidationError

from dormio import Changes, ConfigError, Exchange, Host, Memory, Query, Record, Scope, vet, vocabulary
from dormio_backfill.batches import PROMPT, Item, Memories, batches, describe, most_related
from dormio_backfill.estimate import Estimate, estimate
from dormio_backfill.reconciling import held, joined, yielding

READ = vocabulary.Key[bool]("read_by_model")
"""On a message. It is written in one commit with what was learned, so work that stops resumes at the right place."""
PAGE = 500
MAX_FACTS = 5000
MAX_ITEMS = 200
_LOOK_BACK = 30
"""How many records before a message are searched for those that led up to it."""
_USER_MESSAGES = Query(kinds=("message",), layers=("episodic",), sources=("user",))

log = logging.getLogger("dormio")


class Settings(BaseModel):
    in_sleep: bool = False
    """Let each full sleep read the messages that no model has read."""
    calls_per_sleep: PositiveInt = 10
    """The most model calls in one sleep, of up to 30 messages each."""


class Backfill:
    """Reads stored messages with the chat model. Each message is read, and paid for, once."""

    name = "backfill"

    def __init__(self, memory: Memory, host: Host[Settings] | None = None) -> None:
        self._memory, self._host = memory, host or memory.host(self.name)

    async def unread(self, scope: Scope | str) -> list[Record]:
        """The user's messages that have not been read here."""
        found, past = list[Record](), 0
        while page := await self._memory.find(scope, _USER_MESSAGES.replace(past=past, limit=PAGE), inherited=False):
            past = page[-1].position
            found += filter(_is_unread, page)
        return found

    async def estimate(self, scope: Scope | str, messages: Sequence[Record]) -> Estimate:
        """What reading these messages would cost. With no model set, it raises `ConfigError`."""
        if (model := self._host.model(scope)) is None:
            raise ConfigError('learning with a model needs one; set model = "provider:name" or DORMIO_MODEL')
        return await asyncio.to_thread(estimate, list(filter(_is_unread, messages)), model)

    async def extract(self, scope: Scope, messages: Sequence[Record]) -> AsyncIterator[Changes]:
        """The changes of each batch. Commit one before asking for the next."""
        log.info("reading with the model: %s", await self.estimate(scope, messages))
        for batch in batches(list(filter(_is_unread, messages))):
            # One may have been forgotten, or read by another process, since the work began.
            again = _USER_MESSAGES.replace(ids=tuple(message.id for message in batch), order="at")
            if batch := list(filter(_is_unread, await self._memory.find(scope, again, inherited=False))):
                yield await self.read(scope, batch, Changes())

    async def read(self, scope: Scope, batch: Sequence[Record], pending: Changes) -> Changes:
        """One model call. Returns the `pending` changes of earlier batches together with this one's."""
        from langchain_core.messages import HumanMessage, SystemMessage

        facts = Query(kinds=("fact",), order="-at", limit=MAX_FACTS)
        current = await self._memory.find(scope, facts)
        then = await self._memory.find(scope, facts.replace(as_of=batch[0].at))
        known = await asyncio.to_thread(most_related, held([*then, *current], pending), batch)
        before = {message.id: await self._before(scope, message) for message in batch}
        prompt = [SystemMessage(PROMPT), HumanMessage(describe(batch, before, known))]
        items = (await self._host.ask_for(Memories, scope, prompt, purpose="extraction")).memories[:MAX_ITEMS]
        for number, message in enumerate(batch):
            if own := [item for item in items if item.message == number]:
                filed = await self._memory.find(scope, facts.replace(derived_from=(message.id,), history=True))
                exchange = Exchange(scope, [*before[message.id], message], [*filed, *held(known, pending)])
                pending = joined(pending, await self._vetted(exchange, own))
        stray = ["an item names no message of its batch" for item in items if not 0 <= item.message < len(batch)]
        return pending + Changes(update=await self.marked(scope, batch), refused=stray)

    async def _vetted(self, exchange: Exchange, items: Sequence[Item]) -> Changes:
        message, proposals, refused = exchange.messages[-1], [], []
        for item in items:
            try:
                proposals.append(item.proposal(message.speaker))
            except ValidationError:
                refused.append("one of an item's fields is too long")
        changes = await vet(exchange, proposals, memory=self._memory)
        return Changes(refused=refused) + yielding(changes, await self._stated_later(exchange.scope, message))

    async def _before(self, scope: Scope, message: Record) -> list[Record]:
        """The assistant's and the tools' messages since the user last spoke."""
        near = Query(kinds=("message",), past=max(0, message.position - _LOOK_BACK), limit=_LOOK_BACK)
        found: list[Record] = []
        for each in await self._memory.find(scope, near, inherited=False):
            if each.position < message.position and each.conversation == message.conversation:
                found = [] if each.source == "user" else [*found, each]
        return found

    async def _stated_later(self, scope: Scope, message: Record) -> list[Record]:
        recent = Query(kinds=("fact",), history=True, after=message.at, order="at", limit=PAGE)
        tied = [fact for fact in await self._memory.find(scope, recent, inherited=False) if fact.at == message.at]
        sources = _USER_MESSAGES.replace(ids=tuple(id for fact in tied for id in fact.derived_from))
        later = {each.id for each in await self._memory.find(scope, sources.replace(past=message.position))}
        return [fact for fact in tied if later.intersection(fact.derived_from)]

    async def marked(self, scope: Scope, batch: Sequence[Record]) -> list[Record]:
        """The messages marked as read. They are taken from the store, since a filter may change what is shown."""
        versions = {message.id: message.version for message in batch}
        stored = await self._host.store.find([scope], _USER_MESSAGES.replace(ids=tuple(versions)))
        # With the version that was read, the commit fails if a part of one was forgotten while the model wrote.
        return [each.replace(metadata=each.metadata | {READ: True}, version=versions[each.id]) for each in stored]


def _is_unread(message: Record) -> bool:
    return message.kind == "message" and message.source == "user" and message.searchable and not READ.of(message)
