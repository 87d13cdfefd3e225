"""Which time zone a user lives in."""

from dormio import Host, Scope
from dormio_reminders.settings import Settings
from dormio_reminders.times import zone_named


async def timezone_of(host: Host[Settings], scope: Scope) -> str | None:
    """The zone that the user stated, or else the setting, or else the offset of their last message."""
    setting = host.settings_for(scope).timezone
    zone = await host.memory.timezone(scope, zone_named(setting) if setting else None)
    return zone.key if zone else None
