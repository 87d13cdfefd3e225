"""The `Memory` facade."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, nullcontext
from datetime import datetime
from typing import Any, Self
from zoneinfo import ZoneInfo

from dormio.contracts.limits import clean_name, clean_text
from dormio.contracts.records import (
    LAYERS,
    Briefing,
    Changes,
    Committed,
    Edge,
    Forgotten,
    Hit,
    Layer,
    Query,
    Record,
)
from dormio.contracts.scope import Scope
from dormio.contracts.settings import Settings, load
from dormio.contracts.sleep import SleepReport
from dormio.contracts.times import When, as_time, offset_of, utcnow
from dormio.errors import ConfigError, InputError, NotFoundError, ScopeError
from dormio.events import Erased, Exported, Findings, Recalled
from dormio.hosting.embedding import BATCH
from dormio.hosting.host import Host
from dormio.hosting.registry import Registry
from dormio.hosting.retrying import retry_conflicts
from dormio.hosting.runtime import Runtime
from dormio.memory import batches, editing, learning
from dormio.memory.commit import commit, release
from dormio.memory.detecting import Mode, Remedy, check_draft, draft_of
from dormio.memory.messages import to_records
from dormio.memory.plan import EVERYTHING
from dormio.memory.recall import EARLIER_MESSAGES, Reader
from dormio.memory.sleep import run_phases
from dormio.memory.zones import Zones

EXPORT_VERSION = 1
PAGE = 500
_KINDS = dict(zip(LAYERS, ("fact", "event", "note", "reminder", "skill"), strict=True))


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

        def admit(runtime: Runtime) -> Registry:
            return Registry(settings, plugins, tools, lambda name, plugin: Host(name, plugin, self, runtime))

        self._runtime = Runtime(settings, clock, admit)
        self._reader = Reader(self._runtime)
        self.registry = self._runtime.registry
        self._stack = AsyncExitStack()
        self.registry.check_disabled()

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
        at: When | None = None,
        layer: Layer = "semantic",
        always: bool | None = None,
        **fields: Any,
    ) -> Record:
        """Store one record and return it, or the one that said the same already. `fields` are those of `Record`.

        `always=True` puts it in every briefing's standing part, and False keeps it out.
        """
        scope = Scope(scope)
        fields = {"kind": _KINDS.get(layer, "fact"), "key": key or None, "layer": layer, **fields}
        record = Record(text=clean_text(text)).replace(**fields, **({} if at is None else {"at": as_time(at)}))
        if at is not None and (offset := offset_of(at)):
            record = record.replace(metadata=offset | record.metadata)
        record = record if always is None else editing.with_always(record, always)
        if layer not in self.settings.for_scope(scope).layers:
            raise ConfigError(f'the {layer} layer is switched off by the "layers" setting')
        if record.kind == "fact" and not record.key and text.strip():
            read = await learning.read_whole(self._runtime, scope, record)
            record = record.replace(key=read.key) if read else record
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
        with_model: bool = False,
    ) -> Committed:
        """Store OpenAI-style messages and the facts that they state. Observers see `reason`.

        No model is called, unless `with_model` asks it to read them too. If it fails, the messages stay stored.
        """
        scope = Scope(scope)
        records = to_records(messages, conversation, self.now())
        if "episodic" not in self.settings.for_scope(scope).layers:
            raise ConfigError('the episodic layer, which holds messages, is switched off by the "layers" setting')
        if with_model:
            batches.require_model(self._runtime, scope)
        async with self.fence(scope) if with_model else nullcontext():
            result = await learning.add_messages(self._runtime, scope, records, reason, dry_run=dry_run)
            if with_model and not dry_run:
                await batches.learn_with_model(self._runtime, scope, result)
        return result

    async def commit(self, scope: Scope | str, changes: Changes, *, dry_run: bool = False) -> Committed:
        """Apply changes to one scope, whole or not at all."""
        scope, runtime = Scope(scope), self._runtime
        if changes.forget or changes.cut:
            await runtime.background.settle(scope)
        result = await commit(runtime, scope, changes, dry_run=dry_run)
        if not dry_run and (written := len(result.added) + len(result.updated) + len(result.forgotten)):
            await runtime.embedding.fill(scope, 1 + written // BATCH)
        return result

    async def recall(
        self,
        scope: Scope | str,
        query: str,
        *,
        limit: int = 10,
        as_of: When | None = None,
        where: Query | None = None,
    ) -> list[Hit]:
        """The records that best answer the query, best first, among those that `where` matches."""
        hits = await self._reader.recall(Scope(scope), query, limit, as_of, where)
        self._runtime.observers.emit(Recalled(tuple(hits), scope=Scope(scope)))
        return hits

    async def context(
        self,
        scope: Scope | str,
        query: str,
        *,
        max_tokens: int = 1000,
        as_of: When | None = None,
        where: Query | None = None,
    ) -> str:
        """The text that a prompt gets: empty when nothing relevant is stored."""
        block, hits = await self._reader.context(Scope(scope), query, max_tokens, as_of, where)
        self._runtime.observers.emit(Recalled(tuple(hits), scope=Scope(scope)))
        return block

    async def relevant(
        self,
        scope: Scope | str,
        query: str,
        *,
        max_tokens: int = 1000,
        as_of: When | None = None,
        where: Query | None = None,
    ) -> list[Hit]:
        """The hits that `context` would show. Unlike `recall`, it finds nothing when nothing is relevant."""
        _, hits = await self._reader.context(Scope(scope), query, max_tokens, as_of, where)
        self._runtime.observers.emit(Recalled(tuple(hits), scope=Scope(scope)))
        return hits

    async def briefing(
        self, scope: Scope | str, message: str = "", *, conversation: str | None = None, max_tokens: int = 1000
    ) -> Briefing:
        """What to know before answering this message: what always applies, then what most likely bears on it.

        The message is read together with the last stored turns of its `conversation`.
        """
        scope, earlier = Scope(scope), list[Record]()
        if conversation is not None:
            named = clean_name(conversation, "a conversation id")
            last = Query(kinds=("message",), conversation=named, order="-position", limit=EARLIER_MESSAGES)
            earlier = await self.find(scope, last, inherited=False)
        briefing = await self._reader.briefing(scope, message, earlier[::-1], max_tokens)
        self._runtime.observers.emit(Recalled(briefing.hits, scope=scope))
        return briefing

    async def check(
        self,
        scope: Scope | str,
        reply: str,
        messages: Iterable[Any],
        *,
        tools: Iterable[Mapping[str, Any]] = (),
        briefing: str = "",
        final: bool = True,
        may: Remedy = "observe",
        modes: Mapping[str, Mode] | None = None,
    ) -> Findings:
        """What the enabled detectors flag in a reply, given the messages before it and the briefing that it had.

        `final` is False when tool calls come with the reply. `may` is the most that the caller can do about a finding,
        and `modes` overrides detectors' own, by name.
        """
        draft = draft_of(self, self._runtime, Scope(scope), reply, messages, tools, briefing, final)
        return await check_draft(self._runtime, draft, may, modes or {})

    async def find(self, scope: Scope | str, query: Query | None = None, *, inherited: bool = True) -> list[Record]:
        """List records: by default the current ones, those of ancestors included unless a nearer key shadows them."""
        return await self._reader.find(Scope(scope), query or Query(), inherited=inherited)

    async def get(self, scope: Scope | str, id: str) -> Record:
        """One record, current or not."""
        if found := await self.find(scope, EVERYTHING.replace(ids=(clean_name(id, "an id"),))):
            return max(found, key=lambda record: len(record.scope))
        raise NotFoundError("no record has that id")

    async def history(self, scope: Scope | str, key: str, *, subject: str | None = None) -> list[Record]:
        """Every value that a key has had, oldest first: for one subject, or for all."""
        found = await self.find(scope, EVERYTHING.replace(keys=(clean_name(key, "a key"),), order="at"))
        return [r for r in found if subject is None or (r.subject or "").casefold() == subject.casefold()]

    async def update(
        self, scope: Scope | str, id: str, *, expected: Mapping[str, Any] | None = None, **fields: Any
    ) -> Record:
        """A person's edit of a record, or of whether it stands (`always`). The record keeps its id.

        A new text is the user's own word. A fact's key and value follow it, and the old wording stays in the history.
        `expected` has fields as the person saw them. If one has changed since, `ConflictError` is raised.
        """

        async def attempt() -> Record:
            old = await self._own(scope, id)
            editing.check_expected(old, expected)
            result = await self.commit(scope, await editing.edit(self._runtime, old, fields))
            return next((after for _, after in result.updated if after.id == old.id), old)

        return await retry_conflicts(attempt, "this record")

    async def forget(self, scope: Scope | str, id: str) -> Committed:
        """Delete a record for good, with what was derived from it alone and the sentences that stated it."""
        return await self.commit(scope, Changes(forget=[await self._own(scope, id)], reason="forget"))

    async def forget_about(
        self, scope: Scope | str, topic: str, *, dry_run: bool = False, ids: Collection[str] | None = None
    ) -> Forgotten:
        """Forget what is surely about a topic, and list what may be. With `ids`, from a dry run, forget only those."""
        from dormio.memory.forgetting.asking import forget_about

        return await forget_about(self, Scope(scope), topic, dry_run=dry_run, ids=ids)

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
        self._runtime.observers.emit(Exported(scope=scope))
        yield {"type": "dormio", "version": EXPORT_VERSION, "scope": str(scope)}
        for each in await store.scopes(scope):
            past, after = 0, None
            while records := await store.find([each], EVERYTHING.replace(past=past, limit=PAGE)):
                past = records[-1].position
                for record in await release(self._runtime, each, records):
                    yield {"type": "record", **record.model_dump(mode="json", exclude={"position", "version"})}
            while edges := await store.edges([each], after=after, limit=PAGE):
                after = edges[-1].id
                for edge in edges:
                    yield {"type": "edge", **edge.model_dump(mode="json")}

    async def erase(self, scope: Scope | str) -> dict[str, int]:
        """Remove this scope and all below it for good, and count the scopes, records and edges that went."""
        scope = Scope(scope)
        counts = await self._runtime.store.erase(scope)
        await self._runtime.observers.erased(Erased(counts, scope=scope))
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
        return self._runtime.fences.around(Scope(scope))

    async def timezone(self, scope: Scope | str, default: ZoneInfo | None = None) -> ZoneInfo | None:
        """The user's zone: their `timezone` fact's, or else `default`, or else the offset of their last message."""
        await self._runtime.background.settle(scope := Scope(scope))
        return await (await Zones.of(self._runtime, scope)).current(default)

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
