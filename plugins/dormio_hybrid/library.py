"""Shelves kept in step with the store, within a limit of bytes."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field

from dormio import Head, Query, Record, Scope, Store

from .shelf import Shelf

EVERYTHING = Query(history=True, hidden=True)

WHOLE_RECORDS = 20_000
"""A scope with more records, or more text, is not held whole: only its newest records are."""
WHOLE_CHARACTERS = 5_000_000
_PAGE = 2000
NEWEST_CHARACTERS = 400_000


@dataclass
class Holding:
    """What is held of one scope."""

    scope: Scope
    shelf: Shelf = field(default_factory=Shelf)
    head: Head | None = None
    whole: bool = True
    characters: int = 0
    size: int = 0
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def overgrown(self) -> bool:
        if self.whole:
            return len(self.shelf.records) > WHOLE_RECORDS or self.characters > WHOLE_CHARACTERS
        return len(self.shelf.records) > 2 * _PAGE or self.characters > WHOLE_CHARACTERS


class Library:
    def __init__(self, store: Store, model: str | None, max_bytes: int) -> None:
        self._store, self._model, self._max_bytes = store, model, max_bytes
        self._held: dict[Scope, Holding] = {}  # the least recently used first
        self._bytes = 0

    async def current(self, scopes: Sequence[Scope]) -> list[Holding]:
        """Those of these scopes that hold anything, with every write so far, by any process."""
        holdings = []
        for scope, head in zip(scopes, await self._store.heads(scopes), strict=True):
            if head.revision:
                holding = self._held.pop(scope) if scope in self._held else Holding(scope)
                self._held[scope] = holding
                async with holding.lock:
                    await self._refresh(holding, head)
                self._account(holding)
                holdings.append(holding)
        return holdings

    def drop(self, scope: Scope, *, below: bool) -> None:
        for held in [held for held in self._held if scope.covers(held)] if below else [scope]:
            if holding := self._held.pop(held, None):
                self._bytes -= holding.size

    async def shelve(self, shelf: Shelf, scope: Scope, records: Sequence[Record]) -> None:
        """Add records to a shelf, and fetch whichever vectors it lacks."""
        if records:
            await asyncio.to_thread(shelf.add, records)
        if self._model is None:
            return
        # Vectors follow their records without moving the scope's head, so the missing ones are asked for each time.
        missing = list(shelf.unembedded)
        for start in range(0, len(missing), _PAGE):
            if vectors := await self._store.vectors(scope, missing[start : start + _PAGE], self._model):
                await asyncio.to_thread(shelf.attach, vectors)

    async def _refresh(self, holding: Holding, head: Head) -> None:
        known, changed = holding.head, list[Record]()
        if known and known.revision >= head.revision:
            head = known
        elif known and known.removals == head.removals and head.revision - known.revision <= _PAGE:
            changed = await self._store.find([holding.scope], EVERYTHING.model_copy(update={"since": known.revision}))
            holding.characters += _characters([record for record in changed if record.id not in holding.shelf.records])
        else:
            known = None
        shelf = holding.shelf
        if known is None or (changed and holding.overgrown):
            changed, whole = await self._load(holding.scope, head)
            shelf, holding.whole, holding.characters = Shelf(), whole, _characters(changed)
        await self.shelve(shelf, holding.scope, changed)
        holding.shelf, holding.head = shelf, head

    async def _load(self, scope: Scope, head: Head) -> tuple[list[Record], bool]:
        """All of a scope's records, or else its newest; and whether they are all."""
        past_the_limit = EVERYTHING.replace(offset=WHOLE_RECORDS, limit=1)
        if head.revision <= WHOLE_RECORDS or not await self._store.find([scope], past_the_limit):
            records: list[Record] = []
            while _characters(records) <= WHOLE_CHARACTERS:
                past = records[-1].position if records else 0
                page = await self._store.find([scope], EVERYTHING.replace(past=past, limit=_PAGE))
                records += page
                if len(page) < _PAGE and _characters(records) <= WHOLE_CHARACTERS:
                    return records, True
        newest, room = [], NEWEST_CHARACTERS
        for record in await self._store.find([scope], EVERYTHING.replace(order="-position", limit=_PAGE)):
            newest.append(record)
            if (room := room - len(record.text)) < 0:
                break
        return newest[::-1], False

    def _account(self, holding: Holding) -> None:
        if self._held.get(holding.scope) is holding:
            self._bytes += holding.shelf.size - holding.size
            holding.size = holding.shelf.size
        while self._bytes > self._max_bytes:
            self.drop(next(iter(self._held)), below=False)


def _characters(records: Sequence[Record]) -> int:
    return sum(len(record.text) for record in records if record.searchable)
