"""LangGraph's `BaseStore`. A namespace is a scope, and an item is a record in it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from typing import Any, Self

from langgraph.store.base import BaseStore, GetOp, Item, ListNamespacesOp, Op, PutOp, Result, SearchItem, SearchOp
from langgraph.store.base.embed import get_text_at_path

from dormio import (
    Changes,
    ConfigError,
    ConflictError,
    InputError,
    Memory,
    Query,
    Record,
    Scope,
    retry_conflicts,
    stable_id,
)
from dormio_adapters.link import Link, run_blocking, running_loop
from dormio_langchain.bridge import Bridge
from dormio_langchain.matching import fits, satisfies

KIND, STEP = "item", "ns"
MAX_RANKED = 1000
MAX_DEPTH = 30


class DormioStore(BaseStore):
    """Give it an open `Memory`, or a store and the other arguments of `Memory.open`. Namespaces go below `scope`."""

    supports_ttl = True

    def __init__(
        self, memory: Memory | str | None = None, *, scope: Scope | str = "app:langgraph", **options: Any
    ) -> None:
        self._root = Scope(scope)
        self._bridge = Bridge(memory, options)
        self._home = running_loop()

    def scope_of(self, namespace: Sequence[str]) -> Scope:
        """Where a namespace lives, for Dormio's own `recall`, `export` and `erase`."""
        return _below(self._root, namespace)

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        return run_blocking(self._run(list(ops), blocking=True))

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await self._run(list(ops), blocking=False)

    def close(self) -> None:
        """Close the memory, if this store opened it. The end of the program does so too."""
        self._bridge.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    async def _run(self, ops: list[Op], *, blocking: bool) -> list[Result]:
        async def work(memory: Memory) -> list[Result]:
            return await _Items(memory, self._root).batch(ops)

        self._bridge.reopen()
        memory = self._bridge.memory
        start = partial(work, memory) if isinstance(memory, Memory) else partial(memory.call, work)
        results: list[Result] = await Link(memory, self._home, blocking).run(start)
        return results


def _below(scope: Scope, namespace: Sequence[str]) -> Scope:
    for label in namespace:
        scope = scope.child(STEP, label)
    return scope


