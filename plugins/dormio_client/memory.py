"""`Memory`'s everyday methods, over HTTP."""

from __future__ import annotations

import uuid
from collections.abc import AsyncIterator, Callable, Collection, Iterable, Mapping
from datetime import UTC, date, datetime
from functools import cache
from typing import Any, Literal, Self, TypeVar
from urllib.parse import quote

from pydantic import TypeAdapter

from dormio import (
    Briefing,
    Committed,
    Finding,
    Findings,
    Forgotten,
    Hit,
    InputError,
    Layer,
    NotFoundError,
    Query,
    Record,
    Scope,
    as_time,
    to_records,
)
from dormio.text.messages import read_message, read_messages
from dormio_client.connection import Connection, Token

T = TypeVar("T")

When = date | str | float

PAGE = 500
MODEL_PATIENCE = 20
_EVERYTHING = Query(history=True, hidden=True)


class RemoteMemory:
    """The memory behind `dormio serve`. Its methods have the arguments, results and errors of `dormio.Memory`'s.

    `token` is a bearer token, or a function that gives one for a scope. `timeout` is in seconds, for each try.
    """

    def __init__(self, url: str, token: Token, *, timeout: float = 30, retries: int = 2) -> None:
        self._connection = Connection(url, token, timeout, retries)
        self._ask = self._connection.ask

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self._connection.close()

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
        """Store one record and return it, or the one that said the same already."""
        record = Record(text="").replace(layer=layer, **fields)
        # A fact that comes twice is stored once. Anything else needs an id for that.
        is_fact = fields.get("kind", "fact" if layer == "semantic" else None) == "fact"
        body = {"text": text, "key": key, "at": _time(at), "always": always} | ({} if is_fact else {"id": record.id})
        body |= {name: getattr(record, name) for name in fields}
        return _read(Record, await self._ask("POST", f"/memories/{layer}", scope, body))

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
        """Store OpenAI-style messages and the facts that they state. `with_model` has the service's model read them."""
        body = {"messages": _repeatable(messages), "conversation": conversation, "reason": reason, "dry_run": dry_run}
        # The service may still be at work on a try that timed out, and a second would pay for the model again.
        patience, body = MODEL_PATIENCE if with_model else 1, body | {"with_model": with_model}
        done = await self._ask("POST", "/memory/messages", scope, body, repeatable=not with_model, patience=patience)
        return _read(Committed, done)

    async def briefing(
        self, scope: Scope | str, message: str = "", *, conversation: str | None = None, max_tokens: int = 1000
    ) -> Briefing:
        """What to know before answering this message: what always applies, then what most likely bears on it."""
        body = {"message": message, "conversation": conversation, "max_tokens": max_tokens}
        told = await self._ask("POST", "/memory/briefing", scope, body)
        hits, left_out = _read(list[Hit], told["hits"]), _read(list[Hit], told["left_out"])
        return Briefing(told["standing"], told["recalled"], hits, left_out)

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
        body = {"query": query, "limit": limit, **_conditions(where, as_of)}
        return _read(list[Hit], (await self._ask("POST", "/memory/search", scope, body))["items"])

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
        body = {"query": query, "max_tokens": max_tokens, **_conditions(where, as_of)}
        return _read(str, (await self._ask("POST", "/memory/context", scope, body))["text"])

    async def relevant(
        self,
        scope: Scope | str,
        query: str,
        *,
        max_tokens: int = 1000,
        as_of: When | None = None,
        where: Query | None = None,
    ) -> list[Hit]:
        """The hits that `context` would show."""
        body = {"query": query, "max_tokens": max_tokens, **_conditions(where, as_of)}
        return _read(list[Hit], (await self._ask("POST", "/memory/relevant", scope, body))["items"])

    async def check(
        self,
        scope: Scope | str,
        reply: str,
        messages: Iterable[Any],
        *,
        tools: Iterable[Mapping[str, Any]] = (),
        briefing: str = "",
        final: bool = True,
        may: Literal["observe", "refuse", "revise"] = "observe",
        modes: Mapping[str, Literal["off", "observe", "revise", "refuse"]] | None = None,
    ) -> Findings:
        """What the service's detectors flag in a reply, given the messages before it and the briefing that it had."""
        body = {"reply": reply, "messages": read_messages(messages, strict=False), "tools": list(tools)}
        hits = briefing.hits if isinstance(briefing, Briefing) else ()
        options = {"briefing": briefing, "hits": hits, "final": final, "may": may, "modes": modes}
        verdict = await self._ask("POST", "/memory/check", scope, body | options)
        return Findings(_read(list[Finding], verdict["findings"]), verdict["action"], verdict["refusal"])

    async def find(self, scope: Scope | str, query: Query | None = None, *, inherited: bool = True) -> list[Record]:
        """List records: by default the current ones, those of ancestors included unless a nearer key shadows them."""
        conditions, query = _conditions(query), query or Query()
        body = {"order": query.order, "inherited": inherited, **conditions}
        records, start = list[Record](), query.offset
        while size := PAGE if query.limit is None else min(PAGE, query.offset + query.limit - start):
            page = await self._ask("POST", "/memory/find", scope, body, cursor=start, limit=size)
            records += _read(list[Record], page["items"])
            if page["next"] is None:
                break
            start = int(page["next"])
        return records

    async def get(self, scope: Scope | str, id: str) -> Record:
        """One record, current or not."""
        if found := await self.find(scope, _EVERYTHING.replace(ids=(id,))):
            return max(found, key=lambda record: len(record.scope))
        raise NotFoundError("no record has that id")

    async def history(self, scope: Scope | str, key: str, *, subject: str | None = None) -> list[Record]:
        """Every value that a key has had, oldest first: for one subject, or for all."""
        found = await self.find(scope, _EVERYTHING.replace(keys=(key,), order="at"))
        return [r for r in found if subject is None or (r.subject or "").casefold() == subject.casefold()]

    async def update(
        self, scope: Scope | str, id: str, *, expected: Mapping[str, Any] | None = None, **fields: Any
    ) -> Record:
        """A person's edit of a record."""
        if not (isinstance(id, str) and id) or "/" in id:
            raise NotFoundError("no record that the service can edit has that id")

        def sent(values: Mapping[str, Any]) -> dict[str, Any]:
            return {name: _time(value) if isinstance(value, datetime) else value for name, value in values.items()}

        body = sent(fields) | ({"expected": sent(expected)} if expected else {})
        step = quote(id, errors="replace").replace(".", "%2E")
        return _read(Record, await self._ask("PATCH", f"/memories/{step}", scope, body))

    async def forget(self, scope: Scope | str, id: str) -> Committed:
        """Delete a record for good, with what was derived from it alone and the sentences that stated it."""
        done = await self._ask("POST", "/memory/forget", scope, {"id": id}, if_gone={"forgotten": [id]})
        return _read(Committed, done)

    async def forget_about(
        self, scope: Scope | str, topic: str, *, dry_run: bool = False, ids: Collection[str] | None = None
    ) -> Forgotten:
        """Forget what is surely about a topic, and list what may be. With `ids`, from a dry run, forget only those."""
        if dry_run or ids is None:
            preview = _read(Forgotten, await self._ask("POST", "/memories/forget/preview", scope, {"topic": topic}))
            if dry_run or not preview.sure:
                return preview
            ids = [record.id for record in preview.sure]
        body = {"topic": topic, "ids": ids}
        return _read(Forgotten, await self._ask("POST", "/memories/forget/confirm", scope, body))

    async def export(self, scope: Scope | str) -> AsyncIterator[dict[str, Any]]:
        """A header, then every record and edge of this scope and all below it, as JSON objects."""
        async for row in self._connection.lines("/tenants/me/export", scope):
            yield row

    async def erase(self, scope: Scope | str) -> dict[str, int]:
        """Remove this scope and all below it for good, and count the scopes, records and edges that went."""
        counts = await self._ask("DELETE", "/tenants/me/data", scope, repeatable=False, confirmation=f"DELETE-{scope}")
        return _read(dict[str, int], counts)

    async def flush(self, scope: Scope | str | None = None) -> None:
        """Returns at once: a write is stored when its call returns, and the service's reads wait for its own work."""


def _repeatable(messages: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Plain messages with no image's bytes, which the service stores once however often they are sent."""
    messages = messages if isinstance(messages, str | Mapping) else list(messages)
    to_records(messages, None, datetime.now(UTC))  # for its errors, which count messages as the caller does
    plain = [each for message in messages for each in read_message(message, strict=False)]
    return [m if m.get("id") or m.get("timestamp") is not None else m | {"id": uuid.uuid4().hex} for m in plain]


def _conditions(query: Query | None, as_of: When | None = None) -> dict[str, Any]:
    if not isinstance(query, Query | None):
        raise InputError(f'conditions are a Query, such as Query(label="TICKET"), not {type(query).__name__}')
    query = query or Query()
    query = query if as_of is None else query.replace(as_of=as_time(as_of))
    return query.model_dump(exclude={"now", "order", "offset", "limit"}, exclude_defaults=True)


def _time(when: When | None) -> When | None:
    """As it was written, with its offset. A datetime with no zone is refused here, since its text would pass as UTC."""
    if when is not None:
        as_time(when)
    return when


def _read(kind: type[T], value: Any) -> T:
    """Fields that a newer service adds are passed over."""
    read: T = _adapter(kind).validate_python(value, extra="ignore")
    return read


_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)
