"""What a plugin sees of a forgetting that is being planned."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from dormio.contracts.records import Edge, Query, Record
from dormio.contracts.scope import Scope


class PlannedScope(Protocol):
    async def select(self, query: Query) -> list[Record]: ...

    async def edges(self, touching: Sequence[str] | None) -> list[Edge]: ...


@dataclass(frozen=True)
class Forgetting:
    """What has gone since a forgetter was last asked. Each record is as it was before."""

    scope: Scope
    named: Sequence[Record]
    """The records that the caller, or a forgetter, asked to forget."""
    deleted: Sequence[Record]
    """Those, and the records that went with them."""
    cut: Sequence[Record]
    """The records that stay, with a part taken out."""
    _planned: PlannedScope = field(repr=False)
    _states: Callable[[str], bool] = field(repr=False)

    def states(self, sentence: str) -> bool:
        """Whether a sentence, such as a line of a note, says what a forgotten fact said, and of the same person."""
        return self._states(sentence)

    async def find(self, query: Query) -> list[Record]:
        """The scope's own records as the plan has them so far, closed and hidden ones too."""
        return await self._planned.select(query)

    async def edges(self, touching: Sequence[str] | None = None) -> list[Edge]:
        """The scope's own edges as the plan has them so far."""
        return await self._planned.edges(touching)
