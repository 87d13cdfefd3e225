"""`dormio worker`."""

from __future__ import annotations

import asyncio
import os
import signal
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Annotated

import typer

from dormio import SYSTEM, DormioError, Host, InputError, Memory, Scope
from dormio.cli import JsonOption, StoreOption, plain, print_json
from dormio_scheduler.nightly import is_due, log, pause, sleep_once
from dormio_scheduler.settings import Settings
from dormio_scheduler.status import Worker, failed_jobs, has_queue, workers

BEAT_SECONDS = 15
SILENCE_SECONDS = 60


async def worker(
    once: Annotated[bool, typer.Option("--once", help="Sleep every scope that is due now, then exit.")] = False,
    status: Annotated[bool, typer.Option("--status", help="List the live workers and the failed jobs.")] = False,
    retry: Annotated[int | None, typer.Option(metavar="JOB", help="Put a failed job back in the queue.")] = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run the scheduled sleeps. With Postgres, start as many workers as you like."""
    if once + status + (retry is not None) > 1:
        raise InputError("give only one of --once, --status and --retry")
    async with Memory.open(store) as memory:
        host = memory.host("scheduler")
        if status:
            await _print_status(memory, as_json)
        elif retry is not None:
            await _retry(host, retry)
        else:
            me = await _work(host, once)
            print_json(me) if as_json else print(f"{me.done} done, {me.failed} failed.")
            raise typer.Exit(int(once and me.failed > 0))


async def _work(host: Host[Settings], once: bool) -> Worker:
    stop, settings = asyncio.Event(), host.settings
    me = Worker(name=f"{socket.gethostname()}:{os.getpid()}", started_at=host.now(), seen_at=host.now())
    _stop_on_signal(stop)
    if not once:
        schedule = f'"{settings.cron}" in {settings.timezone}'
        log.warning("Worker %s is running until Ctrl-C; the schedule is %s.", me.name, schedule)
    due = [scope for scope in await host.memory.scopes() if await is_due(host, scope)] if once else []
    if not has_queue(host):
        async with _heartbeat(host, me):
            # The open memory keeps the schedule itself.
            await (_sleep_each(host, due, me, stop) if once else stop.wait())
        return me
    from dormio_scheduler.queue import open_queue
    from dormio_scheduler.worker import QueueWorker

    async with open_queue(host) as queue:
        await queue.install()
        await queue.add(due)
        async with _heartbeat(host, me):
            await QueueWorker(host, queue, me, stop).run(once=once)
    return me


async def _sleep_each(host: Host[Settings], scopes: list[Scope], me: Worker, stop: asyncio.Event) -> None:
    for scope in scopes:
        if stop.is_set():
            return
        if fault := await sleep_once(host, scope, nap=False):
            log.warning("a sleep failed: %s", fault)
        me.failed += bool(fault)
        me.done += not fault


def _stop_on_signal(stop: asyncio.Event) -> None:
    """The first signal lets the work under way finish; a second ends the process at once."""
    loop = asyncio.get_running_loop()

    def handle(number: int, frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        loop.call_soon_threadsafe(stop.set)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handle)


@asynccontextmanager
async def _heartbeat(host: Host[Settings], me: Worker) -> AsyncIterator[None]:
    key, ended = f"worker/{me.name}", asyncio.Event()

    async def beat() -> None:
        while not ended.is_set():
            me.seen_at = host.now()
            with suppress(DormioError):
                await host.state.put(SYSTEM, key, me.model_dump(mode="json"), ttl=SILENCE_SECONDS, content=False)
            await pause(ended, BEAT_SECONDS)
        await host.state.delete(SYSTEM, key)

    beating = asyncio.create_task(beat())
    try:
        yield
    finally:
        ended.set()
        await beating


async def _retry(host: Host[Settings], job: int) -> None:
    if not has_queue(host):
        raise InputError("only a Postgres store has a job queue")
    from dormio_scheduler.queue import open_queue

    async with open_queue(host) as queue:
        await queue.retry(job)
    print(f"Job {job} is queued again.")


async def _print_status(memory: Memory, as_json: bool) -> None:
    live, failed = await workers(memory), await failed_jobs(memory)
    if as_json:
        print_json({"workers": live, "failed": failed})
        return
    lines = [f"{w.name}: seen at {w.seen_at:%H:%M:%S} UTC, {w.done} done, {w.failed} failed" for w in live]
    jobs = [f"job {j.id} for {j.scope} failed {j.attempts} times: {j.error or 'cause not kept'}" for j in failed]
    print(plain("\n".join([*(lines or ["No worker is running."]), *jobs])))
