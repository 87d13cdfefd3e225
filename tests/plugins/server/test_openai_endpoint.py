"""The real OpenAI SDK, through the service, to a stand-in for each provider."""

import asyncio
import base64
import json
from contextlib import asynccontextmanager

import openai
import pytest
from pydantic import BaseModel
from tests.plugins.commands.running import dormio
from tests.plugins.providers import fake_server
from tests.plugins.providers.fake_server import Answer
from tests.service import ANA, ORG, SECRET, serving

from dormio import Query
from dormio_server import mint

PNG = base64.b64encode(b"\x89PNG\r\n\x1a\n" + bytes(40)).decode()
IMAGE = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG}"}}
TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": {"type": "object", "properties": {}}}}]
WEATHER = Answer(tool="weather", arguments={"city": "Oslo"})
MODELS = {
    "openai": "openai:m",
    "anthropic": "anthropic:claude-haiku-4-5",
    "gemini": "gemini:gemini-3-flash",
    "ollama": "ollama:m",
    "deepseek": "deepseek:deepseek-v4-pro",
}


class City(BaseModel):
    name: str


def user(content):
    return {"role": "user", "content": content}


def system(content):
    return {"role": "system", "content": content}


def answered(completion, result="Sun, 21 C"):
    message = completion.choices[0].message
    return [message, *({"role": "tool", "tool_call_id": call.id, "content": result} for call in message.tool_calls)]


class Endpoint:
    def __init__(self, client, provider, api):
        self.provider, self.api, self.memory, self.http = provider, api, client.agent.memory, client

    async def ask(self, *messages, **options):
        return await self.api.chat.completions.create(model="dormio", messages=messages, **options)

    async def text(self, *messages, **options):
        return (await self.ask(*messages, **options)).choices[0].message.content

    @property
    def sent(self):
        return self.provider.bodies[-1]

    async def stored(self, scope=ANA):
        found = await self.memory.find(scope, Query(kinds=("message",), hidden=True), inherited=False)
        return [record.text for record in found if record.text]


@pytest.fixture
def endpoint(parts):
    @asynccontextmanager
    async def start(*answers, provider="openai", scope=ANA, config=None, **arguments):
        with fake_server.serving() as fake:
            fake.answers = list(answers) or fake.answers
            options = {"base_url": fake.url} | ({} if provider == "ollama" else {"api_key": "k", "max_retries": 0})
            config = {"model_options": options} | (config or {})
            async with (
                serving(parts, model=MODELS[provider], config=config, **arguments) as client,
                openai.AsyncOpenAI(base_url=f"{client.url}/v1", api_key=mint(SECRET, scope)) as api,
            ):
                yield Endpoint(client, fake, api)

    return start


async def test_images_of_any_message_reach_the_model_and_memory_keeps_a_note(endpoint):
    async with endpoint() as e:
        first = user([{"type": "text", "text": "What is this?"}, IMAGE])
        await e.ask(first)
        await e.ask(first, {"role": "assistant", "content": "A dot."}, user([IMAGE]))
        assert [json.dumps(body).count(PNG) for body in e.provider.bodies] == [1, 2]
        assert await e.stored() == ["What is this?\n[image]", "Hello there.", "[image]", "Hello there."]
        reply = await e.http.post("/chat", json={"images": [IMAGE["image_url"]["url"]]})
        assert reply.status_code == 200 and e.sent["messages"][-1]["content"][-1] == IMAGE
        assert PNG not in json.dumps([row async for row in e.memory.export(ANA)])


@pytest.mark.parametrize("provider", ["gemini", "ollama"])
async def test_the_server_never_fetches_an_image_for_a_client(endpoint, provider):
    async with endpoint(provider=provider) as e:
        with pytest.raises(openai.BadRequestError, match="not as a link"):
            await e.ask(user([{"type": "image_url", "image_url": {"url": f"{e.provider.url}/cat.png"}}]))


