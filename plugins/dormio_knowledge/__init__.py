"""An organisation's documents as memory: imported from files, or fetched from any LangChain retriever."""

from typing import Any

from dormio import Host, hookimpl
from dormio_knowledge.documents import Documents
from dormio_knowledge.source import RetrieverSource

__all__ = ["RetrieverSource"]


@hookimpl
def dormio_importers(host: Host[Any]) -> list[Documents]:
    return [Documents(host)]
