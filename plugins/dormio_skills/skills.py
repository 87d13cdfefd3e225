"""What a person does with skills."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from dormio import Changes, InputError, Memory, NotFoundError, Record, Scope, ScopeError, retry_conflicts
from dormio.errors import check_unchanged
from dormio_skills.skill import SKILLS, STATUSES, Skill, amended, identity, merge_duplicates

MAX_TEXT = 4000
MAX_ITEMS = 50


class Skills:
    """A scope sees its ancestors' skills too, and can change only its own."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._host = memory.host("skills")

    async def list(self, scope: Scope | str, status: str | None = None) -> builtins.list[Skill]:
        if status not in (None, *STATUSES):
            raise InputError(f"a skill's status is one of {', '.join(STATUSES)}")
        skills = map(Skill.of, await self._memory.find(scope, SKILLS))
        return [skill for skill in skills if status in (None, skill.status)]

    async def get(self, scope: Scope | str, id: str) -> Skill:
        return Skill.of(await self._record(scope, id))

    async def approve(self, scope: Scope | str, id: str) -> Skill:
        # `direct` makes the verdict outlive the messages that the draft came from.
        return await self._change(scope, id, "approve", lambda r: amended(r, status="approved", direct=True))

    async def reject(self, scope: Scope | str, id: str) -> Skill:
        """It stays on record, so that it is not proposed again."""
        return await self._change(scope, id, "reject", lambda r: amended(r, status="rejected", direct=True))

    async def toggle(self, scope: Scope | str, id: str, enabled: bool | None = None) -> Skill:
        """Switch it on, off, or with no argument to the opposite. Its status stays."""

        def switch(record: Record) -> Record:
            return amended(record, enabled=not Skill.of(record).enabled if enabled is None else enabled)

        return await self._change(scope, id, "toggle", switch)

    async def edit(
        self,
        scope: Scope | str,
        id: str,
        *,
        text: str | None = None,
        steps: Sequence[str] | None = None,
        requests: Sequence[str] | None = None,
        expected: Mapping[str, Any] | None = None,
    ) -> Skill:
        """`expected` has fields as they were read. If one has changed since, `ConflictError` is raised."""
        if text is not None and not 0 < len(text.strip()) <= MAX_TEXT:
            raise InputError(f"a skill's text must have between 1 and {MAX_TEXT:,} characters")
        lists = {name: _checked(name, v) for name, v in (("steps", steps), ("requests", requests)) if v is not None}
        if text is None and not lists:
            raise InputError("give a new text, steps or requests")

        def rewrite(record: Record) -> Record:
            check_unchanged(expected, Skill.of(record).model_dump(mode="json", include={"text", "steps", "requests"}))
            first = record.metadata.get("drafted_as") or builtins.list(identity(record))
            origins = record.metadata.get("origins", {})
            origins = {request: id for request, id in origins.items() if requests is None or request in requests}
            edited = self._host.now().isoformat()
            record = amended(record, **lists, origins=origins, drafted_as=first, edited_at=edited, direct=True)
            return record if text is None else record.replace(text=text.strip())

        return await self._change(scope, id, "edit", rewrite)

    async def delete(self, scope: Scope | str, id: str) -> None:
        """Remove it for good. Unlike a rejected skill, it may be drafted again."""
        await self._memory.forget(scope, (await self._record(scope, id)).id)

    async def deduplicate(self, scope: Scope | str) -> int:
        """Fold skills with the same steps into one, and count those that went."""
        changes = merge_duplicates(await self._memory.find(scope, SKILLS, inherited=False))
        committed = await self._memory.commit(scope, changes.replace(reason="deduplicate_skills"))
        return sum(after.archived for _, after in committed.updated)

    async def _record(self, scope: Scope | str, id: str) -> Record:
        if found := await self._memory.find(scope, SKILLS.replace(ids=(id,))):
            return max(found, key=lambda record: len(record.scope))
        raise NotFoundError("no skill has that id")

    async def _change(self, scope: Scope | str, id: str, verb: str, change: Callable[[Record], Record]) -> Skill:
        async def attempt() -> Skill:
            record = await self._record(scope, id)
            if record.scope != Scope(scope):
                raise ScopeError(f'that skill belongs to "{record.scope}", and only that scope can change it')
            done = await self._memory.commit(scope, Changes(update=[change(record)], reason=f"{verb}_skill"))
            return Skill.of(done.updated[0][1] if done.updated else record)

        return await retry_conflicts(attempt, "this skill")


def _checked(name: str, items: Sequence[str]) -> builtins.list[str]:
    fit = all(isinstance(item, str) and 0 < len(item.strip()) <= MAX_TEXT for item in items)
    if isinstance(items, str) or len(items) > MAX_ITEMS or not fit:
        raise InputError(f'"{name}" is a list of at most {MAX_ITEMS} texts of 1 to {MAX_TEXT:,} characters')
    return [item.strip() for item in items]
