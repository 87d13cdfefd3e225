"""Which time zone a user lives in."""

import re
from contextlib import suppress

from dormio import Host, InputError, Query, Scope
from dormio_reminders.settings import Settings
from dormio_reminders.times import zone_named

_ZONE = re.compile(r"\b(?:[A-Z][A-Za-z]+(?:/[A-Z][\w+-]+)+|UTC(?![+-]))")


async def timezone_of(host: Host[Settings], scope: Scope) -> str | None:
    """The zone that the scope's `timezone` fact names, or else the setting."""
    for fact in await host.memory.find(scope, Query(keys=("timezone", "time_zone"), order="-at")):
        if fact.subject is None and (named := _ZONE.search(fact.text)):
            with suppress(InputError):
                return zone_named(named[0]).key
    return host.settings_for(scope).timezone
