"""`ActiveMemories`: the plugin's own API."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from dormio import (
    Changes,
    ConfigError,
    ConflictError,
    Host,
    InputError,
    Memory,
    NotFoundError,
    Query,
    Record,
    Scope,
    ScopeError,
    retry_conflicts,
)
from dormio_active_memory import templating
from dormio_active_memory.consolidation import consolidated
from dormio_active_memory.notes import HEAD, PASSAGE, SECTION, Author, Note, content_of, statements
from dormio_active_memory.search import search
from dormio_active_memory.settings import Settings
from dormio_active_memory.templating import Template, TemplateSource
from dormio_active_memory.values import ActiveMemory, Expected, Found, SectionUpdate, checked, one_line

MAX_UPDATES = 200
LOCK_SECONDS = 60


class ActiveMemories:
    """Structured notes on work in progress. A scope reads its ancestors' too, and changes only its own."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._host: Host[Settings] = memory.host("active_memory")

    def templates(self, scope: Scope | str | None = None) -> dict[str, Template]:
        """Every template that `create` knows by name."""
        return templating.available(self._host, scope)

    async def create(
        self,
        scope: Scope | str,
        title: str,
        template: TemplateSource | None = None,
        *,
        content: Mapping[str, str] | None = None,
        metadata: Mapping[str, Any] | None = None,
        author: Author = "user",
        id: str | None = None,
    ) -> ActiveMemory:
        """`template` is a name, YAML text, a dict or a `Path`; `content` fills sections, by name.

        With an `id`, it is safe to call again.
        """
        scope = Scope(scope)
        if "working" not in self._memory.settings.for_scope(scope).layers:
            raise ConfigError('the working layer, which holds active memories, is switched off by the "layers" setting')
        if not isinstance(content, Mapping | None) or not isinstance(metadata, Mapping | None):
            raise InputError("content and metadata are dicts")
        if id is not None and await self._memory.find(scope, Query(ids=(id,), hidden=True), inherited=False):
            return await self.get(scope, id)
        form = None if template is None else templating.resolve(self._host, scope, template)
        head = Record(
            text=one_line(title, "a title"),
            layer="working",
            kind=HEAD,
            source="derived",
            expires_at=None,
            searchable=False,
            metadata={
                "template": form and form.name,
                "metadata": {**(form.metadata if form else {}), **(metadata or {})},
            },
        )
        note = Note.of(head := head if id is None else head.replace(id=id))
        for section in form.sections if form else ():
            note.write(note.open(section.name, section.description), section.content, author)
        for name, text in (content or {}).items():
            note.write(note.open(name), text, author)
        await self._memory.commit(scope, Changes(add=[head, *note.sections.values()], reason="create_active_memory"))
        return await self.get(scope, head.id)

    async def get(self, scope: Scope | str, id: str) -> ActiveMemory:
        return (await self._read(Scope(scope), id)).view()

    async def update(
        self,
        scope: Scope | str,
        id: str,
        updates: Sequence[SectionUpdate | Mapping[str, Any]] = (),
        *,
        title: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        author: Author = "user",
        expected: Expected | Mapping[str, Any] | None = None,
    ) -> ActiveMemory:
        """Apply the updates in order, all or none, and consolidate the sections that reach the threshold.

        `expected` has the `title` or `sections` as they were read. If they have changed, `ConflictError` is raised.
        """
        scope = Scope(scope)
        if isinstance(updates, str | Mapping) or len(updates) > MAX_UPDATES:
            raise InputError(f"updates are a list of at most {MAX_UPDATES} section updates")
        batch = [checked(SectionUpdate, update, f"update {number}") for number, update in enumerate(updates, 1)]
        seen = checked(Expected, expected or {}, "expected")

        async def edit(note: Note) -> Changes:
            note.check(seen)
            before, now = dict(note.sections), self._host.now()
            if title is not None:
                note.rename(title)
            for number, update in enumerate(batch, 1):
                try:
                    note.apply(update, author, now)
                except InputError as error:
                    raise InputError(f"update {number}: {error}; nothing was changed") from None
            own = note.head.metadata
            stamp = {"updated_at": now.isoformat(), "revision": own.get("revision", 0) + 1}
            head = note.head.replace(
                metadata=own | stamp | {"metadata": {**own.get("metadata", {}), **(metadata or {})}}
            )
            return Changes(
                add=[section for key, section in note.sections.items() if key not in before],
                update=[head, *(note.sections[key] for key in before if note.sections[key] != before[key])],
                reason="edit_active_memory",
            )

        async with self._host.state.lock(scope, id, wait=LOCK_SECONDS):
            await self._change(scope, id, edit)
            # A commit of its own, so that names are read from the text as the filters let it in. If it loses a race,
            # the update still stands, and the next one consolidates.
            with suppress(ConflictError):
                await self._consolidate(scope, id, self._host.settings_for(scope).consolidate_after)
            return await self.get(scope, id)

    async def consolidate(self, scope: Scope | str, id: str) -> ActiveMemory:
        """Consolidate every section now, whatever its count."""
        await self._consolidate(Scope(scope), id, 0)
        return await self.get(scope, id)

    async def delete(self, scope: Scope | str, id: str, *, forget: bool = False) -> None:
        """Remove an active memory. What was consolidated from it stays, unless `forget` is set."""
        scope = Scope(scope)

        async def remove(note: Note) -> Changes:
            if forget:
                return Changes(forget=[note.head], reason="forget")
            said = {section.id: statements(content_of(section)) for section in note.sections.values()}
            left = []
            for passage in await self._memory.find(scope, Query(kinds=(PASSAGE,), derived_from=tuple(said))):
                dropped = statements(content_of(passage)).keys() - said[passage.derived_from[0]].keys()
                left.append(passage.replace(derived_from=(), metadata=passage.metadata | {"dropped": sorted(dropped)}))
            return Changes(delete=[note.head, *note.sections.values()], update=left, reason="delete_active_memory")

        await self._change(scope, id, remove)

    async def search(self, scope: Scope | str, query: str, *, limit: int = 10, synthesise: bool = False) -> Found:
        """Passages, entities and relationships from all three tiers. A synthesis takes one call to the chat model."""
        return await search(self._host, Scope(scope), query, limit, synthesise)

    async def _read(self, scope: Scope, id: str) -> Note:
        with suppress(NotFoundError):
            if (head := await self._memory.get(scope, id)).kind == HEAD:
                return Note.of(head, await self._memory.find(scope, Query(kinds=(SECTION,), derived_from=(id,))))
        raise NotFoundError("no active memory has that id")

    async def _change(self, scope: Scope, id: str, plan: Callable[[Note], Awaitable[Changes]]) -> None:
        async def attempt() -> None:
            note = await self._read(scope, id)
            if note.head.scope != scope:
                owner = note.head.scope
                raise ScopeError(f'that active memory belongs to "{owner}", and only that scope can change it')
            if changes := await plan(note):
                await self._memory.commit(scope, changes)

        await retry_conflicts(attempt, "this active memory")

    async def _consolidate(self, scope: Scope, id: str, threshold: int) -> None:
        async def plan(note: Note) -> Changes:
            due = [s for s in note.sections.values() if s.metadata.get("update_count", 0) >= threshold]
            if not due or "episodic" not in self._memory.settings.for_scope(scope).layers:
                return Changes()
            return await consolidated(self._memory, scope, due, self._host.now())

        await self._change(scope, id, plan)

    async def list(self, scope: Scope | str) -> list[ActiveMemory]:
        """The latest updated first."""
        records = await self._memory.find(scope, Query(kinds=(HEAD, SECTION)))
        sections: dict[str, list[Record]] = {}
        for record in records:
            sections.setdefault(record.metadata.get("active_memory", ""), []).append(record)
        views = (Note.of(head, sections.get(head.id, ())).view() for head in records if head.kind == HEAD)
        return sorted(views, key=lambda view: view.updated_at, reverse=True)
