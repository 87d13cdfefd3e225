import json
from pathlib import Path

import pytest
from tests.plugins.commands.running import dormio
from tests.plugins.providers.fake_server import Answer, serving

from dormio import ConfigError, ConflictError, Memory, ModelError, Query, vocabulary
from dormio.testing import ScriptedModel, calls
from dormio_backfill import Backfill
from dormio_budgets import BudgetError
from dormio_deep_sleep import Runs

ANA = "user:ana"
IN_SLEEP = {"plugins": {"backfill": {"in_sleep": True}}}
MEANS = {
    "Tabby the cat has moved in.": {"text": "Has a cat, Tabby", "key": "pet", "value": "Tabby"},
    "Tabby died on Sunday.": {"kind": "ended", "key": "pet"},
    "Metric units from now on.": {"text": "Use metric units", "key": "units", "always": True},
    "Commuting by ferry these days.": {"text": "Commutes by ferry", "key": "commute", "value": "ferry"},
    "The tram is my commute now.": {"text": "Commutes by tram", "key": "commute", "value": "tram"},
    "Oslo is home.": {"text": "Lives in Oslo", "key": "home_city", "value": "Oslo"},
    "I live in Oslo.": {"text": "Lives in Oslo", "key": "town", "value": "Oslo"},
    "yes! started today": {"text": "Works at Globex", "key": "job", "value": "Globex"},
    "What does the page say?": {"text": "Lives in Paris", "key": "home_city", "value": "Paris", "always": True},
}
FILLER = [f"What is {n} squared?" for n in range(30)]


def reads(request):
    """A model that understands the lines in MEANS."""
    given = json.loads(request[-1].text)["messages"]
    found = [MEANS[each["text"]] | {"message": each["message"]} for each in given if each["text"] in MEANS]
    return calls(("Memories", {"memories": found}))


def said(*texts):
    days = (f"2024-{1 + n // 28:02}-{1 + n % 28:02}T09:00:00Z" for n in range(len(texts)))
    return [{"role": "user", "content": text, "timestamp": at} for text, at in zip(texts, days, strict=True)]


async def facts(memory):
    return sorted(fact.text for fact in await memory.find(ANA, Query(kinds=("fact",))))


@pytest.fixture
def model():
    return ScriptedModel(reads)


@pytest.fixture
async def memory(parts, model):
    async with Memory.open(model=model, **parts) as memory:
        yield memory


async def test_the_model_reads_only_when_asked_and_each_message_once(memory, model):
    messages = said("Metric units from now on.")
    await memory.add_messages(ANA, messages)
    await memory.add_messages(ANA, messages, with_model=True, dry_run=True)
    await memory.sleep(ANA)
    assert model.requests == []
    [fact] = (await memory.add_messages(ANA, messages, with_model=True)).added
    await memory.add_messages(ANA, messages, with_model=True)
    assert (fact.source, fact.at.year, vocabulary.ALWAYS.of(fact), len(model.requests)) == ("user", 2024, True, 1)


@pytest.mark.parametrize("between", [[], FILLER], ids=["one batch", "two batches"])
@pytest.mark.parametrize("way", ["add_messages", "sleep"])
async def test_later_messages_replace_and_end_what_earlier_ones_said_at_their_own_times(parts, model, between, way):
    first = "Tabby the cat has moved in.", "Commuting by ferry these days."
    messages = said(*first, *between, "The tram is my commute now.", "Tabby died on Sunday.")
    async with Memory.open(model=model, config=IN_SLEEP, **parts) as memory:
        await memory.add_messages(ANA, messages, with_model=way == "add_messages")
        await memory.sleep(ANA, phases=["read_with_model"])
        assert await facts(memory) == ["Commutes by tram"]
        [pet] = await memory.history(ANA, "pet")
        assert len(await memory.history(ANA, "commute")) == 2
    assert pet.until.date().isoformat() == messages[-1]["timestamp"][:10]
    assert len(model.requests) == 1 + bool(between)
    assert not between or '"key": "commute"' in model.prompt


@pytest.mark.parametrize("timed", [True, False])
async def test_an_old_message_never_replaces_a_newer_value(memory, timed):
    messages = said("Oslo is home.", "I moved to Rome.")
    await memory.add_messages(ANA, [m if timed else m | {"timestamp": None} for m in messages], with_model=True)
    assert [(fact.text, fact.until is None) for fact in await memory.history(ANA, "home_city")] == [
        ("Lives in Oslo", False),
        ("Lives in Rome", True),
    ]


async def test_what_the_rules_filed_gets_no_second_wording(memory):
    await memory.add_messages(ANA, said("I live in Oslo.", "I moved to Rome."), with_model=True)
    assert await facts(memory) == ["Lives in Rome"]


async def test_a_short_answer_is_read_with_its_question(memory, model):
    asked = {"role": "assistant", "content": "Did you get the job at Globex?"}
    await memory.add_messages(ANA, [asked], conversation="c")
    result = await memory.add_messages(
        ANA, [{"role": "user", "content": "yes! started today"}], conversation="c", with_model=True
    )
    assert [(r.text, r.source) for r in result.added if r.kind == "fact"] == [("Works at Globex", "user")]
    assert result.updated == []
    assert "job at Globex" in model.prompt


