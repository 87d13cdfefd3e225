"""A request in OpenAI's chat format: what is passed on, what is refused, and the turn that it asks for."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from dormio import InputError, Record, Tool, ToolCall, ToolResult, to_records, vocabulary
from dormio.text.images import MAX_IMAGES, image_part
from dormio_server.client_turn import ClientTurn
from dormio_server.failures import Refusal

_PASSED_ON = {
    "temperature",
    "top_p",
    "seed",
    "presence_penalty",
    "frequency_penalty",
    "logit_bias",
    "reasoning_effort",
    "verbosity",
    "parallel_tool_calls",
    "tool_choice",
}


class Function(BaseModel):
    name: str = Field(pattern=r"^[A-Za-z_][A-Za-z0-9_-]{0,63}$")
    description: str | None = None
    parameters: dict[str, Any] | None = None
    strict: bool | None = None


class ClientTool(BaseModel):
    type: str = "function"
    function: Function | None = None


class Named(BaseModel):
    name: str


class Chosen(BaseModel):
    type: str = "function"
    function: Named | None = None


class JsonSchema(BaseModel):
    name: str = "answer"
    description: str | None = None
    given: dict[str, Any] | None = Field(default=None, alias="schema")
    strict: bool | None = None


class ResponseFormat(BaseModel):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: JsonSchema | None = None


class StreamOptions(BaseModel):
    include_usage: bool = False


class CompletionRequest(BaseModel):
    """`model`, and fields that cannot change the answer's shape, are accepted and ignored."""

    messages: list[dict[str, Any]] = Field(min_length=1, max_length=10_000)
    tools: list[ClientTool] | None = Field(default=None, max_length=128)
    tool_choice: Literal["auto", "none", "required"] | Chosen | None = None
    parallel_tool_calls: bool | None = None
    response_format: ResponseFormat | None = None
    stream: bool | None = None
    stream_options: StreamOptions | None = None

    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    top_p: Annotated[float, Field(ge=0, le=1)] | None = None
    seed: int | None = None
    stop: str | list[str] | None = None
    max_tokens: int | None = None
    max_completion_tokens: int | None = None
    presence_penalty: float | None = None
    frequency_penalty: float | None = None
    logit_bias: dict[str, int] | None = None
    reasoning_effort: str | None = None
    verbosity: str | None = None

    remember: bool = Field(default=True, description="Dormio's own: false stores nothing of this request.")
    user: Any = Field(default=None, description="With the setting scope_by_user, whose memory it is.")
    safety_identifier: str | None = None

    n: int | None = Field(default=None, description="Only 1.")
    logprobs: bool | None = Field(default=None, description="Only false.")
    modalities: list[str] | None = Field(default=None, description="Only text.")
    functions: list[Any] | None = Field(default=None, description="Refused; send tools.")

    def turn(self, now: datetime, taken: Collection[str]) -> ClientTurn:
        """`taken` are the names of the server's own tools."""
        if fault := next(self._unsupported(), None):
            raise Refusal(400, "unsupported", fault)
        plain = ({"id": index} | _own_fields(message) for index, message in enumerate(self.messages))
        records = to_records(plain, None, now)
        asked = max((index for index, record in enumerate(records) if record.source == "user"), default=None)
        if asked is None or records[-1].source == "assistant":
            raise InputError("messages must end with the user's text, or with the results of tool calls")
        rules = [m | {"role": "user"} for m in self.messages if m.get("role") in ("system", "developer")]
        system = "\n\n".join(record.text for record in to_records(rules, None, now))
        attached = {
            r.id: list(_attachments(self.messages[int(r.message_id)]))
            for r in records
            if r.source == "user" and r.message_id and r.message_id.isdigit()
        }
        if sum(map(len, attached.values())) > MAX_IMAGES:
            raise InputError(f"a request may have at most {MAX_IMAGES} images and files")
        _require_paired(records[asked:])
        tools = [_client_tool(tool.function, taken) for tool in self.tools or () if tool.function]
        return ClientTurn(
            system, records[:asked], records[asked], records[asked + 1 :], attached, tools, self._options()
        )

    def _unsupported(self) -> Iterator[str]:
        """What cannot be done, where going on without it would change the shape of the answer."""
        choice, names = self.tool_choice, [t.function.name for t in self.tools or () if t.function]
        if self.n not in (None, 1):
            yield "n must be 1: a turn has one answer, which is remembered"
        if self.logprobs:
            yield "logprobs are not available"
        if set(self.modalities or ()) - {"text"}:
            yield 'modalities can be only ["text"]'
        if self.functions:
            yield "functions is not supported; send them as tools"
        if len(names) < len(self.tools or ()):
            yield 'tools must be of type "function", each with its function'
        if choice == "required" and not names:
            yield 'tool_choice "required" needs tools'
        if isinstance(choice, Chosen) and not (choice.function and choice.function.name in names):
            yield "tool_choice must be auto, none, required, or name a function among tools"
        if self.response_format and self.response_format.type == "json_schema" and not self.response_format.json_schema:
            yield 'a response_format of type "json_schema" needs its json_schema'

    def _options(self) -> dict[str, Any]:
        options = self.model_dump(include=_PASSED_ON, exclude_none=True)
        if (most := self.max_completion_tokens or self.max_tokens or 0) > 0:  # some chat UIs say "no limit" with -1
            options["max_tokens"] = most
        if self.stop:
            options["stop"] = [self.stop] if isinstance(self.stop, str) else self.stop
        if self.response_format and self.response_format.type != "text":
            options["response_format"] = self.response_format.model_dump(by_alias=True, exclude_none=True)
        return options


