import json
import socket
import sys
from pathlib import Path

import pytest
from tests.plugins.providers.agents import MODELS, agent_for
from tests.plugins.providers.fake_server import Answer

from dormio import Agent, ConfigError, ModelError, events

ANA = "user:ana"
KEYS = {
    "anthropic": ("ANTHROPIC_API_KEY", "authorization"),
    "openai": ("OPENAI_API_KEY", "authorization"),
    "deepseek": ("DEEPSEEK_API_KEY", "authorization"),
    "gemini": ("GEMINI_API_KEY", "x-goog-api-key"),
}
every_provider = pytest.mark.parametrize("provider", [*KEYS, "ollama"])


def weather() -> str:
    """Today's weather."""
    return "Sleet"


@every_provider
async def test_a_turn_streams_and_is_counted_and_its_request_holds_the_memory(provider, server):
    async with agent_for(provider, server.url) as agent:
        await agent.memory.remember(ANA, "Keeps bees on the roof")
        stream = [event async for event in agent.stream("Where do I keep bees?", scope=ANA)]
    assert [event.text for event in stream if isinstance(event, events.Text)] == ["Hello", " there."]
    assert (stream[-1].reply.input_tokens, stream[-1].reply.output_tokens) == (11, 3)
    [body] = server.bodies
    assert "Keeps bees on the roof" in json.dumps(body)
    assert MODELS[provider] in body.get("model", server.paths[0])


@every_provider
async def test_a_tool_is_offered_and_its_result_is_sent_back(provider, server):
    server.answers = [Answer(tool="weather"), Answer("Take a coat.")]
    async with agent_for(provider, server.url, [weather]) as agent:
        assert (await agent.run("How is the weather?", scope=ANA)).text == "Take a coat."
        await agent.run("Thanks", scope=ANA)
    assert "weather" in json.dumps(server.bodies[0]["tools"])
    assert ["Sleet" in json.dumps(body) for body in server.bodies] == [False, True, True]


@pytest.mark.parametrize("provider", KEYS)
async def test_the_key_is_read_from_dotenv(provider, server):
    variable, header = KEYS[provider]
    Path(".env").write_text(f"{variable}=from-the-file\n")
    async with agent_for(provider, server.url) as agent:
        await agent.run("Hi", scope=ANA)
    assert server.headers[0][header].endswith("from-the-file")


async def test_a_compatible_server_named_by_a_variable_needs_no_key_and_is_asked_for_usage(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url + "/v1")
    async with Agent("openai:org/local:7b", embedder="off") as agent:
        await agent.run("Hi", scope=ANA)
    assert server.paths == ["/v1/chat/completions"]
    assert server.bodies[0]["model"] == "org/local:7b"
    assert server.bodies[0]["stream_options"] == {"include_usage": True}


async def test_anthropic_gets_breakpoints_on_what_will_not_change(server):
    async with agent_for("anthropic", server.url) as agent:
        await agent.run("First", scope=ANA)
        await agent.run("Second", scope=ANA)
    first, second = server.bodies
    assert first["system"] == second["system"]
    assert second["system"][-1]["cache_control"] == {"type": "ephemeral"}
    assert ["cache_control" in json.dumps(message) for message in second["messages"]] == [False, True, False]


async def test_anthropic_gets_its_signed_thinking_back_and_at_most_four_breakpoints(server):
    block = '<MEMORY_EXTRACT>{"ops": []}</MEMORY_EXTRACT>'
    server.answers = [Answer("Hi."), Answer(f"Checking. {block}", "weather", "I should look."), Answer("Sleet.")]
    async with agent_for("anthropic", server.url, [weather]) as agent:
        await agent.run("Hi", scope=ANA)
        await agent.run("How is the weather?", scope=ANA)
    call, result = server.bodies[2]["messages"][-2:]
    assert [part["type"] for part in call["content"]] == ["thinking", "text", "tool_use"]
    assert call["content"][1]["text"] == "Checking."
    assert "cache_control" in result["content"][0]
    assert json.dumps(server.bodies[2]).count("cache_control") == 3


@pytest.mark.parametrize("provider", ["anthropic", "deepseek", "gemini"])
async def test_a_providers_reasoning_is_an_event_and_is_not_stored(provider, server):
    server.answers = [Answer("Four.", reasoning="Two and two.")]
    async with agent_for(provider, server.url) as agent:
        stream = [event async for event in agent.stream("2+2?", scope=ANA)]
        assert [record.text for record in await agent.memory.find(ANA)] == ["2+2?", "Four."]
    assert [event.text for event in stream if isinstance(event, events.Reasoning)] == ["Two and two."]


@every_provider
@pytest.mark.parametrize(("status", "advice"), [(401, "key was not"), (404, "model's name"), (429, "rate limit")])
async def test_a_failure_says_what_to_do_and_loses_nothing(provider, server, status, advice):
    server.answers = [Answer(status=status)]
    async with agent_for(provider, server.url) as agent:
        with pytest.raises(ModelError, match=advice) as failure:
            await agent.run("My parcel is late", scope=ANA)
        server.answers = [Answer("Sorry.")]
        await agent.run("Hello?", scope=ANA)
    assert "sk-private" not in str(failure.value)
    assert "\n" not in str(failure.value)
    assert "My parcel is late" in json.dumps(server.bodies[-1])


@every_provider
async def test_a_server_that_is_down_is_named_as_the_cause(provider):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        async with agent_for(provider, f"http://127.0.0.1:{deaf.getsockname()[1]}") as agent:
            with pytest.raises(ModelError, match="cannot be reached"):
                await agent.run("Hi", scope=ANA)


@pytest.mark.parametrize("provider", KEYS)
async def test_a_missing_key_names_its_variable(provider):
    with pytest.raises(ConfigError, match=f"set {KEYS[provider][0]}"):
        await Agent(f"{provider}:m").__aenter__()


async def test_a_missing_package_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "langchain_ollama", None)
    with pytest.raises(ConfigError, match=r"pip install 'dormio\[ollama\]'"):
        await Agent("ollama:m").__aenter__()


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("openai", {}, "needs a name"),
        ("opnai:m", {}, "enabled: anthropic, openai"),
        ("openai:m", {"base_ur": "x"}, 'did you mean "base_url"'),
        ("openai:m", {"api_key": "sk-private", "max_retries": "many"}, "refuses max_retries$"),
    ],
)
async def test_a_wrong_model_setting_is_explained(model, options, message):
    with pytest.raises(ConfigError, match=message):
        await Agent(model, config={"model_options": options}).__aenter__()
