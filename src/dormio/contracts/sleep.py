"""What a phase of Deep Sleep sees, and what a run reports."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING

from dormio.contracts.records import Committed, Edge, Query, Record
from dormio.contracts.scope import Scope
from dormio.contracts.store import Store

if TYPE_CHECKING:
    from dormio.memory.facade import Memory


@dataclass(frozen=True)
class Sleep:
    """What a phase sees: one scope, without its ancestors, as the earlier phases left it (in a dry run too)."""

    scope: Scope
    now: datetime
    nap: bool
    dry_run: bool
    memory: Memory
    since: int | None
    """In a nap, `Query(since=sleep.since)` finds what was written after the last run. Otherwise it is None."""
    _store: Store = field(repr=False)

    async def find(self, query: Query) -> list[Record]:
        return await self.memory._reader.own(self._store, self.scope, query, self.now)

    async def edges(self, touching: Sequence[str] | None = None, *, pending: bool | None = None) -> list[Edge]:
        return await self._store.edges([self.scope], touching=touching, pending=pending)


@dataclass(frozen=True)
class PhaseReport:
    name: str
    run: str
    dry_run: bool
    nap: bool
    seconds: float
    reason: str
    changes: Committed
    error: str | None


@dataclass(frozen=True)
class SleepReport:
    run: str
    scope: str
    at: datetime
    dry_run: bool
    nap: bool
    phases: list[PhaseReport]
