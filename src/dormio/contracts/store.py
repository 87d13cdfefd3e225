"""What a store must do. `dormio.testing` holds the conformance suite that every store passes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from dormio.contracts.records import Edge, Query, Record
from dormio.contracts.scope import Scope

if TYPE_CHECKING:
    from numpy import float32
    from numpy.typing import NDArray

    Vectors = NDArray[float32]
else:
    Vectors = Any


class Passage(NamedTuple):
    """The unit that is searched: a span of a record's text."""

    start: int
    end: int
    text: str
    """What the embedder reads. Stores do not keep it."""
    terms: Sequence[str]


class Match(NamedTuple):
    scope: str
    id: str
    passage: int
    """Its index among the record's passages."""
    score: float


class Head(NamedTuple):
    """Where a scope stands. The counters only grow, across erasures too; an unknown scope is at zero."""

    revision: int = 0
    """Grows by one for each record written or deleted, and by at least one for any batch or erasure that changes it."""
    removals: int = 0
    """Grows when a batch deletes or purges records, and when the scope or an ancestor is erased with its data."""
    erasures: int = 0
    """How often `erase` was called on exactly this scope, whether or not it held anything."""


class Fence(NamedTuple):
    """Makes a write fail with `ErasedError` unless the erasures of this scope's lineage still add up to this count."""

    scope: Scope
    erasures: int


@dataclass
class Batch:
    """One atomic write to one scope. A failed expectation raises `ConflictError` and writes nothing."""

    put: list[tuple[Record, Sequence[Passage] | None]] = field(default_factory=list)
    """Each record must be stored at its `version`, or be absent if that is 0.

    Passages replace its index and drop its vectors; None keeps both.
    """
    delete: list[Record] = field(default_factory=list)
    """Each must be stored at its `version`. Its index, its vectors and this scope's edges that touch it go too."""
    link: list[Edge] = field(default_factory=list)
    unlink: list[Edge] = field(default_factory=list)
    """Applied before `link`."""
    purge: list[str] = field(default_factory=list)
    """Record ids whose earlier text must not survive: in state that is `about` them, or in the store's free space."""
    require: list[str] = field(default_factory=list)
    """Ids that must exist in the scope."""
    absent: list[Query] = field(default_factory=list)
    """Queries that must find nothing in the scope."""
    fence: Fence | None = None


class Entry(NamedTuple):
    scope: str
    key: str
    value: Any
    version: int
    """Never 0, and never repeated for this key, even after a delete."""


class StateStore(Protocol):
    """JSON values that are not memory, by scope, namespace and key. An expired entry is as good as absent."""

    async def get(self, scope: Scope, namespace: str, key: str) -> Entry | None: ...

    async def put(
        self,
        scope: Scope,
        namespace: str,
        key: str,
        value: Any,
        *,
        expect: int | None = None,
        ttl: float | None = None,
        content: bool = True,
        about: Sequence[str] = (),
        fence: Fence | None = None,
    ) -> int:
        """Write, and return the new version.

        `expect` is the version that must be there (0 for none), or `ConflictError` is raised. `ttl` is in seconds.
        Erasure spares only entries with `content=False`. Purging a record of this scope in `about` deletes the entry.
        """

    async def delete(self, scope: Scope, namespace: str, key: str, *, expect: int | None = None) -> bool:
        """Whether this call removed it; False too if it is not at the expected version."""

    async def scan(
        self,
        scope: Scope | None,
        namespace: str,
        *,
        prefix: str = "",
        after: str | None = None,
        reverse: bool = False,
        limit: int | None = None,
    ) -> list[Entry]:
        """Entries of exactly this scope, or of every scope for None, ordered by key (by code point), then scope.

        `after` is the last key already seen, in the direction of the scan.
        """


class Store(Protocol):
    """Records, their index and their edges. It trusts its caller: the kernel has applied the scope rules.

    It never gets a query with `where`, which the kernel applies to what it returns.

    It may also have `async schema() -> (stored, current)`, the versions, which `dormio doctor` calls before the store
    is entered. It creates and migrates nothing; `stored` is 0 when there is no store yet.

    Two more methods are optional, and spare a forgetting from reading the whole scope. Each may return too much.
    `async unindexed(scope, fragments)` gives the skills, the unsearchable records and the messages with tool calls
    whose text or metadata holds one of these ASCII fragments, in any case. `async edges_from(scope, ids)` gives the
    edges that were derived from any of these records.

    One more is optional, and spares recall from analysing a scope's text when it first meets it. A store that has it
    keeps `dormio.text.analysis.analysis_of(record)` with each record, from each write until the next.
    `async analysed(scope, query, model, positions=None) -> Analysed` gives what `find` would, among these positions if
    there are any, with the analyses and this model's vectors.
    """

    @property
    def state(self) -> StateStore: ...

    async def heads(self, scopes: Sequence[Scope]) -> list[Head]:
        """One for each scope, in order."""

    async def find(self, scopes: Sequence[Scope], query: Query) -> list[Record]: ...

    async def positions(self, scope: Scope, past: int) -> list[int]:
        """The positions above `past` that the scope's records hold, in any order: they show a cache what is gone."""

    async def matching(
        self, scopes: Sequence[Scope], terms: Mapping[str, float], query: Query, limit: int
    ) -> list[Match]:
        """The best passages by BM25, each term's share times its weight, with statistics from these scopes alone.

        Only records that `query` matches are returned; its order, offset and limit are ignored.
        """

    async def nearest(
        self, scopes: Sequence[Scope], vector: Vectors, model: str, query: Query, limit: int
    ) -> list[Match]:
        """The best passages by dot product, among the vectors of this model; `query` works as in `matching`."""

    async def vectors(self, scope: Scope, ids: Sequence[str], model: str) -> dict[str, Vectors]:
        """For each of these records that has them, its vectors: one row for each passage."""

    async def edges(
        self,
        scopes: Sequence[Scope],
        *,
        touching: Sequence[str] | None = None,
        pending: bool | None = None,
        after: str | None = None,
        limit: int | None = None,
    ) -> list[Edge]:
        """Edges ordered by id, past the id `after`; with `touching`, those whose source or target is among the ids."""

    async def apply(self, scope: Scope, batch: Batch) -> list[Record]:
        """Write the batch, and return its `put` records with their new `position` and `version`."""

    async def unembedded(self, scope: Scope, model: str, since: int, limit: int) -> list[Record]:
        """Records written after revision `since` that have passages and no vectors of this model, by version."""

    async def attach(self, scope: Scope, model: str, vectors: Sequence[tuple[Record, Vectors]]) -> None:
        """Give records their unit vectors, in place of any other model's.

        A record that is gone, or was given new passages after its `version`, is skipped. Heads do not move.
        """

    async def scopes(self, under: Scope | None = None) -> list[Scope]:
        """The scopes that hold records or edges, sorted: all, or `under` and those below it."""

    async def erase(self, scope: Scope) -> dict[str, int]:
        """Remove this scope and all below it, leaving no trace of the text; count `scopes`, `records` and `edges`."""