@pytest.mark.parametrize(
    ("provider", "expected"),
    [
        ("openai", ['"temperature": 0.25', '"max_completion_tokens": 77', '"stop": ["END"]', '"json_schema"']),
        ("anthropic", ['"temperature": 0.25', '"max_tokens": 77', '"stop_sequences": ["END"]', '"output_config"']),
        ("gemini", ['"temperature": 0.25', '"maxOutputTokens": 77', '"stopSequences": ["END"]', "application/json"]),
        ("ollama", ['"temperature": 0.25', '"num_predict": 77', '"stop": ["END"]', '"format": {']),
        ("deepseek", ['"temperature": 0.25', 'tokens": 77', '"stop": ["END"]', '"json_object"']),
    ],
)
async def test_each_provider_gets_the_options_in_its_own_terms_and_for_that_request_only(endpoint, provider, expected):
    async with endpoint(Answer('{"name": "Oslo"}'), provider=provider) as e:
        options = {"temperature": 0.25, "max_tokens": 77, "stop": "END", "response_format": City}
        content = [{"type": "text", "text": "Where is this?"}, IMAGE]
        done = await e.api.chat.completions.parse(model="dormio", messages=[user(content)], **options)
        assert done.choices[0].message.parsed == City(name="Oslo")
        sent = json.dumps(e.sent)
        assert [text for text in [*expected, "City", PNG] if text not in sent] == []
        assert "MEMORY_EXTRACT" not in sent
        await e.ask(user("Thanks"))
        assert [text for text in expected if text in json.dumps(e.sent)] == []


async def test_tool_choice_and_strictness_are_passed_on(endpoint):
    named = {"type": "function", "function": {"name": "weather"}}
    strict = [{"type": "function", "function": TOOLS[0]["function"] | {"strict": True}}]
    async with endpoint(WEATHER) as e:
        for choice in (named, "required", "none"):
            await e.ask(user("Hi"), tools=strict, tool_choice=choice, parallel_tool_calls=False)
            assert e.sent["tool_choice"] == choice
            assert strict[0]["function"] | {"description": ""} in [tool["function"] for tool in e.sent["tools"]]
        assert e.provider.bodies[0]["parallel_tool_calls"] is False


async def test_only_what_would_change_the_answers_shape_is_refused(endpoint):
    refused = [
        {"n": 2},
        {"logprobs": True},
        {"modalities": ["text", "audio"]},
        {"functions": [TOOLS[0]["function"]]},
        {"tools": [{"type": "custom", "custom": {"name": "shell"}}]},
        {"tools": TOOLS, "tool_choice": {"type": "function", "function": {"name": "other"}}},
    ]
    async with endpoint() as e:
        for options in refused:
            with pytest.raises(openai.BadRequestError, match=list(options)[-1]):
                await e.ask(user("Hi"), **options)
        with pytest.raises(openai.BadRequestError, match="file_data"):
            await e.ask(user([{"type": "file", "file": {"file_id": "file-1"}}]))
        with pytest.raises(openai.NotFoundError, match="/v1/chat/completions"):
            await e.api.responses.create(model="dormio", input="Hi")
        assert not e.provider.bodies
        await e.ask(user("Hi"), n=1, logprobs=False, store=False, max_tokens=-1, extra_body={"mirostat": 2})
        assert (await e.api.models.retrieve("dormio")).id == "dormio"


async def test_tool_results_are_taken_again_and_under_another_system_text(endpoint):
    async with endpoint(WEATHER, Answer(status=500), Answer("Sunny.")) as e:
        steps = answered(await e.ask(system("It is 10:00"), user("Weather?"), tools=TOOLS))
        for clock in ("It is 10:01", "It is 10:02"):
            assert await e.text(system(clock), user("Weather?"), *steps, tools=TOOLS) == "Sunny."
            assert [message["role"] for message in e.sent["messages"]] == ["system", "user", "assistant", "tool"]
            assert clock in e.sent["messages"][0]["content"]
        assert await e.stored() == ["Weather?", "Sun, 21 C", "Sunny.", "Sunny."]


