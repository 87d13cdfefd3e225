"""Imports the histories and memories that people already have."""

from dormio import hookimpl
from dormio_importers.chats import ChatGPT, Claude
from dormio_importers.coding import ClaudeCode, Codex, CursorAgent
from dormio_importers.importing import ImportReport, import_file
from dormio_importers.memories import Export, McpMemory, Mem0, exported_scope
from dormio_importers.messengers import Slack, Telegram
from dormio_importers.openai import OpenAI
from dormio_importers.reading import FileImporter, JsonImporter
from dormio_importers.whatsapp import WhatsApp

__all__ = ["ImportReport", "exported_scope", "import_file"]


@hookimpl
def dormio_importers() -> list[FileImporter]:
    # The last importer to detect a file reads it, so the loosest formats come first.
    return [
        JsonImporter("openai", OpenAI),
        JsonImporter("mem0", Mem0),
        JsonImporter("mcp", McpMemory),
        WhatsApp("whatsapp"),
        JsonImporter("slack", Slack),
        JsonImporter("telegram", Telegram),
        JsonImporter("cursor", CursorAgent),
        JsonImporter("codex", Codex),
        JsonImporter("claude-code", ClaudeCode),
        JsonImporter("claude", Claude),
        JsonImporter("chatgpt", ChatGPT),
        JsonImporter("dormio", Export),
    ]


@hookimpl
def dormio_routes() -> list[object]:
    from dormio_importers.routes import router

    return [router]
