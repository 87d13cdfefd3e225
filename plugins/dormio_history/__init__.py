"""A conversation's recent turns, verbatim, and a summary of the older ones."""

from dormio import Host, hookimpl
from dormio_history.history import History
from dormio_history.window import Settings

__all__: list[str] = []


@hookimpl
def dormio_preparers(host: Host[Settings]) -> list[History]:
    return [History(host)]
