"""`dormio chat`."""

from typing import Annotated

import typer

from dormio import Command, hookimpl
from dormio.cli import LOCAL_SCOPE, ScopeOption, StoreOption

__all__: list[str] = []


async def chat(
    model: Annotated[str | None, typer.Option(help="provider:name, such as ollama:qwen3; also DORMIO_MODEL.")] = None,
    store: StoreOption = None,
    scope: ScopeOption = LOCAL_SCOPE,
    conversation: Annotated[str, typer.Option(help="The conversation to continue.")] = "default",
) -> None:
    """Chat with an agent that remembers. Piped lines are read as messages."""
    from dormio_chat.session import converse

    if not await converse(model, store, scope, conversation):
        raise typer.Exit(2)


@hookimpl
def dormio_commands() -> list[Command]:
    return [Command("chat", chat, before=("*",))]
