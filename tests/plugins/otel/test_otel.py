import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from dormio import Agent
from dormio.testing import ScriptedModel, WordEmbedder, calls, plugin


def refund(note: str):
    """Refund."""
    raise ValueError(note)


class Broken:
    name = "broken"

    async def run(self, sleep):
        raise ValueError("quokka")


async def spans_of_a_turn_and_a_sleep(content):
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    table = {"tracer_provider": provider, "content": content}
    config = {"enable": ["otel"], "interrupt_before_tools": ["refund"], "plugins": {"otel": table}}
    model = ScriptedModel(calls(("refund", {"note": "quokka"})), "No quokka refund.")
    plugins = [plugin(phases=[Broken()])]
    async with Agent(model, tools=[refund], plugins=plugins, embedder=WordEmbedder(), config=config) as agent:
        reply = await agent.run("Refund the quokka", scope="user:ana")
        await agent.resume(reply.pauses[0].token, "approve", scope="user:ana")
        await agent.memory.sleep("user:ana")
    return exporter.get_finished_spans()


async def test_the_run_its_steps_calls_pauses_and_phases_are_nested_spans():
    spans = await spans_of_a_turn_and_a_sleep(False)
    names = {span.context.span_id: span.name for span in spans}
    parents = {span.name: span.parent and names[span.parent.span_id] for span in spans}
    assert parents["chat scripted"] == "step model"
    assert parents["execute_tool refund"] == "step tools"
    assert parents["step hydrate"] == parents["pause refund"] == "invoke_agent dormio"
    named = {span.name: span for span in spans}
    assert named["chat scripted"].attributes["gen_ai.usage.input_tokens"] > 0
    assert [span.name for span in spans if not span.status.is_ok] == ["execute_tool refund", "phase broken"]


@pytest.mark.parametrize("content", [False, True])
async def test_spans_hold_content_only_when_asked(content):
    assert any("quokka" in span.to_json() for span in await spans_of_a_turn_and_a_sleep(content)) == content
