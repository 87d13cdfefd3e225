"""A worker on the Postgres queue. Jobs arrive at least once; a second sleep changes nothing, so that is enough."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta

from pgqueuer import Job, QueueManager, RetryRequested
from pgqueuer.errors import PgqException

from dormio import DormioError, Host, Scope
from dormio_scheduler.nightly import Nightly, log, pause, sleep_once
from dormio_scheduler.queue import FAULTS, NAP, SLEEP, Queue, unreachable
from dormio_scheduler.settings import Settings
from dormio_scheduler.status import Worker

RECONNECT_SECONDS = 2
FAILURE_DAYS = 90


class QueueWorker:
    def __init__(self, host: Host[Settings], queue: Queue, status: Worker, stop: asyncio.Event) -> None:
        self._host, self._queue, self._status, self._stop = host, queue, status, stop

    async def run(self, *, once: bool) -> None:
        """Until `stop` is set or, with `once`, the queue is empty. Jobs under way are finished first."""
        logging.getLogger("pgqueuer").setLevel(logging.CRITICAL)  # it would log each failure again, with a traceback
        side = self._stop_when_empty() if once else Nightly(self._host, self._start_night).watch(self._stop)
        helper = asyncio.create_task(side)
        try:
            while not self._stop.is_set():
                try:
                    await self._consume()
                except (*FAULTS, PgqException) as error:
                    log.warning("%s", unreachable(error))
                    await pause(self._stop, RECONNECT_SECONDS)
        finally:
            self._stop.set()
            await helper

    async def _consume(self) -> None:
        settings = self._host.settings
        manager = QueueManager(self._queue.queries, self._queue.channel)
        for name in (SLEEP, NAP):
            manager.entrypoint(name, on_failure="hold", accepts_context=False)(self._handle)
        # pgqueuer sends its first health probe while it starts to listen, and loses it if LISTEN is not yet in force.
        await self._queue.queries.driver.add_listener(self._queue.channel, lambda payload: None)
        stopping = asyncio.create_task(self._stop.wait())
        stopping.add_done_callback(lambda _: manager.shutdown.set())
        try:
            await manager.run(
                dequeue_timeout=timedelta(seconds=settings.heartbeat_seconds / 3),
                heartbeat_timeout=timedelta(seconds=settings.heartbeat_seconds),
                batch_size=1,
                max_concurrent_tasks=settings.concurrency,
                shutdown_on_listener_failure=True,
            )
        finally:
            stopping.cancel()

    async def _handle(self, job: Job) -> None:
        scope, settings = Scope((job.payload or b"").decode()), self._host.settings
        if not (fault := await sleep_once(self._host, scope, nap=job.entrypoint == NAP)):
            self._status.done += 1
            return
        log.warning("job %d failed on attempt %d: %s", job.id, job.attempts + 1, fault)
        if job.attempts < settings.retries:
            raise RetryRequested(timedelta(seconds=settings.retry_seconds * 2**job.attempts), fault)
        self._status.failed += 1
        await self._host.state.put(scope, f"failure/{job.id}", fault, ttl=FAILURE_DAYS * 24 * 3600)
        raise DormioError(fault)

    async def _start_night(self, scopes: Sequence[Scope]) -> None:
        try:
            await self._queue.queries.clear_queue_log([SLEEP, NAP])  # nothing else ever trims it
            await self._queue.add(scopes)
        except FAULTS as error:
            raise unreachable(error) from None

    async def _stop_when_empty(self) -> None:
        """pgqueuer's own drain mode would leave behind the jobs that a dead worker holds."""
        while not self._stop.is_set():
            await pause(self._stop, 0.25)
            with suppress(*FAULTS):
                if await self._queue.is_empty():
                    self._stop.set()
