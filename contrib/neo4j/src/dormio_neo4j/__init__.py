"""Mirrors nodes and edges into Neo4j."""

from dormio import Host, hookimpl
from dormio_graph_export import Mirror
from dormio_neo4j.database import Graph
from dormio_neo4j.settings import Settings

__all__: list[str] = []


@hookimpl
def dormio_observers(host: Host[Settings]) -> list[Mirror]:
    return [Mirror("neo4j", host, Graph(host.settings), host.settings.catch_up_seconds)]
