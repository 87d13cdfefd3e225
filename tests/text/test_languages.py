import pytest

from dormio import Agent, Memory, PluginError, Query
from dormio.testing import ScriptedModel, plugin
from dormio.text import Language


class Intents(list):
    name, after = "intents", ("routing",)

    async def prepare(self, turn):
        self.append(turn.intent)


async def intent_of(parts, text, *languages, disable=()):
    seen = Intents()
    more = {"plugins": [plugin(languages=languages, preparers=[seen])], "config": {"disable": disable}}
    async with Agent(ScriptedModel(), **parts | more) as agent:
        await agent.run(text, scope="user:ana")
    return seen[0]


async def test_routing_reads_a_plugins_language_from_a_file(parts, tmp_path):
    (tmp_path / "it.toml").write_text('verbs = "annull"\nendings = "a are"\nrequests = ["per_favore"]', "utf-8-sig")
    italian = Language.in_folder(tmp_path, "routing")
    assert await intent_of(parts, "Per favore, annulla il mio ordine", *italian) == "action"
    assert await intent_of(parts, "Per favore, annulla il mio ordine") == "ambiguous"


async def test_a_built_in_language_is_disabled_by_name(parts):
    assert await intent_of(parts, "Storniere die Bestellung") == "action"
    assert await intent_of(parts, "Storniere die Bestellung", disable=["de.routing"]) == "ambiguous"


@pytest.mark.parametrize(("tables", "detailed"), [({"hybrid": {"asks_name": ["dove"]}}, True), ({}, False)])
async def test_recall_reads_a_plugins_wording_of_questions(parts, tables, detailed):
    async with Memory.open(**parts | {"plugins": [plugin(languages=[Language("it", tables)])]}) as memory:
        await memory.remember("user:ana", "Abito a Torino")
        [hit] = await memory.recall("user:ana", "Dove abito?")
    assert ("detail" in [reason.signal for reason in hit.why]) == detailed


async def test_a_plugins_words_for_dates_are_resolved_and_ranked_by(parts):
    dates = {"yesterday": "ieri", "week": "settimana", "last_after_noun": "scorsa"}
    said = {"role": "user", "content": "Ieri il dentista, la settimana scorsa il medico", "timestamp": "2024-03-06"}
    async with Memory.open(**parts | {"plugins": [plugin(languages=[Language("it", {"dates": dates})])]}) as memory:
        await memory.add_messages("user:ana", [said])
        blocks = await memory.context("user:ana", "dentista"), await memory.briefing("user:ana", "dentista")
        [hit] = await memory.recall("user:ana", "dentista ieri", as_of="2024-03-07", where=Query(kinds=("message",)))
    assert all("[Ieri = 2024-03-05; settimana scorsa = 2024-02-26 to 03-03]" in block for block in blocks)
    assert "date" in [reason.signal for reason in hit.why]


def test_patterns_match_whole_words_unless_the_script_has_no_spaces():
    languages = [Language("it", {"x": {"when": ["quando"]}}), Language("th", {"x": {"when": "เมื่อไร"}})]
    patterns = Language.patterns(languages, "x", ["when", "where"])
    assert [bool(patterns["when"].search(text)) for text in ("QUANDO?", "ไปเมื่อไรดี", "quandoque")] == [True, True, False]
    assert not patterns["where"].search("quando")


@pytest.mark.parametrize(
    ("table", "fault"),
    [
        ({"wen": ["a"]}, 'unknown list "wen"; did you mean "when"'),
        ({"when": [1]}, "list of strings"),
        ({"when": ["(a"]}, "faulty pattern"),
        ("it.toml", "Path of a TOML file"),
    ],
)
def test_a_faulty_table_is_refused_with_its_language_and_its_fault(table, fault):
    with pytest.raises(PluginError, match=f'language "it", table "x": .*{fault}'):
        Language.patterns([Language("it", {"x": table})], "x", ["when"])