async def test_what_the_user_did_not_say_replaces_nothing(memory):
    await memory.add_messages(ANA, said("Oslo is home.", "What does the page say?"), with_model=True)
    assert await facts(memory) == ["Lives in Oslo"]


async def test_after_a_failure_the_same_call_goes_on_where_it_stopped(memory, model):
    messages = said("Oslo is home.", *FILLER, "Metric units from now on.")
    model.script = [reads, RuntimeError("down"), reads]
    with pytest.raises(ModelError):
        await memory.add_messages(ANA, messages, with_model=True)
    assert (await facts(memory), len(await Backfill(memory).unread(ANA))) == (["Lives in Oslo"], 2)
    await memory.add_messages(ANA, messages, with_model=True)
    assert (await facts(memory), len(model.requests)) == (["Lives in Oslo", "Use metric units"], 3)


async def test_it_obeys_a_budget_and_the_messages_stay(parts, model):
    config = {"enable": ["budgets"], "plugins": {"budgets": {"daily_tokens": 10}}}
    async with Memory.open(model=model, config=config, **parts) as memory:
        with pytest.raises(BudgetError):
            await memory.add_messages(ANA, said("Oslo is home."), with_model=True)
        assert (len(await Backfill(memory).unread(ANA)), model.requests) == (1, [])


@pytest.mark.parametrize(
    ("options", "cause"),
    [({}, "no chat model is set"), ({"model": ScriptedModel(), "config": {"disable": ["backfill"]}}, "backfill")],
)
async def test_what_cannot_be_honoured_is_refused_before_anything_is_stored(parts, options, cause):
    async with Memory.open(**options, **parts) as memory:
        with pytest.raises(ConfigError, match=cause):
            await memory.add_messages(ANA, said("Oslo is home."), with_model=True)
        assert await memory.find(ANA) == []


async def test_a_message_that_is_forgotten_while_the_model_writes_leaves_no_fact(memory):
    [message, *_] = (await memory.add_messages(ANA, said("Oslo is home."))).added
    batch = await anext(Backfill(memory).extract(message.scope, [message]))
    await memory.forget(ANA, message.id)
    with pytest.raises(ConflictError, match="changed or gone"):
        await memory.commit(ANA, batch)
    assert await facts(memory) == []


async def test_sleep_states_its_cost_reads_its_share_and_can_be_undone(parts, model):
    config = {"plugins": {"backfill": {"in_sleep": True, "calls_per_sleep": 1}}}
    async with Memory.open(model=model, config=config, **parts) as memory:
        await memory.add_messages(ANA, said("Oslo is home.", *FILLER))
        [planned] = (await memory.sleep(ANA, dry_run=True, phases=["read_with_model"])).phases
        assert planned.reason.startswith("would read 30 messages in 1 model call, about")
        assert model.requests == []
        report = await memory.sleep(ANA, phases=["read_with_model"])
        assert (report.phases[0].reason, await facts(memory)) == ("the model read 30; 1 left", ["Lives in Oslo"])
        await Runs(memory).undo(ANA, report.run)
        assert (await facts(memory), len(await Backfill(memory).unread(ANA))) == ([], 31)


async def test_sleep_keeps_what_it_paid_for_when_a_later_call_fails(parts):
    async with Memory.open(model=ScriptedModel(reads, RuntimeError("down")), config=IN_SLEEP, **parts) as memory:
        await memory.add_messages(ANA, said("Oslo is home.", *FILLER))
        [phase] = (await memory.sleep(ANA, phases=["read_with_model"])).phases
        assert ("1 left" in phase.reason, await facts(memory)) == (True, ["Lives in Oslo"])


def test_import_states_the_cost_first_and_reads_with_a_real_client(monkeypatch):
    Path("chat.jsonl").write_text(json.dumps({"messages": said("Oslo is home.")}))
    monkeypatch.setenv("DORMIO_EMBEDDER", "off")
    refused = dormio("import", "chat.jsonl", "--with-model")
    assert (refused.code, "DORMIO_MODEL" in refused.err) == (2, True)
    memories = {"memories": [MEANS["Oslo is home."] | {"message": 0}]}
    with serving() as server:
        server.play(Answer(json.dumps(memories)))
        options = f'model_options = {{ base_url = "{server.url}/v1", api_key = "k" }}'
        Path("dormio.toml").write_text(f'model = "openai:gpt-4o-mini"\n{options}\n')
        planned = dormio("import", "chat.jsonl", "--with-model", "--dry-run")
        assert "would read 1 message in 1 model call" in planned.err
        assert ("at list price" in planned.err, server.bodies) == (True, [])
        runs = [dormio("import", "chat.jsonl", "--with-model") for _ in range(2)]
    assert ([run.code for run in runs], len(server.bodies)) == ([0, 0], 1), runs[0].err
    assert "Lives in Oslo" in dormio("list").out
