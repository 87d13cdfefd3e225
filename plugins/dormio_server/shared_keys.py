"""A chat UI may have one API key for all of its users, and name each only in the request."""

import logging
from dataclasses import replace
from typing import TYPE_CHECKING

from dormio import SYSTEM, Host, InputError, Scope, stable_id
from dormio_server.settings import Settings

if TYPE_CHECKING:
    from dormio_server.call import Call

NOTED_SECONDS = 7 * 24 * 3600
ADVICE = "set scope_by_user = true under [plugins.server], or give each user a token of their own"
_LAST_USER, _SHARED = "last_user", "shared_key/"

log = logging.getLogger("dormio")


async def narrowed(call: "Call", user: object) -> "Call":
    """With `scope_by_user`, the call within its user's own scope. Without, a sign that it is needed is noted."""
    user = user.get("id") if isinstance(user, dict) else user  # as Open WebUI sends it to a pipeline
    is_named = isinstance(user, str | int) and not isinstance(user, bool) and bool(str(user).strip())
    if not call.host.settings_for(call.scope).scope_by_user:
        if is_named:
            await _note(call.host, call.scope, stable_id(call.scope, str(user)))
        return call
    if not is_named:
        # What is stored in the key's own scope, all of its users would see.
        raise InputError('scope_by_user is set, so each request must say whose it is, in the field "user"')
    is_own_token = call.scope.steps[-1] == ("user", str(user))
    return call if is_own_token else replace(call, scope=call.scope.child("user", str(user)))


async def count_shared(host: Host[Settings]) -> int:
    """How many scopes have lately had requests from several users."""
    return len(await host.state.scan(SYSTEM, prefix=_SHARED, limit=1000))


async def _note(host: Host[Settings], scope: Scope, user: str) -> None:
    last = await host.state.get(scope, _LAST_USER)
    if last and last.value == user:
        return
    await host.state.put(scope, _LAST_USER, user, ttl=NOTED_SECONDS, content=False)
    if last and not await host.state.get(SYSTEM, key := _SHARED + stable_id(scope)):
        await host.state.put(SYSTEM, key, True, ttl=NOTED_SECONDS, content=False)
        log.warning("requests with one token name several users, who now share one memory; %s", ADVICE)
