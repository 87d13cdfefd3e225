"""Active memories: structured notes on work in progress, which consolidate into lasting memory."""

from collections.abc import Sequence
from pathlib import Path

from dormio import Command, Host, hookimpl
from dormio_active_memory.api import ActiveMemories
from dormio_active_memory.commands import group
from dormio_active_memory.forgetting import ForgetInNotes
from dormio_active_memory.promotion import PromoteActiveMemories
from dormio_active_memory.settings import Settings
from dormio_active_memory.templating import Template
from dormio_active_memory.tools import OfferActiveMemories
from dormio_active_memory.values import ActiveMemory, Found, Section, SectionUpdate
from dormio_console import Screen

__all__ = ["ActiveMemories", "ActiveMemory", "Found", "Section", "SectionUpdate", "Template"]


@hookimpl
def dormio_preparers(host: Host[Settings]) -> list[OfferActiveMemories]:
    return [OfferActiveMemories(host)]


@hookimpl
def dormio_forgetters() -> list[ForgetInNotes]:
    return [ForgetInNotes()]


@hookimpl
def dormio_phases() -> list[PromoteActiveMemories]:
    return [PromoteActiveMemories()]


@hookimpl
def dormio_commands() -> list[Command]:
    return [Command("active", group())]


@hookimpl
def dormio_routes() -> list[object]:
    from dormio_active_memory.routes import router

    return [router]


@hookimpl
def dormio_screens() -> list[Screen]:
    folder = Path(__file__).with_name("screen")
    return [Screen("active", "Active memories", folder, icon="notebook-pen", group="Memory", order=10)]


@hookimpl
def dormio_mcp_tools(host: Host[Settings]) -> Sequence[object]:
    from dormio_active_memory.mcp_tools import mcp_tools

    return mcp_tools(host)