class _Items:
    """The store's operations, on an async memory."""

    def __init__(self, memory: Memory, root: Scope) -> None:
        self._memory, self._root = memory, root

    async def batch(self, ops: list[Op]) -> list[Result]:
        """As in LangGraph's own stores, the reads of a batch do not see its writes."""
        results: list[Result] = []
        for op in ops:
            if isinstance(op, GetOp):
                results.append(await self._get(op))
            elif isinstance(op, SearchOp):
                results.append(await self._search(op))
            else:
                results.append(await self._namespaces(op) if isinstance(op, ListNamespacesOp) else None)
        for put in {(op.namespace, op.key): op for op in ops if isinstance(op, PutOp)}.values():
            await self._put(put)
        return results

    async def _get(self, op: GetOp) -> Item | None:
        records = await self._items(_below(self._root, op.namespace), ids=(stable_id(KIND, op.key),))
        await self._refresh(records if op.refresh_ttl else ())
        return Item(**self._fields(records[0])) if records else None

    async def _put(self, op: PutOp) -> None:
        scope = _below(self._root, op.namespace)
        if "semantic" not in self._memory.settings.for_scope(scope).layers:
            raise ConfigError('the semantic layer, which holds items, is switched off by the "layers" setting')

        async def attempt() -> None:
            stored = await self._items(scope, ids=(stable_id(KIND, op.key),), hidden=True)
            if op.value is None:
                changes = Changes(forget=stored)
            elif stored:
                changes = Changes(update=[stored[0].replace(**self._content(op, op.value), archived=False)])
            else:
                new = Record(id=stable_id(KIND, op.key), kind=KIND, label=_label(scope), **self._content(op, op.value))
                changes = Changes(add=[new])
            if (await self._memory.commit(scope, changes.replace(reason="langgraph"))).known:
                raise ConflictError("another writer made this item first")

        await retry_conflicts(attempt, "this item")

    def _content(self, op: PutOp, value: Mapping[str, Any]) -> dict[str, Any]:
        now = self._memory.now()
        if op.index:
            text = "\n".join(part for path in op.index for part in get_text_at_path(dict(value), path))
        else:
            text = "\n".join(_leaves(value, 0))
        return {
            "text": text if text.strip() else "(empty)",
            "searchable": op.index is not False and bool(text.strip()),
            "source": "assistant",  # the agent wrote it, so it is not known to be the user's word
            "expires_at": None if op.ttl is None else now + timedelta(minutes=op.ttl),
            "metadata": {"item": op.key, "value": dict(value), "updated_at": now.isoformat(), "ttl": op.ttl},
        }

    async def _search(self, op: SearchOp) -> list[SearchItem]:
        wanted = op.offset + op.limit
        ranked: list[tuple[Record, float | None]] = []
        others: list[Record] = []
        for scope in await self._memory.scopes(_below(self._root, op.namespace_prefix)):
            if self._namespace(scope) is None:
                continue
            records = await self._items(scope, limit=None if op.filter else wanted, order="-position")
            records = [record for record in records if satisfies(record.metadata["value"], op.filter or {})]
            others += records
            if op.query and records:
                ids = tuple(record.id for record in records) if op.filter else None
                where = Query(kinds=(KIND,), label=_label(scope), ids=ids)
                hits = await self._memory.recall(scope, op.query, limit=min(max(wanted, 1), MAX_RANKED), where=where)
                ranked += [
                    (hit.record, hit.score) for hit in hits if hit.record.scope == scope and where.matches(hit.record)
                ]

        ranked.sort(key=lambda pair: -(pair[1] or 0))
        found = {(record.scope, record.id) for record, _ in ranked}
        # LangGraph's stores fill the page with whatever is left, so callers count on it.
        others.sort(key=lambda record: record.at, reverse=True)
        page = [*ranked, *((r, None) for r in others if (r.scope, r.id) not in found)][op.offset : wanted]
        await self._refresh([record for record, _ in page] if op.refresh_ttl else ())
        return [SearchItem(**self._fields(record), score=score) for record, score in page]

    async def _namespaces(self, op: ListNamespacesOp) -> list[tuple[str, ...]]:
        found = set()
        for scope in await self._memory.scopes(self._root):
            namespace = self._namespace(scope)
            if not namespace or not all(fits(namespace, condition) for condition in op.match_conditions or ()):
                continue
            if namespace[: op.max_depth] not in found and await self._items(scope, limit=1):
                found.add(namespace[: op.max_depth])
        return sorted(found)[op.offset : op.offset + op.limit]

    async def _items(self, scope: Scope, **conditions: Any) -> list[Record]:
        return await self._memory.find(scope, Query(kinds=(KIND,), **conditions), inherited=False)

    async def _refresh(self, records: Sequence[Record]) -> None:
        for record in records:
            if minutes := record.metadata.get("ttl"):
                renewed = record.replace(expires_at=self._memory.now() + timedelta(minutes=minutes))
                with suppress(ConflictError):  # whoever wrote it meanwhile gave it a new life
                    await self._memory.commit(record.scope, Changes(update=[renewed], reason="langgraph"))

    def _namespace(self, scope: str) -> tuple[str, ...] | None:
        """None for a scope below the root that is not a namespace, such as another tenant's."""
        steps = Scope(scope).steps[len(self._root.lineage) :]
        return tuple(label for _, label in steps) if all(kind == STEP for kind, _ in steps) else None

    def _fields(self, record: Record) -> dict[str, Any]:
        return {
            "namespace": self._namespace(record.scope),
            "key": record.metadata["item"],
            "value": record.metadata["value"],
            "created_at": record.at,
            "updated_at": max(record.at, datetime.fromisoformat(record.metadata["updated_at"])),
        }


def _label(scope: Scope) -> str:
    """Recall sees ancestors too; the depth, as a label, keeps their items out."""
    return f"LANGGRAPH/{len(scope.lineage)}/"


def _leaves(value: Any, depth: int, name: str = "") -> Iterator[str]:
    """A value as lines of text, each under its field's name, which also lets redaction know a secret by it."""
    if depth > MAX_DEPTH:
        raise InputError(f"an item's value is nested more than {MAX_DEPTH} deep")
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _leaves(inner, depth + 1, "" if key in ("content", "text") else f"{key}: ")
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from _leaves(inner, depth + 1, name)
    elif value is not None:
        yield f"{name}{value}"
