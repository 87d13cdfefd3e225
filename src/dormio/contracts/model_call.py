"""One call to a chat model, as middleware sees it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, cast

from pydantic import BaseModel

from dormio.contracts.scope import Scope
from dormio.contracts.tools import Tool
from dormio.events import Usage

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage

    from dormio.contracts.turn import Turn


def _ignore(_: object) -> None:
    return None


@dataclass(frozen=True)
class ModelCall:
    """Middleware changes one with `dataclasses.replace`.

    The reply is the text of the message that comes back; `on_text` only streams it. To hide something, change both.
    """

    model: BaseChatModel
    messages: Sequence[BaseMessage]
    scope: Scope
    purpose: str
    """`reply` for the turn's own calls, which alone are streamed; otherwise the caller's word."""
    turn: Turn | None = None
    tools: Sequence[Tool] = ()
    schema: type[BaseModel] | None = None
    stable: int = 0
    """How many leading messages will be the same in the next turn, and are worth caching."""
    on_text: Callable[[str], None] = _ignore
    on_reasoning: Callable[[str], None] = _ignore
    on_chunk: Callable[[AIMessageChunk], None] = _ignore
    schema_method: str | None = None
    """The `method` of LangChain's `with_structured_output`, where the client's default will not do."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """Sampling options, `response_format` and `tool_choice`, as OpenAI spells them. `providers` translates them."""
    tool_options: Mapping[str, Any] = field(default_factory=dict)
    """Arguments for LangChain's `bind_tools`."""

    @property
    def run(self) -> str | None:
        return self.turn.run if self.turn else None

    @property
    def model_name(self) -> str:
        name = getattr(self.model, "model_name", None) or getattr(self.model, "model", None)
        return name if isinstance(name, str) else type(self.model).__name__

    @property
    def provider(self) -> str:
        """LangChain's name for whose client it is, such as `anthropic`."""
        described: dict[str, object] = getattr(self.model, "_get_ls_params", dict)()
        return str(described.get("ls_provider") or type(self.model).__name__.removeprefix("Chat").lower())

    def usage(self, message: AIMessage) -> Usage | None:
        """What the answer to this call cost, if the provider said."""
        if not (counts := message.usage_metadata):
            return None
        details = cast("dict[str, int | None]", counts.get("input_token_details", {}))
        # Anthropic can report cache writes by lifetime alone, with a total of 0.
        written = details.get("cache_creation") or sum(n or 0 for k, n in details.items() if k.startswith("ephemeral_"))
        tokens = counts["input_tokens"], counts["output_tokens"], details.get("cache_read") or 0, written
        return Usage(self.model_name, self.purpose, *tokens, scope=self.scope, run=self.run)
