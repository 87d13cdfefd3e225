"""A scope's records and edges, in the formats that graph tools read, or mirrored in their databases."""

from dormio_graph_export.copying import MirrorDatabase
from dormio_graph_export.graphml import write_graphml
from dormio_graph_export.mirror import Mirror
from dormio_graph_export.neo4j import neo4j_label, neo4j_type, write_neo4j

__all__ = ["Mirror", "MirrorDatabase", "neo4j_label", "neo4j_type", "write_graphml", "write_neo4j"]
