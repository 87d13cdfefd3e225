"""What `dormio doctor` says about the workers."""

from dormio import Host
from dormio_doctor import Examination, Result
from dormio_scheduler.settings import Settings
from dormio_scheduler.status import failed_jobs, has_queue, workers

LATE_SECONDS = 35
"""A worker that has been silent for this long has missed two heartbeats."""


async def check_workers(host: Host[Settings], examination: Examination) -> list[Result]:
    if not has_queue(host):  # and opening the memory would start a sleep that is due
        return [Result("workers", "ok", "none is needed: there is no job queue")]
    async with examination.open() as memory:
        alive, failed = await workers(memory), await failed_jobs(memory)
    results = []
    for worker in alive:
        if (silence := (host.now() - worker.seen_at).total_seconds()) > LATE_SECONDS:
            message = f"the worker {worker.name} has stalled or died: its last heartbeat was {silence:.0f} s ago"
            results.append(Result("workers", "problem", message, "restart it, and look for a phase that blocks"))
    is_scheduled = any(each.cron != "off" for each in (host.settings, *map(host.settings_for, host.config.tenants)))
    if is_scheduled and not alive:
        fix = 'run `dormio worker`; if something else runs `dormio worker --once`, set the scheduler\'s cron to "off"'
        results.append(Result("workers", "problem", "no worker is running, so the nightly sleep does not happen", fix))
    if failed:
        fix = "see why with `dormio worker --status`, then run `dormio worker --retry JOB`"
        results.append(Result("workers", "problem", f"jobs that failed and ran out of retries: {len(failed):,}", fix))
    return results or [Result("workers", "ok", f"{len(alive)} running, and no job has failed")]
