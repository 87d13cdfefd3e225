"""A log of who changed, approved, exported or erased what. It holds no content, and outlives erasure."""

from __future__ import annotations

import asyncio
import re
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import datetime
from pathlib import Path

from pydantic import BaseModel, PositiveFloat

from dormio import Event, Host, Memory, Scope, events, hookimpl
from dormio_audit.wording import COUNTED, summary
from dormio_console import Screen

__all__ = ["Audit", "AuditEntry", "acting_as"]

_PAGE = 500
_WORD = re.compile(r"[a-z_.]{1,40}")
_actor: ContextVar[str | None] = ContextVar("actor", default=None)


class Settings(BaseModel):
    keep_days: PositiveFloat = 400
    """How long entries are kept."""


class AuditEntry(BaseModel):
    id: str
    """Later entries have greater ids."""
    at: datetime
    scope: str
    action: str
    actor: str | None = None
    run: str | None = None
    details: dict[str, str | int | float | None] = {}
    kind: str | None = None
    """Of the records that were written, if they are all of one."""
    fields: list[str] = []
    """The names of the fields that an edit of one record changed."""
    summary: str = ""
    """What was done, as a sentence."""


@contextmanager
def acting_as(actor: str) -> Iterator[None]:
    """Name who is behind everything done in this block."""
    outer = _actor.get()
    _actor.set(str(actor))
    try:
        yield
    finally:
        _actor.set(outer)


class Audit:
    """The log of each root tenant."""

    acting_as = staticmethod(acting_as)

    def __init__(self, memory: Memory) -> None:
        self._host: Host[Settings] = memory.host("audit")

    async def add(
        self, scope: Scope | str, action: str, details: Mapping[str, object] | None = None, *, run: str | None = None
    ) -> None:
        """Log an action of your own. Keep content out of `details`."""
        await _log(self._host, Scope(scope), action=action, details=details or {}, run=run)

    async def entries(
        self, scope: Scope | str | None, *, before: str | None = None, limit: int = 100
    ) -> list[AuditEntry]:
        """Newest first: the entries of this scope and all below it, or of every tenant for None."""
        within = None if scope is None else Scope(scope)
        found: list[AuditEntry] = []
        while len(found) < limit:
            page = await self._host.state.scan(within and within.root, after=before, reverse=True, limit=_PAGE)
            found += (AuditEntry(**e.value) for e in page if within is None or within.covers(e.value["scope"]))
            if len(page) < _PAGE:
                break
            before = page[-1].key
        phases = {each.name: getattr(each, "title", None) for each in self._host.memory.registry["phases"]}
        for entry in found[:limit]:
            entry.summary = summary(entry.action, entry.details, phases, entry.kind, entry.fields)
        return found[:limit]


async def _log(host: Host[Settings], scope: Scope, **fields: object) -> None:
    id = f"{time.time_ns():020}-{uuid.uuid4().hex[:6]}"
    entry = AuditEntry.model_validate({"id": id, "at": host.now(), "scope": scope, "actor": _actor.get(), **fields})
    ttl = host.settings_for(scope).keep_days * 86400
    await host.state.put(scope.root, id, entry.model_dump(mode="json", exclude={"summary"}), ttl=ttl, content=False)


class _Auditor:
    name = "audit"
    types = ("changed", "answered", "exported", "erased", "budget_refused")

    def __init__(self, host: Host[Settings]) -> None:
        self._host = host

    async def observe(self, event: Event) -> None:
        details: dict[str, object]
        more: dict[str, object] = {}
        match event:
            case events.Changed(reason=reason) if reason != "turn":  # a conversation is its own log
                # Counts, and no ids: a fact's id is a hash of its text, against which a guess could be tested.
                details = {kind: len(ids) for kind in COUNTED if (ids := getattr(event, kind))}
                # A plugin's reason is free text, so only a bare word is known to hold no content.
                first = reason.partition("; ")[0]
                action = first if _WORD.fullmatch(first) else "change"
                kinds = [kind for kind in event.kinds if _WORD.fullmatch(kind)]
                more = {"kind": kinds[0] if len(kinds) == len(event.kinds) == 1 else None, "fields": event.fields}
            case events.Answered():
                action, details = event.answer, {"tool": event.tool, "call_id": event.call_id}
            case events.Exported():
                action, details = "export", {}
            case events.Erased():
                action, details = "erase", dict(event.counts)
            case Event(type="budget_refused"):
                action = event.type
                details = {name: getattr(event, name) for name in ("account", "limit", "amount", "unpriced")}
            case _:
                return
        # Shielded, so that the observers' time limit cannot lose an entry that waits behind a long write.
        logging = _log(self._host, Scope(event.scope), action=action, details=details, run=event.run, **more)
        await asyncio.shield(self._host.spawn(logging))


@hookimpl
def dormio_observers(host: Host[Settings]) -> list[_Auditor]:
    return [_Auditor(host)]


@hookimpl
def dormio_routes() -> list[object]:
    from dormio_audit.routes import router

    return [router]


@hookimpl
def dormio_screens() -> list[Screen]:
    folder = Path(__file__).with_name("screen")
    return [Screen("audit", "Audit log", folder, icon="scroll-text", group="Operate", order=30)]


@hookimpl
def dormio_auditors(host: Host[Settings]) -> list[Audit]:
    return [Audit(host.memory)]
