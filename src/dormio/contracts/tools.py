"""Tools: plain functions and LangChain tools in one shape."""

from __future__ import annotations

import asyncio
import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args, get_origin, get_type_hints, overload

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from dormio.contracts.schemas import conform
from dormio.contracts.scope import Scope
from dormio.errors import InputError, PluginError, explain, suggest

if TYPE_CHECKING:
    from dormio.contracts.turn import Turn
    from dormio.memory.facade import Memory

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")


class Interrupted(BaseException):
    """Stops a tool to ask something. It is no `Exception`, so that the tool's own handlers let it through."""

    def __init__(self, **fields: Any) -> None:
        self.fields = fields  # of the `Pause`


@dataclass(frozen=True)
class ToolCall:
    """One call, as guards and middleware see it. A tool gets it through a parameter of this type."""

    name: str
    args: dict[str, Any]
    scope: Scope
    memory: Memory
    id: str = ""
    role: str | None = None
    turn: Turn | None = None
    """None when `validate_action` asks."""
    answers: Mapping[str, Any] = field(default_factory=dict)

    def interrupt(
        self, name: str, payload: BaseModel, *, returns: type[BaseModel] | None = None, ui: Any = None
    ) -> Any:
        """Pause the turn. Once it is answered the tool runs again from its start, and this returns the answer.

        The answer is an instance of `returns`, or without one True for approval.
        """
        if name not in self.answers:
            schema = returns.model_json_schema() if returns else None
            raise Interrupted(name=name, payload=payload.model_dump(mode="json"), ui=ui, returns=schema)
        return returns.model_validate(self.answers[name]) if returns else self.answers[name]


@dataclass(frozen=True)
class ToolResult:
    text: str
    status: Literal["ok", "error", "denied", "rejected"] = "ok"


