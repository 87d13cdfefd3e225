"""Mirrors nodes and edges into MongoDB, for visualisation."""

from dormio import Host, hookimpl
from dormio_mongodb.mirror import Mirror
from dormio_mongodb.settings import Settings

__all__: list[str] = []


@hookimpl
def dormio_observers(host: Host[Settings]) -> list[Mirror]:
    return [Mirror(host)]
