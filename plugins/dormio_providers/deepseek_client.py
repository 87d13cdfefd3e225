"""LangChain's DeepSeek client reads `reasoning_content`, but does not send it back."""

from typing import Any

from langchain_core.language_models import LanguageModelInput
from langchain_deepseek import ChatDeepSeek


class ChatDeepSeekWithReasoning(ChatDeepSeek):
    def _get_request_payload(
        self, input_: LanguageModelInput, *, stop: list[str] | None = None, **kwargs: Any
    ) -> dict[str, Any]:
        payload = super()._get_request_payload(input_, stop=stop, **kwargs)
        for message, sent in zip(self._convert_input(input_).to_messages(), payload["messages"], strict=True):
            if sent["role"] == "assistant":
                sent["reasoning_content"] = message.additional_kwargs.get("reasoning_content", "")
        return payload