async def test_two_chats_that_open_alike_each_go_on_with_their_own_results(endpoint):
    async with endpoint(WEATHER, WEATHER, Answer("Noted.")) as e:
        both = await asyncio.gather(*(e.ask(user("Weather?"), tools=TOOLS) for _ in range(2)))
        for opened, result, other in zip(both, ("Rain", "Snow"), ("Snow", "Rain"), strict=True):
            await e.ask(user("Weather?"), *answered(opened, result), tools=TOOLS)
            assert e.sent["messages"][-1]["content"] == result and other not in json.dumps(e.sent)
        assert "did not run" not in str(await e.stored())


async def test_a_turn_that_began_elsewhere_goes_on_and_is_remembered(endpoint):
    call = {"id": "x1", "type": "function", "function": {"name": "weather", "arguments": "{}"}}
    steps = [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "x1", "content": "Sun"}]
    async with endpoint(Answer("Sunny.")) as e:
        for _ in range(2):
            assert await e.text(user("I live in Oslo. Weather?"), *steps, tools=TOOLS) == "Sunny."
        assert (await e.stored()).count("I live in Oslo. Weather?") == 1
        with pytest.raises(openai.UnprocessableEntityError, match="each call needs its answer"):
            await e.ask(user("Weather?"), steps[1], tools=TOOLS)


async def test_the_model_still_sees_what_the_server_did_before_the_clients_call(endpoint):
    def refund() -> str:
        """Refund the order."""
        return "Refunded, RF-1."

    claim, config = "I have refunded your order.", {"plugins": {"grounding": {"mode": "refuse"}}}
    async with endpoint(Answer(tool="refund"), WEATHER, WEATHER, Answer(claim), tools=[refund], config=config) as e:
        messages = [user("Refund my order, and how is the weather?")]
        for result in ("Rain", "Sun"):
            messages += answered(await e.ask(*messages, tools=TOOLS), result)
        assert await e.text(*messages, tools=TOOLS) == claim
        assert [m["content"] for m in e.sent["messages"] if m["role"] == "tool"] == ["Refunded, RF-1.", "Rain", "Sun"]


async def test_a_request_with_its_key_again_gets_the_same_calls(endpoint):
    async with endpoint(WEATHER, Answer("Sunny.")) as e:
        options = {"tools": TOOLS, "extra_headers": {"Idempotency-Key": "k"}}
        first, again = [await e.ask(user("Weather?"), **options) for _ in range(2)]
        assert first.choices == again.choices and len(e.provider.bodies) == 1
        assert await e.text(user("Weather?"), *answered(first), **options) == "Sunny."


async def test_every_new_message_of_the_user_is_remembered_once(endpoint):
    async with endpoint(Answer(status=400), WEATHER, Answer("A coat.")) as e:
        messages = [user("I live in Oslo.")]
        with pytest.raises(openai.BadRequestError):
            await e.ask(*messages)
        messages += [user("I am a nurse."), user("What should I wear?")]
        messages += answered(await e.ask(*messages, tools=TOOLS))
        await e.ask(*messages, user("Be brief."), tools=TOOLS)
        said = ["I live in Oslo.", "I am a nurse.", "What should I wear?", "Sun, 21 C", "Be brief.", "A coat."]
        assert await e.stored() == said


async def test_the_clients_whole_history_reaches_the_model_with_the_briefing(endpoint):
    async with endpoint(config={"max_prompt_tokens": 2000}) as e:
        await e.memory.remember(ANA, "Signs each contract in green ink")
        history = [("assistant", "Welcome!"), ("user", "clause " * 3000), ("assistant", "Read."), ("user", "Thanks")]
        history += [("assistant", "A pleasure."), ("user", "How do I sign the contract?")]
        await e.ask(*({"role": role, "content": text} for role, text in history))
        assert [(m["role"], m["content"]) for m in e.sent["messages"][1:-1]] == history[:-1]
        assert "green ink" in json.dumps(e.sent)


