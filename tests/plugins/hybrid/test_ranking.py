from datetime import UTC, datetime, timedelta

import pytest

from dormio import Changes, Memory, Query, Record

ANA = "user:ana"
CHATTER = ["The bus was late again.", "Lovely weather today!", "That film dragged on.", "The printer jammed twice."]


def said(text, id=None, day="2024-03-01", **fields):
    return {"role": "user", "content": text, "id": id, "timestamp": f"{day}T09:00:00Z", "conversation": day, **fields}


def chatter(count):
    days = (str(datetime(2023, 1, 1, tzinfo=UTC) + timedelta(days=index // 4))[:10] for index in range(count))
    return [said(f"{CHATTER[index % 4]} ({index})", day=day) for index, day in enumerate(days)]


async def ids(memory, query, scope=ANA, **options):
    return [hit.record.message_id for hit in await memory.recall(scope, query, **options)]


async def test_an_answer_is_found_by_the_words_of_its_question(memory):
    talk = [
        said("Which language are you studying?", "asked", name="Bo"),
        said("Welsh, since the winter.", "answer", name="Ana"),
    ]
    await memory.add_messages(ANA, chatter(40) + talk)
    hits = await memory.recall(ANA, "What language does Ana study?")
    assert hits[0].record.message_id == "answer"
    [reason] = [reason for reason in hits[0].why if reason.signal == "answer"]
    assert reason.path == (hits[1].record.id, "answered_by", hits[0].record.id)


@pytest.mark.parametrize(("query", "first"), [("Ana's kayak", "a"), ("what about the kayak of bo?", "b")])
async def test_the_speaker_that_a_query_names_comes_first(memory, query, first):
    both = [said("The kayak leaks.", "a", name="Ana Ruiz"), said("The kayak leaks.", "b", "2024-04-01", name="Bo")]
    await memory.add_messages(ANA, both)
    assert (await ids(memory, query))[0] == first


@pytest.mark.parametrize(
    ("query", "speaker"),
    [
        ("Does Gwen have a kayak?", "Gwendolyn"),
        ("Does Gwendolin have a kayak?", "Gwendolyn"),
        ("Does Rhys have a kayak?", "paddler99"),
        ("Is there a kayak at Gwen Bay?", None),
        ("Does Gwenda have a kayak?", None),
    ],
)
async def test_a_speaker_is_known_by_a_short_form_another_spelling_or_the_name_they_gave(memory, query, speaker):
    talk = [
        said("The kayak leaks.", name="Gwendolyn"),
        said("My name is Rhys.", day="2024-04-01", name="paddler99"),
        said("Gwenda sold me a kayak.", day="2024-05-01", name="paddler99"),
    ]
    await memory.add_messages(ANA, talk)
    hits = await memory.recall(ANA, query)
    favoured = {hit.record.speaker for hit in hits for reason in hit.why if reason.signal == "speaker"}
    assert favoured == {speaker} - {None}


@pytest.mark.parametrize("question", ["so what's your favourite language", "did u pick a language"])
async def test_a_question_needs_no_question_mark_to_be_answered(memory, question):
    await memory.add_messages(ANA, [said(question, name="Bo"), said("welsh", "answer", name="Ana")])
    [answer] = [hit for hit in await memory.recall(ANA, "language") if hit.record.message_id == "answer"]
    assert "answer" in [reason.signal for reason in answer.why]


@pytest.mark.parametrize(
    ("query", "first"),
    [("the hike in March 2021", "march"), ("the hike in June", "june"), ("the hike on 29 February 2024", "told later")],
)
async def test_a_date_in_the_query_steers_the_search(memory, query, first):
    hikes = [
        said("The hike was long.", "march", "2021-03-10"),
        said("The hike was wet.", "june", "2023-06-10"),
        said("The hike yesterday was cold.", "told later", "2024-03-01"),
        said("The hike was steep.", "day before", "2024-02-27"),
    ]
    await memory.add_messages(ANA, hikes)
    assert (await ids(memory, query))[0] == first


async def test_a_relative_date_in_the_query_is_read_against_the_clock(parts):
    async with Memory.open(**parts, clock=lambda: datetime(2024, 3, 2, 12, tzinfo=UTC)) as memory:
        await memory.add_messages(ANA, [*chatter(8), said("Sanded the floor.", "floor")])
        assert "Sanded the floor" in await memory.context(ANA, "What did I do yesterday?")


async def test_long_replies_do_not_bury_what_the_user_said_but_can_be_asked_for(memory):
    essay = "Sourdough needs a lively starter, and a starter needs feeding. " * 30
    replies = [said(f"{essay} ({n})", f"r{n}", f"2024-02-{n + 1:02}", role="assistant") for n in range(15)]
    await memory.add_messages(ANA, [*replies, said("My sourdough starter is called Clint.", "mine")])
    assert (await ids(memory, "sourdough starter"))[0] == "mine"
    assert (await ids(memory, "What did you say about feeding a starter?"))[0].startswith("r")


async def test_what_the_user_said_is_found_behind_any_number_of_better_matching_replies(memory):
    essay = "Sourdough needs a lively starter, and a starter needs feeding. " * 12
    days = [f"2024-{month:02}-{day:02}" for month in (1, 2) for day in range(1, 26)]
    replies = [said(f"{essay} ({day})", day, day, role="assistant") for day in days]
    await memory.add_messages(ANA, [*chatter(200), *replies, said("Clint, a starter of sorts, died.", "mine")])
    assert "mine" in await ids(memory, "lively sourdough starter feeding")


async def test_the_context_spends_its_budget_on_the_passage_that_matters(memory):
    filler = "General advice about nothing in particular goes here. " * 60
    await memory.add_messages(ANA, [said(f"{filler}The valve is behind the boiler. {filler}", role="assistant")])
    assert "The valve is behind the boiler." in await memory.context(ANA, "where is the valve?", max_tokens=200)


async def test_a_keyed_fact_is_found_by_the_words_of_its_key(memory):
    await memory.remember(ANA, "38", key="shoe_size")
    await memory.remember(ANA, "Collects stamps")
    assert (await memory.recall(ANA, "shoe size"))[0].record.text == "38"


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("花生", "我对花生过敏"),
        ("猫", "私は猫が好きです"),
        ("cafe", "Meet at the Café"),
        ("gatos", "Tengo una gata negra"),
        ("Hunde", "Mein Hund heißt Rex"),
        ("chevaux de course", "Je regarde les courses"),
        ("viagens", "Eu adoro uma viagem... viagens longas"),
        ("собака", "Я гуляю с собакой"),
        ("saxaphone", "I play the saxophone"),
        ("pet", "The dog is called Rex"),
        ('"valve" NEAR( * --', "The valve is stuck"),
    ],
)
async def test_keywords_alone_find_a_record_and_nothing_else(store, query, text):
    async with Memory.open(store=store, embedder="off") as memory:
        for each in (text, *CHATTER):
            await memory.remember(ANA, each)
        assert [hit.record.text for hit in await memory.recall(ANA, query)] == [text]


@pytest.mark.parametrize("embedder", [{}, {"embedder": "off"}])
async def test_the_context_is_empty_when_nothing_relevant_is_stored(parts, embedder):
    async with Memory.open(**parts | embedder) as memory:
        await memory.add_messages(
            ANA, [*chatter(40), said("You have a point about the weekend rota, so I will swap two shifts.")]
        )
        assert await memory.context(ANA, "What is the melting point of gallium arsenide?") == ""
        assert "printer" in await memory.context(ANA, "Has the printer jammed?")


async def test_having_asked_the_same_before_is_no_answer(memory):
    await memory.add_messages(ANA, [said("Where is the valve?")])
    assert await memory.context(ANA, "Where is the valve?") == ""


async def test_filters_hold_however_well_the_rest_match(memory):
    strong = [Record(text=f"kayak kayak {n}", at="2024-01-01T00:00:00Z") for n in range(150)]
    weak = Record(text="A note on boats", label="TICKET", layer="episodic", importance=0.9, metadata={"team": "red"})
    await memory.commit(ANA, Changes(add=[*strong, weak]))
    for where in (
        Query(label="TICK"),
        Query(layers=("episodic",)),
        Query(metadata={"team": "red"}),
        Query(min_importance=0.8),
        Query(after="2024-06-01T00:00:00Z"),
    ):
        assert [hit.record.text for hit in await memory.recall(ANA, "kayak", where=where)] == [weak.text]


async def test_ancestors_can_be_weighted_down_by_distance(parts):
    async with Memory.open(**parts, config={"plugins": {"hybrid": {"ancestor_weight": 0.5}}}) as memory:
        for scope in ("org:a/team:b/user:c", "org:a/team:b", "org:a"):
            await memory.remember(scope, "Refunds take a week")
        hits = await memory.recall("org:a/team:b/user:c", "refunds")
    assert [hit.record.scope for hit in hits] == ["org:a/team:b/user:c", "org:a/team:b", "org:a"]
    assert hits[0].score > hits[1].score > hits[2].score


async def test_another_tenants_data_changes_no_score(memory):
    await memory.add_messages(ANA, chatter(20))
    before = await memory.recall(ANA, "the late bus")
    await memory.add_messages("user:bo", [said(f"bus bus late {n}") for n in range(50)])
    assert await memory.recall(ANA, "the late bus") == before


async def test_both_stores_rank_alike(memory):
    async with Memory.open(store="other.db", embedder=memory.settings.embedder) as other:
        found = []
        for each in (memory, other):
            await each.add_messages(ANA, chatter(120))
            found.append([(hit.record.text, hit.score) for hit in await each.recall(ANA, "a jammed printer")])
    assert found[0] == found[1]


@pytest.mark.parametrize("query", ["?", "the", "\0\ud800", "in 0001 or on 31 December 9999", "bus " * 20_000])
async def test_an_odd_query_is_answered(memory, query):
    await memory.add_messages(ANA, chatter(4))
    assert len(await memory.recall(ANA, query)) == 4
