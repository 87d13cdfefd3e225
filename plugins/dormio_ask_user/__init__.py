"""`ask_user`: the model pauses its turn to put a question, and the client's answer is the tool's result."""

from typing import Annotated

from pydantic import Field

from dormio import Domain, ToolResult, hookimpl, tool

__all__: list[str] = []


@tool(client=True, always=True, read_only=True)
async def ask_user(
    question: Annotated[str, Field(min_length=1)],
    options: Annotated[list[str], Field(max_length=20, description="Choices to show, if there is a fixed set.")] = [],  # noqa: B006
) -> ToolResult:
    """Ask the user one question and wait for the answer. Use it only when you cannot go on without the answer."""
    # This runs only when the pause is approved, which supplies no answer.
    return ToolResult("Error: the user gave no answer.", "error")


@hookimpl
def dormio_domains() -> list[Domain]:
    return [Domain(name="ask_user", tools=[ask_user])]
