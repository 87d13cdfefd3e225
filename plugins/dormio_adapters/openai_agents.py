"""`with_memory` round the OpenAI Agents SDK's `Runner`, so that it holds for every agent and model of a run."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from agents import Agent, FunctionTool, ModelResponse, RunConfig, RunContextWrapper, RunHooks, Runner
from agents.run import CallModelData, ModelInputData

from dormio import ConfigError, Scope
from dormio_adapters.adapter import Adapter, Call
from dormio_adapters.apis import replace_output_text
from dormio_adapters.content import ahead_of_user, ending_with
from dormio_adapters.history import read


def wrap(runner: Any, adapter: Adapter, scope: Scope, conversation: str | None) -> Any:
    runner = getattr(runner, "without_memory", runner)  # never two scopes in one prompt
    kind = runner if isinstance(runner, type) else type(runner)
    if not issubclass(kind, Runner):
        raise ConfigError("with the OpenAI Agents SDK, wrap the runner: with_memory(Runner, memory, scope=scope)")

    def remembering(start: Callable[..., Any], *, streams: bool = False) -> Any:
        def run(*arguments: Any, **options: Any) -> Any:
            return start(*arguments, **options | _Run(adapter, scope, conversation, options, streams).options)

        return staticmethod(run)

    methods = {
        "run": remembering(runner.run),
        "run_sync": remembering(runner.run_sync),
        "run_streamed": remembering(runner.run_streamed, streams=True),
    }
    return type("Runner", (kind,), methods | {"without_memory": runner})


class _Run(RunHooks[Any]):
    """Briefs each model call of one run, and takes its reply. The caller's own filter and hooks run too."""

    def __init__(
        self, adapter: Adapter, scope: Scope, conversation: str | None, options: dict[str, Any], streams: bool
    ) -> None:
        self._adapter, self._scope, self._streams = adapter, scope, streams
        self._kept_as: str | None = options.get("conversation_id")
        self._conversation = conversation or getattr(options.get("session"), "session_id", None) or self._kept_as
        self._follows: str | None = self._kept_as or options.get("previous_response_id")
        self._chains = bool(self._follows or options.get("auto_previous_response_id"))
        config = options.get("run_config") or RunConfig()
        config = RunConfig(**config) if isinstance(config, dict) else config
        self._filter, self._hooks = config.call_model_input_filter, options.get("hooks") or RunHooks()
        for name in dir(RunHooks):
            if name.startswith("on_") and name != "on_llm_end":
                setattr(self, name, getattr(self._hooks, name))
        self.options = {"run_config": replace(config, call_model_input_filter=self._inform), "hooks": self}
        self._call: Call

    async def _inform(self, data: CallModelData[Any]) -> ModelInputData:
        given = self._filter(data) if self._filter else data.model_data
        given = await given if inspect.isawaitable(given) else given
        messages = [{"role": "system", "content": given.instructions or ""}, *given.input]
        tools = [
            {"name": t.name, "description": t.description} for t in data.agent.tools if isinstance(t, FunctionTool)
        ]
        self._call = call = self._adapter.call(self._scope, self._conversation, messages, tools, follows=self._follows)
        await call.brief()
        items = ahead_of_user(given.input, call.recalled, "input_text")
        return ModelInputData(items, ending_with(given.instructions, call.standing))

    async def on_llm_end(self, context: RunContextWrapper[Any], agent: Agent[Any], response: ModelResponse) -> None:
        reply, may_withhold = read(response.output), not self._streams and agent.output_type in (None, str)
        findings = await self._call.check(reply, "refuse" if may_withhold else "observe")
        known_as = self._kept_as or response.response_id
        await self._call.learn(reply, findings, known_as)
        self._follows = known_as if self._chains else None
        if findings.action == "refused":
            replace_output_text(response.output, findings.refusal)
        await self._hooks.on_llm_end(context, agent, response)
