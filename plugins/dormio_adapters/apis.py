"""How each provider's API shapes a request, a response and a stream."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from dormio_adapters.adapter import Call
from dormio_adapters.content import ahead_of_user, ending_with, latest_of_user
from dormio_adapters.history import Message, read

Body = dict[str, Any]


class Api:
    """One request. A field of its body that was not given may hold the SDK's marker for that, which is falsy."""

    def __init__(self, body: Body) -> None:
        # Any of them may be an iterator, which can be read only once.
        lists = {name: body[name] for name in ("messages", "input", "system", "tools") if body.get(name)}
        self.body: Body = body | {name: list(value) for name, value in lists.items() if not isinstance(value, str)}
        self.tools = [tool for tool in self.body.get("tools") or () if isinstance(tool, dict)]
        self.follows: str | None = None
        self.known_as: str | None = None

    def messages(self) -> list[Any]:
        raise NotImplementedError

    def is_structured(self) -> bool:
        """Whether the reply must fit a format, so that no refusal can take its place."""
        raise NotImplementedError

    def informed(self, call: Call) -> Body:
        raise NotImplementedError

    def said(self, response: Any) -> list[Message]:
        raise NotImplementedError

    def replace_text(self, response: Any, text: str) -> None:
        raise NotImplementedError

    def streamed(self, event: Any) -> list[Message] | None:
        """Take a stream's next event; with the one that ends the reply, give what was said."""
        raise NotImplementedError

    def with_streamed_text(self, events: list[Any], text: str) -> list[Any]:
        """A whole stream's events, with this as their only text."""
        raise NotImplementedError


class ChatCompletions(Api):
    def __init__(self, body: Body) -> None:
        super().__init__(body)
        self._pieces: list[str] = []
        self._calls: dict[int, Message] = {}

    def messages(self) -> list[Any]:
        return list(self.body.get("messages") or ())

    def is_structured(self) -> bool:
        return _is_format(self.body.get("response_format"))

    def informed(self, call: Call) -> Body:
        messages = ahead_of_user(self.messages(), call.recalled)
        roles = [dict(message).get("role") for message in messages]
        leading = next((at for at, role in enumerate(roles) if role not in ("system", "developer")), len(roles))
        if call.standing and leading:
            last = dict(messages[leading - 1])
            messages[leading - 1] = last | {"content": ending_with(last["content"], call.standing)}
        elif call.standing:
            messages.insert(0, {"role": "system", "content": call.standing})
        return self.body | {"messages": [*messages, *call.corrections]}

    def said(self, response: Any) -> list[Message]:
        return read(choice.message for choice in (response.choices or ())[:1])

    def replace_text(self, response: Any, text: str) -> None:
        response.choices[0].message.content = text or None

    def streamed(self, event: Any) -> list[Message] | None:
        for choice in (choice for choice in event.choices or () if not choice.index):
            self._pieces.append(getattr(choice.delta, "content", None) or "")
            for piece in (piece for piece in getattr(choice.delta, "tool_calls", None) or () if piece.function):
                call = self._calls.setdefault(piece.index, {"id": piece.id, "name": "", "arguments": ""})
                call["name"] += piece.function.name or ""
                call["arguments"] += piece.function.arguments or ""
            if choice.finish_reason:
                return read(
                    [{"role": "assistant", "content": "".join(self._pieces), "tool_calls": [*self._calls.values()]}]
                )
        return None

    def with_streamed_text(self, events: list[Any], text: str) -> list[Any]:
        deltas = (choice.delta for event in events for choice in event.choices or () if not choice.index)
        _say_once([delta for delta in deltas if getattr(delta, "content", None)], "content", text)
        return events


class Responses(Api):
    def __init__(self, body: Body) -> None:
        super().__init__(body)
        named = body.get("conversation") or None
        self._conversation = named["id"] if isinstance(named, Mapping) else named
        self.follows = self._conversation or body.get("previous_response_id") or None

    def messages(self) -> list[Any]:
        return [{"role": "system", "content": self.body.get("instructions") or ""}, *self._items()]

    def is_structured(self) -> bool:
        return _is_format((self.body.get("text") or {}).get("format"))

    def informed(self, call: Call) -> Body:
        items = [*ahead_of_user(self._items(), call.recalled, "input_text"), *call.corrections]
        instructions = call.standing and ending_with(self.body.get("instructions"), call.standing)
        return (
            self.body | ({"input": items} if items else {}) | ({"instructions": instructions} if instructions else {})
        )

    def said(self, response: Any) -> list[Message]:
        self.known_as = None if self.body.get("store") is False else self._conversation or response.id
        return read(response.output or ())

    def replace_text(self, response: Any, text: str) -> None:
        replace_output_text(response.output, text)

    def streamed(self, event: Any) -> list[Message] | None:
        return self.said(event.response) if event.type in ("response.completed", "response.incomplete") else None

    def with_streamed_text(self, events: list[Any], text: str) -> list[Any]:
        added = (event for event in events if event.type == "response.output_item.added")
        events = _keeping_last(
            events, "output_index", [e.output_index for e in added if e.item.type == "message"], text
        )
        _say_once([event for event in events if event.type == "response.output_text.delta"], "delta", text)
        _say_once([event for event in events if event.type == "response.output_text.done"], "text", text)
        _say_once([event.part for event in events if event.type == "response.content_part.done"], "text", text)
        replace_output_text([event.item for event in events if event.type == "response.output_item.done"], text)
        replace_output_text(events[-1].response.output, text)
        return events

    def _items(self) -> list[Any]:
        given = self.body.get("input") or []
        return [{"role": "user", "content": given}] if isinstance(given, str) else given