@dataclass(frozen=True)
class Tool:
    """Build one with `@tool`; build it directly when the schema comes from elsewhere."""

    name: str
    description: str
    parameters: Mapping[str, Any]
    """A JSON Schema of what the model may pass."""
    run: Callable[[ToolCall], Any]
    """Returns an awaitable of the result, or an async iterator of progress whose last item is the result."""
    triggers: Sequence[str] = ()
    """Keywords on which routing offers it."""
    always: bool = False
    """Routing always offers it."""
    roles: Sequence[str] | None = None
    """Who may see and call it; None is everyone."""
    read_only: bool = False
    """It changes nothing, so several such calls can run at once."""
    client: bool = False
    """It always pauses, and the client answers it."""
    ui: Any = None
    timeout: float | None = None
    """Seconds, in place of `tool_timeout`. A plain function's thread cannot be stopped, and runs on."""
    arguments: type[BaseModel] | None = None
    """Validates the arguments in place of `parameters`."""

    def __post_init__(self) -> None:
        if not _NAME.fullmatch(self.name):
            raise PluginError(f"tool name {self.name!r}: use at most 64 letters, digits, '_' and '-', a letter first")
        if isinstance(self.roles, str) or isinstance(self.triggers, str):
            raise PluginError(f'tool "{self.name}": roles and triggers are lists of strings')

    def check(self, args: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments as the tool will get them, so that a guard never judges "500" where the tool takes 500."""
        if self.arguments is None:
            conform(self.parameters, args)
            return dict(args)
        try:
            return self.arguments.model_validate(args).model_dump(mode="json", by_alias=True, exclude_unset=True)
        except ValidationError as error:
            raise InputError(explain(error)) from None

    @property
    def defaults(self) -> dict[str, Any]:
        """What the tool takes for the arguments that are left out, less those that are None."""
        rules = self.parameters.get("properties", {}).items()
        return {
            name: rule["default"] for name, rule in rules if isinstance(rule, dict) and rule.get("default") is not None
        }

    @property
    def spec(self) -> dict[str, Any]:
        """The tool as a model is told of it, OpenAI style."""
        function = {"name": self.name, "description": self.description, "parameters": dict(self.parameters)}
        return {"type": "function", "function": function}


@overload
def tool(function: object, /, **metadata: Any) -> Tool: ...
@overload
def tool(**metadata: Any) -> Callable[[object], Tool]: ...
def tool(function: object = None, /, **metadata: Any) -> Tool | Callable[[object], Tool]:
    """Give a function or a LangChain tool any of the fields of `Tool`, such as `triggers` or `read_only`.

    A parameter annotated `Scope` or `ToolCall` is filled in by Dormio; the model can neither see nor set it.
    """
    if function is None:
        return lambda function: tool(function, **metadata)
    return as_tool(function, **metadata)


def as_tool(source: Any, **metadata: Any) -> Tool:
    for name in metadata.keys() - (known := Tool.__dataclass_fields__):
        raise PluginError(f'a tool has no option "{name}"{suggest(name, known)}')
    if isinstance(source, Tool):
        return replace(source, **metadata) if metadata else source
    if hasattr(source, "tool_call_schema"):
        return Tool(**_from_langchain(source) | metadata)
    if not callable(source):
        raise PluginError(f"a tool is a function or a LangChain tool, not {type(source).__name__}")
    return Tool(**_from_function(source) | metadata)


def is_open_to(tool: Tool, role: str | None) -> bool:
    return tool.roles is None or role in tool.roles


def _injected(annotation: Any) -> type | None:
    if get_origin(annotation) is Annotated:
        annotation = get_args(annotation)[0]
    options = get_args(annotation) if type(None) in get_args(annotation) else (annotation,)
    return next((kind for kind in (Scope, ToolCall) if kind in options), None)


def _supply(injected: Mapping[str, type], call: ToolCall) -> dict[str, Any]:
    return {name: call.scope if kind is Scope else call for name, kind in injected.items()}


def _from_function(function: Callable[..., Any]) -> dict[str, Any]:
    inner = getattr(function, "func", function)
    name = getattr(inner, "__name__", type(inner).__name__)
    try:
        hints = get_type_hints(inner if inspect.isroutine(inner) else type(inner).__call__, include_extras=True)
    except NameError as error:
        raise PluginError(f'tool "{name}": its annotations must be importable at run time: {error}') from None
    bound = getattr(function, "keywords", {})
    injected, fields = {}, {}
    for parameter in inspect.signature(function).parameters.values():
        annotation = hints.get(parameter.name, Any)
        if kind := _injected(annotation):
            injected[parameter.name] = kind
        elif parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD) and parameter.name not in bound:
            # Aliases let a parameter be called `schema` or `json`, which a pydantic model has already.
            default = ... if parameter.default is parameter.empty else parameter.default
            fields[f"p_{parameter.name}"] = (Annotated[annotation, Field(alias=parameter.name)], default)
    config = ConfigDict(extra="forbid", allow_inf_nan=False)
    arguments: type[BaseModel] = create_model(name, __config__=config, **fields)  # type: ignore[call-overload]

    def run(call: ToolCall) -> Any:
        given = {key.removeprefix("p_"): value for key, value in arguments.model_validate(call.args)}
        given |= _supply(injected, call)
        return function(**given) if inspect.isasyncgenfunction(function) else invoke(function, **given)

    schema = arguments.model_json_schema()
    for part in (schema, *schema["properties"].values()):
        part.pop("title", None)
    return {
        "name": name,
        "description": inspect.getdoc(inner) or "",
        "parameters": schema,
        "run": run,
        "arguments": arguments,
    }


async def invoke(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call a user's function, plain or async. A plain one runs in a thread, so that it blocks no other turn."""
    call = partial(function, *args, **kwargs)
    result = call() if inspect.iscoroutinefunction(function) else await asyncio.to_thread(call)
    return await result if inspect.isawaitable(result) else result


def _from_langchain(source: Any) -> dict[str, Any]:
    from langchain_core.utils.function_calling import convert_to_openai_tool

    _refuse_graph_parameters(source)
    fields = getattr(source.args_schema, "model_fields", {})
    injected = {name: kind for name, info in fields.items() if (kind := _injected(info.annotation))}
    schema = convert_to_openai_tool(source)["function"].get("parameters", {"type": "object"})
    schema["properties"] = {name: part for name, part in schema.get("properties", {}).items() if name not in injected}
    schema["required"] = [name for name in schema.get("required", ()) if name not in injected]
    if fields:
        schema["additionalProperties"] = False

    async def run(call: ToolCall) -> ToolResult:
        request = {"type": "tool_call", "id": call.id, "name": source.name, "args": call.args | _supply(injected, call)}
        message = await source.ainvoke(request, {"configurable": {"scope": call.scope}})
        return ToolResult(str(message.text), "error" if message.status == "error" else "ok")

    return {"name": source.name, "description": source.description, "parameters": schema, "run": run}


def _refuse_graph_parameters(source: Any) -> None:
    """Only a LangGraph `ToolNode` can fill these in, so every call would fail."""
    function = getattr(source, "func", None) or getattr(source, "coroutine", None) or source._run
    for parameter in inspect.signature(function).parameters.values():
        needed = re.search(r"\b(ToolRuntime|InjectedState|InjectedStore)\b", str(parameter.annotation))
        if needed and parameter.default is parameter.empty:
            raise PluginError(
                f'tool "{source.name}": Dormio has no {needed[0]} to give "{parameter.name}"; '
                "annotate a parameter with Scope or ToolCall in its place"
            )
