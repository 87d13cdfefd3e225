"""Has the chat model read stored messages, in batches. It is idle until it is asked."""

from dormio import Host, hookimpl
from dormio_backfill.backfill import Backfill, Settings
from dormio_backfill.estimate import Estimate
from dormio_backfill.phase import ReadUnread

__all__ = ["Backfill", "Estimate"]


@hookimpl
def dormio_batch_extractors(host: Host[Settings]) -> list[Backfill]:
    return [Backfill(host.memory, host)]


@hookimpl
def dormio_phases(host: Host[Settings]) -> list[ReadUnread]:
    wanted = host.settings.in_sleep or any(host.settings_for(tenant).in_sleep for tenant in host.config.tenants)
    return [ReadUnread(host)] if wanted else []
