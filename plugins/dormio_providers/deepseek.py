"""DeepSeek refuses a tool result unless the reasoning that led to the call comes back with it."""

from typing import Any

from langchain_core.language_models import LanguageModelInput
from langchain_deepseek import ChatDeepSeek


class ChatDeepSeekWithReasoning(ChatDeepSeek):
    def _get_request_payload(
        self, input_: LanguageModelInput, *, stop: list[str] | None = None, **kwargs: Any
    ) -> dict[str, Any]:
        payload = super()._get_request_payload(input_, stop=stop, **kwargs)
        for message, sent in zip(self._convert_input(input_).to_messages(), payload["messages"], strict=True):
            if sent.get("tool_calls"):
                sent["reasoning_content"] = message.additional_kwargs.get("reasoning_content", "")
        return payload
