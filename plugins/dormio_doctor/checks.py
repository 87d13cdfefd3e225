"""The checks that plugins bring."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from dormio import Memory, PluginError
from dormio_doctor.parts import quiet
from dormio_doctor.results import NO_STORE, Result, cause

CHECK_SECONDS = 120


class _NoStore(Exception):
    pass


class Examination:
    """What a check is given. It may spend money or download something only if `live`."""

    def __init__(self, memory: Memory, plugin: str, live: bool, has_store: bool) -> None:
        self.live = live
        self._memory, self._plugin, self._has_store = memory, plugin, has_store

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Memory]:
        """The memory, with this plugin and no embedder. Skips the check if the store would be created or migrated."""
        if not self._has_store:
            raise _NoStore
        async with quiet(self._memory, keep=[self._plugin]) as memory:
            yield memory


@dataclass(frozen=True)
class Check:
    """A check of `dormio doctor`. `topic` heads the line that says so if it fails or is skipped."""

    topic: str
    run: Callable[[Examination], Awaitable[Sequence[Result]]]

    @property
    def name(self) -> str:
        return f"check.{self.topic}"


async def run_checks(memory: Memory, live: bool, has_store: bool) -> list[Result]:
    try:
        checks = memory.host("doctor").collect("checks")
    except PluginError:
        return []  # it is reported with the other declared hooks
    results: list[Result] = []
    for plugin, check in checks:
        results += await _run(plugin, check, Examination(memory, plugin, live, has_store))
    return results


async def _run(plugin: str, check: Check, examination: Examination) -> Sequence[Result]:
    try:
        async with asyncio.timeout(CHECK_SECONDS):
            found = await check.run(examination)
    except _NoStore:
        return [Result(check.topic, "skipped", NO_STORE)]
    except Exception as error:
        fault = f"failed: {cause(error)}"
    else:
        if isinstance(found, list | tuple) and all(isinstance(result, Result) for result in found):
            return found
        fault = "did not return a list of Result"
    fix = f'put that right, or name "{plugin}" in "disable"'
    return [Result(check.topic, "problem", f'the check of plugin "{plugin}" {fault}', fix)]
