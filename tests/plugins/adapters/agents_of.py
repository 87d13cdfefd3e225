"""The same small agent, with one tool and its own history, written with each library as its users would."""

import asyncio
import json
import ssl
from dataclasses import dataclass, field

import anthropic
import httpx2
import openai

from dormio_adapters import with_memory

TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
SYSTEM = "You work at a shop."
CLAUDE = "claude-sonnet-5-6"
TOOL = {"name": "refund", "description": "Refund an order."}
SCHEMA = {"type": "object", "properties": {"order": {"type": "string"}}}


def refund(order: str) -> str:
    """Refund an order."""
    return "Error: no such order" if order == "bad" else "Refunded."


def client(kind, url):
    """Loading the system's certificates for each client would take most of a test's time."""
    http = (httpx2.AsyncClient if "Async" in kind.__name__ else httpx2.Client)(verify=TLS, trust_env=False, timeout=200)
    return kind(base_url=url, api_key="k", max_retries=0, http_client=http)


@dataclass
class Shop:
    """`ask` gives the reply's text. The wrapper is made anew for every call, as in a web handler."""

    url: str
    memory: object
    options: dict
    streams: bool
    blocks: bool
    history: list = field(default_factory=list)
    events: list = field(default_factory=list)

    def remembering(self, target):
        return with_memory(target, self.memory, **self.options)

    def openai(self, kind=None):
        return client(kind or (openai.OpenAI if self.blocks else openai.AsyncOpenAI), f"{self.url}/v1")

    async def send(self, resource, final, **request):
        def blocking():
            if not self.streams:
                return resource.create(**request)
            with resource.stream(**request) as stream:
                self.events += stream
                return getattr(stream, final)()

        if self.blocks:
            return await asyncio.to_thread(blocking)
        if not self.streams:
            return await resource.create(**request)
        async with resource.stream(**request) as stream:
            self.events += [event async for event in stream]
            return await getattr(stream, final)()


class Chat(Shop):
    async def ask(self, text):
        self.history = [*(self.history or [{"role": "system", "content": SYSTEM}]), {"role": "user", "content": text}]
        tools = [{"type": "function", "function": TOOL | {"parameters": SCHEMA, "strict": True}}]
        while True:
            completions = self.remembering(self.openai()).chat.completions
            done = await self.send(completions, "get_final_completion", model="m", messages=self.history, tools=tools)
            self.history.append(reply := done.choices[0].message)
            if not reply.tool_calls:
                return reply.content
            for call in reply.tool_calls:
                result = refund(**json.loads(call.function.arguments))
                self.history.append({"role": "tool", "tool_call_id": call.id, "content": result})


class Responses(Shop):
    chains = False
    previous = None

    async def ask(self, text):
        self.history.append({"role": "user", "content": [{"type": "input_text", "text": text}]})
        request = {"model": "m", "instructions": SYSTEM, "tools": [{"type": "function", **TOOL, "parameters": SCHEMA}]}
        while True:
            responses = self.remembering(self.openai()).responses
            chained = {"previous_response_id": self.previous} if self.previous else {}
            reply = await self.send(responses, "get_final_response", input=self.history, **request, **chained)
            self.history, self.previous = ([], reply.id) if self.chains else (self.history + reply.output, None)
            if not (calls := [item for item in reply.output if item.type == "function_call"]):
                return reply.output_text
            for call in calls:
                result = refund(**json.loads(call.arguments))
                self.history.append({"type": "function_call_output", "call_id": call.call_id, "output": result})


class ChainedResponses(Responses):
    chains = True


class Claude(Shop):
    async def ask(self, text):
        self.history.append({"role": "user", "content": text})
        kind = anthropic.Anthropic if self.blocks else anthropic.AsyncAnthropic
        request = {"model": CLAUDE, "max_tokens": 99, "system": SYSTEM, "tools": [TOOL | {"input_schema": SCHEMA}]}
        while True:
            messages = self.remembering(client(kind, self.url)).messages
            reply = await self.send(messages, "get_final_message", messages=self.history, **request)
            self.history.append({"role": "assistant", "content": reply.content})
            if not (calls := [block for block in reply.content if block.type == "tool_use"]):
                return reply.content[-1].text
            results = [{"type": "tool_result", "tool_use_id": c.id, "content": refund(**c.input)} for c in calls]
            self.history.append({"role": "user", "content": results})


class AgentsSdk(Shop):
    async def ask(self, text):
        import agents

        agents.set_tracing_disabled(True)
        model = agents.OpenAIResponsesModel("m", self.openai(openai.AsyncOpenAI))
        agent = agents.Agent("clerk", instructions=SYSTEM, model=model, tools=[agents.function_tool(refund)])
        runner, said = self.remembering(agents.Runner), [*self.history, {"role": "user", "content": text}]
        if self.streams:
            result = runner.run_streamed(agent, said)
            async for _ in result.stream_events():
                pass
        else:
            result = await (asyncio.to_thread(runner.run_sync, agent, said) if self.blocks else runner.run(agent, said))
        self.history = result.to_input_list()
        return result.final_output


class PydanticAi(Shop):
    def model(self):
        from pydantic_ai.models.openai import OpenAIChatModel
        from pydantic_ai.providers.openai import OpenAIProvider

        return OpenAIChatModel("m", provider=OpenAIProvider(openai_client=self.openai(openai.AsyncOpenAI)))

    async def ask(self, text):
        from pydantic_ai import Agent

        agent = self.remembering(Agent(self.model(), instructions=SYSTEM, tools=[refund]))
        if self.streams:
            async with agent.run_stream(text, message_history=self.history) as result:
                output = await result.get_output()
        elif self.blocks:
            output = (result := await asyncio.to_thread(agent.run_sync, text, message_history=self.history)).output
        else:
            output = (result := await agent.run(text, message_history=self.history)).output
        self.history = result.all_messages()
        return output


class PydanticAiOnClaude(PydanticAi):
    def model(self):
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        return AnthropicModel(
            CLAUDE, provider=AnthropicProvider(anthropic_client=client(anthropic.AsyncAnthropic, self.url))
        )
