"""Decides when memory sleeps: naps between turns, a nightly run, and workers."""

from functools import partial

from dormio import Command, Host, hookimpl
from dormio_doctor import Check
from dormio_scheduler.checks import check_workers
from dormio_scheduler.scheduler import Scheduler
from dormio_scheduler.settings import Settings
from dormio_scheduler.status import FailedJob, Worker, failed_jobs, workers

__all__ = ["FailedJob", "Worker", "failed_jobs", "workers"]


@hookimpl
def dormio_observers(host: Host[Settings]) -> list[Scheduler]:
    return [Scheduler(host)]


@hookimpl
def dormio_commands() -> list[Command]:
    from dormio_scheduler.command import worker

    return [Command("worker", worker)]


@hookimpl
def dormio_checks(host: Host[Settings]) -> list[Check]:
    return [Check("workers", partial(check_workers, host))]
