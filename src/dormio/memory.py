"""The `Memory` facade."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from datetime import datetime
from typing import Any, Self

from dormio import door, registry
from dormio.config import Settings, load
from dormio.embedding import BATCH
from dormio.errors import ConfigError, ConflictError, InputError, NotFoundError, ScopeError
from dormio.events import Erased, Exported, Recalled
from dormio.host import Host
from dormio.limits import clean_name, clean_text
from dormio.messages import to_records
from dormio.plan import EVERYTHING, slot
from dormio.protocols import Search
from dormio.records import LAYERS, Changes, Committed, Edge, Hit, Layer, Query, Record, as_time, utcnow
from dormio.runtime import Runtime
from dormio.scope import Scope
from dormio.sleep import SleepReport, run_phases
from dormio.text import brief

EXPORT_VERSION = 1
PAGE = 500
MAX_HITS = 1000
_KINDS = dict(zip(LAYERS, ("fact", "event", "note", "reminder", "skill"), strict=True))
_EDITABLE = ("text", "label", "importance", "confidence", "pinned", "archived", "until", "expires_at", "metadata")


class Memory:
    """Five layers of memory for any number of tenants. Make one with `Memory.open`, and use it with `async with`.

    A read sees its scope and every ancestor; a write touches only its own scope.
    """

    def __init__(
        self,
        settings: Settings,
        plugins: Sequence[object] = (),
        tools: Sequence[object] = (),
        clock: Callable[[], datetime] = utcnow,
    ) -> None:
        self.settings = settings
        self._runtime = runtime = Runtime(settings, clock)
        runtime.registry = registry.build(settings, plugins, tools, lambda name, p: Host(name, p, self, runtime))
        self.registry = runtime.registry
        self._stack = AsyncExitStack()

    @classmethod
    def open(
        cls,
        store: object = None,
        *,
        config: Settings | Mapping[str, Any] | None = None,
        plugins: Sequence[object] = (),
        embedder: object = None,
        model: object = None,
        clock: Callable[[], datetime] = utcnow,
    ) -> Self:
        return cls(load(config, store=store, embedder=embedder, model=model), plugins, clock=clock)

    async def __aenter__(self) -> Self:
        await self._stack.enter_async_context(self._runtime.running())
        return self

    async def __aexit__(self, *error: object) -> None:
        await self._stack.aclose()

    async def remember(
        self,
        scope: Scope | str,
        text: str,
        *,
        key: str | None = None,
        at: datetime | str | None = None,
        layer: Layer = "semantic",
        **fields: Any,
    ) -> Record:
        """Store one record and return it, or the one that said the same already. `fields` are those of `Record`."""
        scope = Scope(scope)
        fields = {"kind": _KINDS.get(layer, "fact"), "key": key or None, "layer": layer, **fields}
        record = Record(text=clean_text(text)).replace(**fields, **({} if at is None else {"at": as_time(at)}))
        if layer not in self.settings.for_scope(scope).layers:
            raise ConfigError(f'the {layer} layer is switched off by the "layers" setting')
        if record.kind == "fact" and not record.key and text.strip():
            record = await self._keyed(scope, record)
        result = await self.commit(scope, Changes(add=[record], reason="remember"))
        if not (kept := result.known or [r for r in result.added if r.id == record.id] or result.added):
            raise InputError(f"the record was not stored: {'; '.join(result.refused) or 'a filter dropped it'}")
        return kept[0]

    async def add_messages(
        self,
        scope: Scope | str,
        messages: Iterable[Mapping[str, Any]],
        *,
        conversation: str | None = None,
        reason: str = "add_messages",
        dry_run: bool = False,
    ) -> Committed:
        """Store OpenAI-style messages and the facts that they state, with no model call. Observers see `reason`."""
        scope, runtime, total = Scope(scope), self._runtime, Committed()
        records = to_records(messages, conversation, runtime.clock())
        if "episodic" not in self.settings.for_scope(scope).layers:
            raise ConfigError('the episodic layer, which holds messages, is switched off by the "layers" setting')
        async with self.fence(scope):
            admitted = [
                await door.admit(runtime, scope, Changes(add=records[start : start + PAGE], reason=reason))
                for start in range(0, len(records), PAGE)
            ]
            for changes in admitted:
                ids = tuple(record.id for record in changes.add)
                old = {record.id for record in await runtime.store.find([scope], EVERYTHING.replace(ids=ids))}
                changes += await door.learn(runtime, scope, [r for r in changes.add if r.id not in old])
                for name, items in vars(await door.apply(runtime, scope, changes, dry_run=dry_run)).items():
                    getattr(total, name).extend(items)
                if len(admitted) > 1 and not dry_run:
                    runtime.background.spawn(runtime.embedding.fill(scope))
        if total.added and not dry_run:
            await runtime.embedding.fill(scope, 1 + len(total.added) // BATCH)
        return total

    async def commit(self, scope: Scope | str, changes: Changes, *, dry_run: bool = False) -> Committed:
        """Apply changes to one scope, whole or not at all."""
        scope, runtime = Scope(scope), self._runtime
        if changes.forget:
            await runtime.background.settle(scope)
        result = await door.commit(runtime, scope, changes, dry_run=dry_run)
        if not dry_run and (written := len(result.added) + len(result.updated) + len(result.forgotten)):
            await runtime.embedding.fill(scope, 1 + written // BATCH)
        return result

    async def recall(
        self,
        scope: Scope | str,
        query: str,
        *,
        limit: int = 10,
        as_of: datetime | str | None = None,
        where: Query | None = None,
    ) -> list[Hit]:
        """The records that best answer the query, best first, among those that `where` matches."""
        if not 1 <= limit <= MAX_HITS:
            raise InputError(f"limit must be between 1 and {MAX_HITS}")
        hits = (await self._search(Scope(scope), query, limit, None, as_of, where))[:limit]
        self._runtime.emit(Recalled(tuple(hits), scope=Scope(scope)))
        return hits

    async def context(
        self,
        scope: Scope | str,
        query: str,
        *,
        max_tokens: int = 1000,
        as_of: datetime | str | None = None,
        where: Query | None = None,
    ) -> str:
        """The text that a prompt gets: empty when nothing relevant is stored."""
        block, hits = await self._brief(Scope(scope), query, max_tokens, as_of, where)
        self._runtime.emit(Recalled(tuple(hits), scope=Scope(scope)))
        return block

    async def relevant(
        self,
        scope: Scope | str,
        query: str,
        *,
        max_tokens: int = 1000,
        as_of: datetime | str | None = None,
        where: Query | None = None,
    ) -> list[Hit]:
        """The hits that `context` would show. Unlike `recall`, it finds nothing when nothing is relevant."""
        _, hits = await self._brief(Scope(scope), query, max_tokens, as_of, where)
        self._runtime.emit(Recalled(tuple(hits), scope=Scope(scope)))
        return hits

    async def find(self, scope: Scope | str, query: Query | None = None, *, inherited: bool = True) -> list[Record]:
        """List records: by default the current ones, those of ancestors included unless a nearer key shadows them."""
        scope = Scope(scope)
        await self._runtime.background.settle(scope)
        query = self._bound(scope, query or Query())
        records = await self._runtime.store.find(scope.lineage if inherited else [scope], query)
        return await self._visible(scope, records, query)

    async def get(self, scope: Scope | str, id: str) -> Record:
        """One record, current or not."""
        if found := await self.find(scope, EVERYTHING.replace(ids=(clean_name(id, "an id"),))):
            return max(found, key=lambda record: len(record.scope))
        raise NotFoundError("no record has that id")

    async def history(self, scope: Scope | str, key: str, *, subject: str | None = None) -> list[Record]:
        """Every value that a key has had, oldest first: for one subject, or for all."""
        found = await self.find(scope, EVERYTHING.replace(keys=(clean_name(key, "a key"),), order="at"))
        return [r for r in found if subject is None or (r.subject or "").casefold() == subject.casefold()]

    async def update(self, scope: Scope | str, id: str, **fields: Any) -> Record:
        """A person's edit of a record. A new text is the user's own word, and is marked `metadata["edited_at"]`."""
        if unknown := [name for name in fields if name not in _EDITABLE]:
            raise InputError(f'"{unknown[0]}" cannot be edited; these can: {", ".join(_EDITABLE)}')
        for _ in range(door.ATTEMPTS):
            record = (old := await self._own(scope, id)).replace(**fields)
            if record.text != old.text and record.kind != "message":
                edited = {"edited_at": self._runtime.clock().isoformat()}
                record = record.replace(source="user", metadata=record.metadata | edited)
            try:
                result = await self.commit(scope, Changes(update=[record], reason="update"))
            except ConflictError:
                continue
            return result.updated[0][1] if result.updated else old
        raise ConflictError("too many writers are changing this record; try again")

    async def forget(self, scope: Scope | str, id: str) -> Committed:
        """Delete a record for good, with what was derived from it alone and the sentences that stated it."""
        return await self.commit(scope, Changes(forget=[await self._own(scope, id)], reason="forget"))

    async def edges(
        self,
        scope: Scope | str,
        touching: Sequence[str] | None = None,
        *,
        inherited: bool = True,
        after: str | None = None,
        limit: int | None = None,
    ) -> list[Edge]:
        """The edges that touch these records, or all, in order of id. Make and remove edges with `commit`."""
        scope = Scope(scope)
        await self._runtime.background.settle(scope)
        return await self._runtime.store.edges(
            scope.lineage if inherited else [scope], touching=touching, after=after, limit=limit
        )

    async def scopes(self, under: Scope | str | None = None) -> list[Scope]:
        """The scopes that hold anything: all of them, or `under` and those below it."""
        return await self._runtime.store.scopes(None if under is None else Scope(under))

    async def export(self, scope: Scope | str) -> AsyncIterator[dict[str, Any]]:
        """A header, then every record and edge of this scope and all below it, as JSON objects."""
        scope, store = Scope(scope), self._runtime.store
        await self._runtime.background.settle(scope)
        self._runtime.emit(Exported(scope=scope))
        yield {"type": "dormio", "version": EXPORT_VERSION, "scope": str(scope)}
        for each in await store.scopes(scope):
            past, after = 0, None
            while records := await store.find([each], EVERYTHING.replace(past=past, limit=PAGE)):
                past = records[-1].position
                for record in await door.release(self._runtime, each, records):
                    yield {"type": "record", **record.model_dump(mode="json", exclude={"position", "version"})}
            while edges := await store.edges([each], after=after, limit=PAGE):
                after = edges[-1].id
                for edge in edges:
                    yield {"type": "edge", **edge.model_dump(mode="json")}

    async def erase(self, scope: Scope | str) -> dict[str, int]:
        """Remove this scope and all below it for good, and count the scopes, records and edges that went."""
        scope = Scope(scope)
        counts = await self._runtime.store.erase(scope)
        await self._runtime.erased(Erased(counts, scope=scope))
        return counts

    async def sleep(
        self, scope: Scope | str, *, dry_run: bool = False, nap: bool = False, phases: Sequence[str] | None = None
    ) -> SleepReport:
        """Consolidate one scope: with every phase, the quick ones (`nap`), or those named."""
        return await run_phases(self, self._runtime, Scope(scope), dry_run=dry_run, nap=nap, only=phases)

    async def embed_missing(self, scope: Scope | str) -> int:
        """Give this scope's records the current embedder's vectors, and count those that needed them."""
        return await self._runtime.embedding.fill(Scope(scope), strict=True)

    async def flush(self, scope: Scope | str | None = None) -> None:
        """Wait for all background work, or only for what this scope's next read would."""
        background = self._runtime.background
        await (background.flush() if scope is None else background.settle(Scope(scope)))

    def fence(self, scope: Scope | str) -> AbstractAsyncContextManager[None]:
        """Mark long work: if the scope is erased meanwhile, its later writes raise `ErasedError`."""
        return self._runtime.fence(Scope(scope))

    def now(self) -> datetime:
        """The time by this memory's clock."""
        return self._runtime.clock()

    def host(self, plugin: str) -> Host[Any]:
        """An enabled plugin's host, for the API that the plugin itself exports."""
        if plugin not in self.registry.plugins:
            raise ConfigError(f'the plugin "{plugin}" is not enabled; see the "enable" and "disable" settings')
        return self.registry.plugins[plugin].host

    async def _own(self, scope: Scope | str, id: str) -> Record:
        record = await self.get(scope, id)
        if record.scope != scope:
            raise ScopeError(f'that record belongs to "{record.scope}", and only that scope can change it')
        return record

    async def _keyed(self, scope: Scope, record: Record) -> Record:
        """The fact under the key that an extractor reads in it, if that is all that it says."""
        said = record.model_copy(update={"kind": "message", "layer": "episodic", "scope": scope})
        found = (await door.learn(self._runtime, scope, [said])).add
        start, end = found[0].metadata.get("quote_span", (0, 0)) if len(found) == 1 else (0, 0)
        return record.replace(key=found[0].key) if end - start >= 0.8 * len(record.text.strip()) else record

    def _bound(self, scope: Scope, query: Query) -> Query:
        if not isinstance(query, Query):
            raise InputError(f'conditions are a Query, such as Query(label="TICKET"), not {type(query).__name__}')
        fields: dict[str, Any] = {"now": self._runtime.clock()}
        if len(on := self.settings.for_scope(scope).layers) < len(LAYERS):
            fields["layers"] = tuple(layer for layer in query.layers or LAYERS if layer in on)
        return query.model_copy(update=fields)

    async def _visible(self, scope: Scope, records: list[Record], query: Query) -> list[Record]:
        keys = tuple({record.key for record in records if record.key and record.scope != scope})
        if keys and not query.history:
            rivals = await self._runtime.store.find(scope.lineage, Query(keys=keys, as_of=query.as_of, now=query.now))
            nearest = {slot(r): r.scope for r in sorted(rivals, key=lambda r: len(r.scope))}
            records = [r for r in records if nearest.get(slot(r), r.scope) == r.scope]
        return await door.release(self._runtime, scope, records)

    async def _search(
        self,
        scope: Scope,
        text: str,
        limit: int,
        max_tokens: int | None,
        as_of: datetime | str | None,
        where: Query | None,
        without: frozenset[str] = frozenset(),
    ) -> list[Hit]:
        query = self._bound(scope, where or Query())
        query = query if as_of is None else query.replace(as_of=as_time(as_of))
        if query.min_importance is None and (least := self.settings.for_scope(scope).min_importance):
            query = query.replace(min_importance=least)
        search, hits = Search(scope, clean_text(text, "a query"), query, limit, max_tokens, without), list[Hit]()
        await self._runtime.background.settle(scope)
        await self._runtime.embedding.catch_up(scope.lineage)
        for retriever in self.registry["retrievers"] if text.strip() else ():
            hits = await retriever.retrieve(search, hits)
        # A record with no scope comes from an outside source, such as a search engine.
        hits = [hit for hit in hits if not hit.record.scope or hit.record.scope in scope.lineage]
        shown = {(r.scope, r.id): r for r in await self._visible(scope, [hit.record for hit in hits], query)}
        found = ((hit, shown.get((hit.record.scope, hit.record.id))) for hit in hits)
        return [
            hit if r is hit.record or r == hit.record else hit.model_copy(update={"record": r, "spans": ()})
            for hit, r in found
            if r
        ]

    async def _brief(
        self,
        scope: Scope,
        text: str,
        max_tokens: int,
        as_of: datetime | str | None = None,
        where: Query | None = None,
        without: frozenset[str] = frozenset(),
    ) -> tuple[str, list[Hit]]:
        if max_tokens < 1:
            raise InputError("max_tokens must be at least 1")
        limit = min(MAX_HITS, max(10, max_tokens // 20))
        hits = await self._search(scope, text, limit, max_tokens, as_of, where, without)
        return brief([hit for hit in hits if hit.record.id not in without], max_tokens)
