"""Mirrors nodes and edges into MongoDB, for visualisation."""

from dormio import Host, hookimpl
from dormio_graph_export import Mirror
from dormio_mongodb.database import Collections
from dormio_mongodb.settings import Settings

__all__: list[str] = []


@hookimpl
def dormio_observers(host: Host[Settings]) -> list[Mirror]:
    return [Mirror("mongodb", host, Collections(host.settings), host.settings.catch_up_seconds)]
