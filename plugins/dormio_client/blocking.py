"""`RemoteMemory` for code with no `await`."""

from typing import Any

from dormio.blocking import Blocking, derived, takes_arguments_of
from dormio_client.memory import RemoteMemory as Async

__all__ = ["RemoteMemory"]


class RemoteMemory(Blocking[Async], of=Async):
    """`dormio_client.RemoteMemory` with no `await`: safe from many threads, and in forked workers."""

    @takes_arguments_of(Async)
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(lambda: Async(*args, **kwargs))

    remember = derived(Async.remember)
    add_messages = derived(Async.add_messages)
    briefing = derived(Async.briefing)
    recall = derived(Async.recall)
    context = derived(Async.context)
    relevant = derived(Async.relevant)
    check = derived(Async.check)
    find = derived(Async.find)
    get = derived(Async.get)
    history = derived(Async.history)
    update = derived(Async.update)
    forget = derived(Async.forget)
    forget_about = derived(Async.forget_about)
    export = derived(Async.export)
    erase = derived(Async.erase)
    flush = derived(Async.flush)
