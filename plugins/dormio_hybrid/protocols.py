"""The `dormio_signals` hook, through which a plugin has a say in how passages are ranked."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from dormio import Record, Search

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray


class Candidates(Protocol):
    """The passages that one query is ranked against. It is valid only during the call that it is passed to."""

    search: Search
    total: NDArray[Any]
    """The sum of the signals so far, for each passage; minus infinity for one that nothing found."""

    def __len__(self) -> int: ...

    def each(self, score: Callable[[Record, str], float], *, best: int | None = None) -> Sequence[float]:
        """Score each passage from its record and its text. With `best`, all but that many of the best so far get 0."""


class Signal(Protocol):
    @property
    def name(self) -> str: ...

    def score(self, candidates: Candidates) -> ArrayLike:
        """What to add to each passage's log-odds. It runs in a thread with the index locked, so it must do no I/O."""
