"""Imports the histories and memories that people already have."""

from dormio import hookimpl
from dormio_importers.chats import ChatGPT, Claude, OpenAI
from dormio_importers.importing import ImportReport, import_file
from dormio_importers.memories import Export, McpMemory, Mem0, exported_scope
from dormio_importers.reading import JsonImporter

__all__ = ["ImportReport", "exported_scope", "import_file"]


@hookimpl
def dormio_importers() -> list[JsonImporter]:
    # The last importer to detect a file reads it, so the loosest formats come first.
    return [
        JsonImporter("openai", OpenAI),
        JsonImporter("mem0", Mem0),
        JsonImporter("mcp", McpMemory),
        JsonImporter("claude", Claude),
        JsonImporter("chatgpt", ChatGPT),
        JsonImporter("dormio", Export),
    ]
