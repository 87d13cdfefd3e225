"""Prices and spans, which depend on whose model it is."""

import json
from contextlib import nullcontext

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from tests.plugins.providers.agents import MODELS, agent_for
from tests.plugins.providers.fake_server import Answer

from dormio import DormioError, tool

ANA = "user:ana"


@pytest.mark.parametrize(
    ("model", "refusal"),
    [
        ("ollama:gpt-oss:20b", None),
        ("ollama:deepseek-r1", None),
        ("ollama:gpt-oss:120b-cloud", "price"),
        ("openai:mistral-small", "price"),
        ("openai:gpt-5", "daily_cost"),
    ],
)
async def test_a_model_on_ones_own_machine_is_not_priced_as_the_cloud_model_of_that_name(server, model, refusal):
    config = {"enable": ["budgets"], "plugins": {"budgets": {"daily_cost": 1e-9}}}
    async with agent_for(model, server.url, config=config) as agent:
        with pytest.raises(DormioError, match=refusal) if refusal else nullcontext():
            assert (await agent.run("Hi", scope=ANA)).text == "Hello there."


@pytest.mark.parametrize("provider", MODELS)
async def test_a_span_names_the_provider_and_holds_the_tool_calls(server, provider):
    tracing, exporter = TracerProvider(), InMemorySpanExporter()
    tracing.add_span_processor(SimpleSpanProcessor(exporter))
    config = {"enable": ["otel"], "plugins": {"otel": {"tracer_provider": tracing, "content": True}}}
    server.play(Answer(tool="stock", arguments={"item": "jam"}), Answer("Three."))
    async with agent_for(provider, server.url, [tool(lambda item: "3", name="stock")], config=config) as agent:
        await agent.run("Any jam?", scope=ANA)
    first, second = (span.attributes for span in exporter.get_finished_spans() if span.name.startswith("chat"))
    [call] = json.loads(first["gen_ai.output.messages"])[0]["parts"]
    assert first["gen_ai.provider.name"] == provider.replace("gemini", "gcp.gemini")
    assert (call["type"], call["name"], call["arguments"]) == ("tool_call", "stock", {"item": "jam"})
    assert json.loads(second["gen_ai.input.messages"])[-1]["parts"] == [
        {"type": "tool_call_response", "id": call["id"], "response": "3"}
    ]
    assert second["gen_ai.response.finish_reasons"]