def _own_fields(message: dict[str, Any]) -> dict[str, Any]:
    """Less those that Dormio reads in an import, and that OpenAI's format does not have."""
    return {
        name: value for name, value in message.items() if name not in ("id", "timestamp", "conversation", "metadata")
    }


def _require_paired(turn: list[Record]) -> None:
    called = {call["id"] for record in turn for call in vocabulary.TOOL_CALLS.of(record) or ()}
    if called != {vocabulary.TOOL_CALL_ID.of(record) for record in turn if record.source == "tool"}:
        raise InputError("each tool message must answer one of the assistant's calls, and each call needs its answer")


def _attachments(message: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Each is built anew, so that no field reaches the provider unread."""
    content = message.get("content")
    for part in (part for part in content if isinstance(part, dict)) if isinstance(content, list) else ():
        kind = part.get("type")
        given = part.get(kind) if isinstance(kind, str) else None
        fields = given if isinstance(given, dict) else {"url": given}
        if kind == "image_url":
            image = image_part(fields.get("url") or "")
            yield image | {kind: image[kind] | _strings(fields, "detail")}
        elif kind == "input_audio" and isinstance(fields.get("data"), str):
            yield {"type": kind, kind: _strings(fields, "data", "format")}
        elif kind == "file" and str(fields.get("file_data")).startswith("data:"):
            yield {"type": kind, kind: _strings(fields, "file_data", "filename")}
        elif kind != "text" and not isinstance(part.get("text"), str):
            # A file_id would be looked up in the operator's account, which all tenants share.
            fault = "a user's part must be text, image_url, input_audio, or a file with a data URL as its file_data"
            raise Refusal(400, "unsupported", fault)


def _strings(fields: dict[str, Any], *names: str) -> dict[str, str]:
    return {name: fields[name] for name in names if isinstance(fields.get(name), str)}


@dataclass(frozen=True)
class _StrictTool(Tool):
    @property
    def spec(self) -> dict[str, Any]:
        spec = super().spec
        return spec | {"function": spec["function"] | {"strict": True}}


class _Any(BaseModel, extra="allow"):
    pass


def _client_tool(function: Function, taken: Collection[str]) -> Tool:
    if function.name in taken:
        raise InputError(f'the server has a tool named "{function.name}" already')

    async def run(_: ToolCall) -> ToolResult:
        return ToolResult("Error: only the client can run this tool.", "error")

    # The client checks its own tool's arguments, so the server never evaluates a schema that a request sent.
    parameters, kind = (
        function.parameters or {"type": "object", "properties": {}},
        _StrictTool if function.strict else Tool,
    )
    return kind(function.name, function.description or "", parameters, run, always=True, client=True, arguments=_Any)
