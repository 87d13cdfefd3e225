"""The blocking `Memory`."""

from __future__ import annotations

from typing import Any

from dormio.blocking.deriving import Blocking, derived, forwarded, takes_arguments_of
from dormio.contracts.settings import Settings
from dormio.hosting.registry import Registry
from dormio.memory.facade import Memory as Async


class Memory(Blocking[Async], of=Async):
    """`dormio.Memory` with no `await`. Make one with `Memory.open`; its first call opens it, as `with` does."""

    settings: Settings
    registry: Registry

    @classmethod
    @takes_arguments_of(Async.open)
    def open(cls, *args: Any, **kwargs: Any) -> Memory:
        return cls(lambda: Async.open(*args, **kwargs))

    remember = derived(Async.remember)
    add_messages = derived(Async.add_messages)
    commit = derived(Async.commit)
    recall = derived(Async.recall)
    context = derived(Async.context)
    relevant = derived(Async.relevant)
    briefing = derived(Async.briefing)
    check = derived(Async.check)
    find = derived(Async.find)
    get = derived(Async.get)
    history = derived(Async.history)
    update = derived(Async.update)
    forget = derived(Async.forget)
    forget_about = derived(Async.forget_about)
    edges = derived(Async.edges)
    scopes = derived(Async.scopes)
    export = derived(Async.export)
    erase = derived(Async.erase)
    sleep = derived(Async.sleep)
    embed_missing = derived(Async.embed_missing)
    flush = derived(Async.flush)
    fence = derived(Async.fence)
    timezone = derived(Async.timezone)
    now = forwarded(Async.now)
    host = forwarded(Async.host)