class Messages(Api):
    """Anthropic's."""

    def __init__(self, body: Body) -> None:
        super().__init__(body)
        given = map(dict, self.body.get("messages") or ())
        self._messages = [m if isinstance(m.get("content"), str) else m | {"content": [*m["content"]]} for m in given]
        self._blocks: dict[int, Message] = {}
        self._inputs: dict[int, str] = {}
        self._thread = body.get("thread") or {}
        self.follows = self._thread.get("previous_message_id")

    def messages(self) -> list[Any]:
        return [{"role": "system", "content": self.body.get("system") or ""}, *self._messages]

    def is_structured(self) -> bool:
        return _is_format((self.body.get("output_config") or {}).get("format") or self.body.get("output_format"))

    def informed(self, call: Call) -> Body:
        # Claude refuses thinking whose prefix has changed, and an earlier turn's briefing is no longer there.
        stale = latest_of_user(self._messages) + 1 if call.keeps_prefix else len(self._messages)
        messages = [*map(_without_thinking, self._messages[:stale]), *self._messages[stale:]]
        system = {"system": ending_with(self.body.get("system"), call.standing)} if call.standing else {}
        return self.body | system | {"messages": [*ahead_of_user(messages, call.recalled), *call.corrections]}

    def said(self, response: Any) -> list[Message]:
        self.known_as = response.id if self._thread else None
        return read([{"role": "assistant", "content": response.content}])

    def replace_text(self, response: Any, text: str) -> None:
        _replace_text(response.content, "text", text)

    def streamed(self, event: Any) -> list[Message] | None:
        if event.type == "message_start":
            self.known_as = event.message.id if self._thread else None
        elif event.type == "content_block_start":
            self._blocks[event.index] = event.content_block.model_dump(warnings=False)
        elif event.type == "content_block_delta" and event.delta.type == "text_delta":
            self._blocks[event.index]["text"] += event.delta.text
        elif event.type == "content_block_delta" and event.delta.type == "input_json_delta":
            self._inputs[event.index] = self._inputs.get(event.index, "") + event.delta.partial_json
        elif event.type == "message_stop":
            for index, written in self._inputs.items():
                with suppress(ValueError):  # empty, or cut off
                    self._blocks[index]["input"] = json.loads(written)
            return read([{"role": "assistant", "content": list(self._blocks.values())}])
        return None

    def with_streamed_text(self, events: list[Any], text: str) -> list[Any]:
        events = _keeping_last(events, "index", [at for at, b in self._blocks.items() if b["type"] == "text"], text)
        deltas = (event.delta for event in events if event.type == "content_block_delta")
        _say_once([delta for delta in deltas if delta.type == "text_delta"], "text", text)
        return events


def api_at(path: str) -> type[Api] | None:
    apis = {"/chat/completions": ChatCompletions, "/responses": Responses, "/v1/messages": Messages}
    return apis.get(path.partition("?")[0])


def replace_output_text(output: list[Any], text: str) -> None:
    """Leave this as the only text among the items of the Responses API."""
    for number, message in enumerate(item for item in reversed(output) if item.type == "message"):
        _replace_text(message.content, "output_text", "" if number else text)
    output[:] = [item for item in output if item.type != "message" or item.content]


def _replace_text(parts: list[Any], kind: str, text: str) -> None:
    """Leave this as the only text among the parts. Providers refuse an empty one."""
    kept = next((part for part in reversed(parts) if part.type == kind and text), None)
    parts[:] = [part for part in parts if part.type != kind or part is kept]
    if kept is not None:
        kept.text = text


def _keeping_last(events: list[Any], field: str, texts: list[int], text: str) -> list[Any]:
    """Less the events of the parts numbered `texts`, but for the last one if there is a text for it to hold."""
    dropped = texts[:-1] if text else texts
    kept = [event for event in events if getattr(event, field, None) not in dropped]
    for event in kept:
        if (index := getattr(event, field, None)) is not None:
            setattr(event, field, index - sum(each < index for each in dropped))
    return kept


def _say_once(holders: list[Any], field: str, text: str) -> None:
    for number, holder in enumerate(holders):
        setattr(holder, field, "" if number else text)


def _is_format(wanted: Any) -> bool:
    return bool(wanted) and wanted.get("type") != "text"


def _without_thinking(message: Message) -> Message:
    if isinstance(message["content"], str):
        return message
    kept = [block for block in message["content"] if dict(block).get("type") not in ("thinking", "redacted_thinking")]
    return message | {"content": kept or message["content"]}
