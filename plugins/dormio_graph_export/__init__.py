"""A scope's records and edges, in the formats that graph tools read."""

from dormio_graph_export.graphml import write_graphml
from dormio_graph_export.neo4j import write_neo4j

__all__ = ["write_graphml", "write_neo4j"]
