"""Which time zone a user lives in."""

from collections.abc import Iterable
from contextlib import suppress

from dormio import Host, InputError, Query, Record, Scope, vocabulary, zone_named
from dormio_reminders.settings import Settings


async def timezone_of(host: Host[Settings], scope: Scope, sources: Iterable[str] = ()) -> str | None:
    """The zone of the device that sent the messages with the ids `sources`, if it named one.

    Otherwise the zone that the user stated, or else the setting, or else the offset of their last message.
    """
    if (ids := tuple(sources)) and (name := device_zone(await host.memory.find(scope, Query(ids=ids, hidden=True)))):
        return name
    setting = host.settings_for(scope).timezone
    zone = await host.memory.timezone(scope, zone_named(setting) if setting else None)
    return zone.key if zone else None


def device_zone(records: Iterable[Record]) -> str | None:
    for record in records:
        if record.kind == "message" and (name := vocabulary.TIMEZONE.of(record)):
            with suppress(InputError):  # an imported message's metadata may hold anything
                return zone_named(name).key
    return None