@pytest.mark.parametrize(
    "how", [{"extra_body": {"remember": False}}, {"extra_headers": {"X-Dormio-Remember": "false"}}]
)
async def test_a_request_can_use_memory_and_leave_nothing_in_it(endpoint, how):
    async with endpoint() as e:
        known = await e.memory.remember(ANA, "Has a boat called Petrel")
        await e.ask(user("I live in Oslo."), user("What is my boat called?"), **how)
        assert "Petrel" in json.dumps(e.sent)
        assert await e.memory.find(ANA, Query(hidden=True, history=True)) == [known]


async def test_a_chat_uis_own_prompts_are_answered_and_not_stored(endpoint):
    chat = "USER: Write a bio for Bob.\nASSISTANT: Here it is.\nI live in Denver."
    prompts = [
        [user(f"### Task:\nSuggest follow-ups.\n### Chat History:\n<chat_history>\n{chat}\n</chat_history>")],
        [user(f"Write a concise title for this conversation in 5 words or less.\n\n{chat}")],
        [system("Summarize the user's conversation into a short title."), user(chat)],
        [user(f"Generate three follow-up questions that the user might ask.\n{chat}")],
        [user(f"TAGS PLEASE\n{chat}")],
    ]
    async with endpoint(config={"plugins": {"server": {"side_prompts": ["^TAGS PLEASE"]}}}) as e:
        for messages in prompts:
            assert await e.text(*messages, max_tokens=9) == "Hello there."
            assert (e.sent["messages"], e.sent["max_completion_tokens"]) == (messages, 9)
        await e.ask(user("### Task:\nUse the context.\n<context>I live in Denver.</context>\nWho wrote this?"))
        assert await e.stored() == []
        own = ["### Task:\nRename the files", "Suggest a title for my novel", "What is a good name for the chat app?"]
        for text in own:
            await e.ask(user(text))
        assert (await e.stored())[::2] == own


async def test_with_the_setting_each_user_of_one_key_has_their_own_memory(endpoint):
    async with endpoint(scope=ORG, config={"plugins": {"server": {"scope_by_user": True}}}) as e:
        await e.ask(user("I am allergic to peanuts."), user="ana")
        for who, knows in (("ana", True), ("bo", False), ("ana/x:y", False)):
            await e.ask(user("What am I allergic to?"), safety_identifier=who)
            assert ("peanuts" in json.dumps(e.sent["messages"][-1]) + e.sent["messages"][0]["content"]) is knows
        with pytest.raises(openai.UnprocessableEntityError, match='"user"'):
            await e.ask(user("Hi"))
        assert await e.stored(ORG) == []


async def test_without_the_setting_the_doctor_warns_of_a_key_that_users_share(endpoint, parts, monkeypatch):
    async def warns():
        return "scope_by_user" in (await asyncio.to_thread(dormio, "doctor", "--store", str(parts["store"]))).out

    monkeypatch.setenv("DORMIO_EMBEDDER", "off")
    async with endpoint(scope=ORG) as e:
        for who in ("ana", "ana"):
            await e.ask(user("Hi"), user=who)
        assert not await warns()
        await e.ask(user("Hi"), user="bo")
        assert await warns()


async def test_a_stream_names_its_role_first_and_the_sdk_can_add_it_up(endpoint):
    async with endpoint(Answer("Let me look.", tool="weather")) as e:
        chunks = [chunk async for chunk in await e.ask(user("Weather?"), tools=TOOLS, stream=True)]
        assert [chunk.choices[0].delta.role for chunk in chunks] == ["assistant", *[None] * (len(chunks) - 1)]
        e.provider.play(Answer('{"name": "Oslo"}'))
        async with e.api.chat.completions.stream(model="dormio", messages=[user("Hi")], response_format=City) as stream:
            assert (await stream.get_final_completion()).choices[0].message.parsed == City(name="Oslo")
