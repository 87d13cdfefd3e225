"""Values that quote memory, such as a prompt. No one knows just what they quote, so any forgetting drops them."""

from __future__ import annotations

from typing import Any

from dormio.contracts.limits import clean_json
from dormio.contracts.records import stable_id
from dormio.contracts.scope import Scope
from dormio.hosting.runtime import Runtime
from dormio.hosting.snapshots import within

NAMESPACE = "dormio.copies"


class Copies:
    """JSON values by scope and key, each kept until something is forgotten in its scope or an ancestor."""

    def __init__(self, runtime: Runtime, owner: str) -> None:
        self._runtime = runtime
        self._owner = owner

    async def get(self, scope: Scope, key: str) -> Any:
        entry = await self._runtime.store.state.get(scope, NAMESPACE, self._key(scope, key))
        return entry and entry.value

    async def put(self, scope: Scope, key: str, value: Any, *, ttl: float) -> None:
        """Keep the value for `ttl` seconds, unless something was removed since the current turn began."""
        if not await self._is_stale(scope):
            value, fence = clean_json(value, "a copy", max_chars=None), self._runtime.fences.current(scope)
            await self._runtime.store.state.put(scope, NAMESPACE, self._key(scope, key), value, ttl=ttl, fence=fence)
            if not await self._is_stale(scope):
                return
        await self.delete(scope, key)

    async def delete(self, scope: Scope, key: str) -> None:
        await self._runtime.store.state.delete(scope, NAMESPACE, self._key(scope, key))

    async def _is_stale(self, scope: Scope) -> bool:
        if (removals := self._runtime.fences.removals(scope)) is None:
            return False
        with within(None):
            return removals != sum(head.removals for head in await self._runtime.store.heads(scope.lineage))

    def _key(self, scope: Scope, key: str) -> str:
        return stable_id(scope.root) + stable_id(self._owner, key)


async def drop_copies(runtime: Runtime, scope: Scope) -> None:
    """Drop the copies of this scope and of those below it, which read it too."""
    state = runtime.store.state
    is_leaf = set(await runtime.store.scopes(scope)) <= {scope}
    for entry in await state.scan(scope if is_leaf else None, NAMESPACE, prefix=stable_id(scope.root)):
        if scope.covers(entry.scope):
            await state.delete(Scope(entry.scope), NAMESPACE, entry.key)
