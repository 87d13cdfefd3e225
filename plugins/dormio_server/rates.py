"""Rate limits that hold across replicas, and that erasure does not reset."""

from typing import Any

from dormio import Host, Scope


class _Spent(Exception):
    """Leaves the window unwritten."""

    def __init__(self, wait: float) -> None:
        self.wait = wait


async def count(host: Host[Any], scope: Scope, what: str, allowed: int, seconds: int) -> float:
    """Count one use in a window that starts at the first. Gives 0, or the seconds to wait if none is left."""
    now = host.now().timestamp()

    def add(window: Any) -> list[float]:
        ends, used = window if window and window[0] > now else (now + seconds, 0)
        if used >= allowed:
            raise _Spent(ends - now)
        return [ends, used + 1]

    try:
        await host.state.update(scope, what, add, ttl=seconds, content=False)
    except _Spent as spent:
        return spent.wait
    return 0
