"""The briefing, the detectors and remembering for LangChain's `create_agent`."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, convert_to_messages
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.config import get_config
from langgraph.runtime import Runtime

from dormio import ConfigError, Finding, Findings, Scope
from dormio.text import with_text
from dormio_adapters.adapter import Adapter, Call, Mode, Remedy
from dormio_adapters.content import ending_with, starting_with
from dormio_adapters.history import Message, read
from dormio_adapters.link import run_blocking
from dormio_langchain.bridge import Bridge
from dormio_providers import Prefix

Request = ModelRequest[Any]
Response = ModelResponse[Any]

FINDINGS = "dormio_findings"


class DormioMiddleware(AgentMiddleware[AgentState[Any], Any]):
    """Give it a memory (local or remote, async or blocking), or a store and the other arguments of `Memory.open`.

    `scope` is one scope, or a function of the runtime. Without it, each run names a `scope` in its context or its
    `configurable`. `check` overrides the grounding plugin's `mode`.
    """

    def __init__(
        self,
        memory: Any = None,
        *,
        scope: Scope | str | Callable[[Runtime[Any]], Scope | str] | None = None,
        check: Mode | None = None,
        on_findings: Callable[[Sequence[Finding]], object] | None = None,
        on_error: Callable[[Exception], object] | None = None,
        **options: Any,
    ) -> None:
        self._scope = Scope(scope) if isinstance(scope, str) else scope
        self._bridge = Bridge(memory, options)
        self._adapter = Adapter(self._bridge.memory, check, on_findings=on_findings, on_error=on_error)

    def close(self) -> None:
        """Close the memory, if this middleware opened it. The end of the program does so too."""
        self._bridge.close()

    def wrap_model_call(self, request: Request, handler: Callable[[Request], Response]) -> Response:
        async def send(request: Request) -> Response:
            return handler(request)

        return run_blocking(self._answer(request, send, blocking=True))

    async def awrap_model_call(self, request: Request, handler: Callable[[Request], Awaitable[Response]]) -> Response:
        return await self._answer(request, handler, blocking=False)

    def after_agent(self, state: AgentState[Any], runtime: Runtime[Any]) -> None:
        run_blocking(self._call(runtime, _unflagged(state["messages"]), blocking=True).learn_turn())

    async def aafter_agent(self, state: AgentState[Any], runtime: Runtime[Any]) -> None:
        await self._call(runtime, _unflagged(state["messages"]), blocking=False).learn_turn()

    async def _answer(
        self, request: Request, send: Callable[[Request], Awaitable[Response]], blocking: bool
    ) -> Response:
        """The reply is stored only after the run, as other middleware has left it."""
        tools = [tool if isinstance(tool, dict) else convert_to_openai_tool(tool) for tool in request.tools]
        messages = [*filter(None, [request.system_message]), *request.messages]
        call = self._call(request.runtime, messages, tools, blocking=blocking)
        await call.brief()
        may: Remedy = "observe" if request.response_format else "revise"
        response, findings = await call.answer(partial(_sent, request, call, tools, send), _said, may)
        call.end(_said(response))
        return _marked(response, findings) if findings or findings.action == "refused" else response

    def _call(
        self, runtime: Runtime[Any], messages: Sequence[BaseMessage], tools: Sequence[Any] = (), *, blocking: bool
    ) -> Call:
        self._bridge.reopen()
        thread = get_config().get("configurable", {}).get("thread_id")
        said = [SystemMessage(m.content) if m.type == "human" and not _is_users(m) else m for m in messages]
        conversation = None if thread is None else str(thread)
        return self._adapter.call(self._scope_for(runtime), conversation, said, tools, blocking=blocking)

    def _scope_for(self, runtime: Runtime[Any]) -> Scope:
        if self._scope is not None:
            return Scope(self._scope(runtime)) if callable(self._scope) else self._scope
        context = runtime.context
        named = context.get("scope") if isinstance(context, Mapping) else getattr(context, "scope", None)
        if not (named := named or get_config().get("configurable", {}).get("scope")):
            raise ConfigError(
                'whose memory? Give DormioMiddleware a scope, or invoke with context={"scope": "user:ana"}'
            )
        return Scope(named)


async def _sent(
    request: Request, call: Call, tools: Sequence[Any], send: Callable[[Request], Awaitable[Response]]
) -> Response:
    """Memory is in this request only, so no checkpoint gets a copy, and Claude's earlier thinking may be stale."""
    messages, system = list(request.messages), request.system_message
    if call.standing:
        system = system or SystemMessage("")
        system = system.model_copy(update={"content": ending_with(system.content, call.standing)})
    for at in [index for index, message in enumerate(messages) if call.recalled and _is_users(message)][-1:]:
        messages[at] = messages[at].model_copy(update={"content": starting_with(messages[at].content, call.recalled)})
    prefix = Prefix(
        request.model, [*messages, *convert_to_messages(call.corrections)], [system and system.content, tools]
    )
    response = await send(request.override(messages=prefix.messages, system_message=system))
    for answer in response.result[:1]:
        prefix.stamp(answer)
    return response


def _said(response: Response) -> list[Message]:
    return read(response.result[:1])


def _marked(response: Response, findings: Findings) -> Response:
    reply, *rest = response.result
    if findings.action == "refused" and isinstance(reply, AIMessage):
        reply = with_text(reply, findings.refusal)
    marks = {"response_metadata": reply.response_metadata | {FINDINGS: list(map(asdict, findings))}}
    return ModelResponse([reply.model_copy(update=marks), *rest], response.structured_response)


def _unflagged(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    return [with_text(m, "") if isinstance(m, AIMessage) and FINDINGS in m.response_metadata else m for m in messages]


def _is_users(message: BaseMessage) -> bool:
    """LangChain's own middleware also writes human messages, such as summaries, and marks them."""
    return isinstance(message, HumanMessage) and "lc_source" not in message.additional_kwargs
