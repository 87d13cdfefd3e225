import pytest

from dormio import Changes, Edge, Memory, Query, Record
from dormio.testing import plugin
from dormio_spreading import Spread

ANA = "user:ana"
CHAIN = [
    Record(id="a", text="The kayak came from Bo", label="KEEP"),
    Record(id="b", text="Runs a chandlery"),
    Record(id="c", text="Closed on Mondays", label="KEEP"),
    Record(id="d", text="Parking is scarce"),
]
LINKS = [Edge(source=s, relation=r, target=t) for s, r, t in ("aRb", "cSb", "cTd")]


@pytest.fixture
def opened(store):
    return lambda plugins=(), **settings: Memory.open(
        store=store, embedder="off", plugins=plugins, config={"plugins": {"spreading": settings}}
    )


async def found(memory, records=CHAIN, **options):
    await memory.commit(ANA, Changes(add=records, link=LINKS))
    return {hit.record.id: hit for hit in await memory.recall(ANA, "kayak", **options)}


@pytest.mark.parametrize(("hops", "reached"), [(0, "a"), (1, "ab"), (2, "abc"), (3, "abcd")])
async def test_activation_spreads_for_so_many_hops_in_either_direction(opened, hops, reached):
    async with opened(hops=hops, min_activation=0) as memory:
        assert list(await found(memory)) == list(reached)


async def test_it_decays_and_tells_its_path_to_the_caller_and_to_observers(opened):
    class Log:
        name = "log"

        async def observe(self, event):
            if isinstance(event, Spread):
                log.extend(event.activations)

    log = []
    async with opened([plugin(observers=[Log()])], decay=0.8) as memory:
        hits = await found(memory)
    assert hits["c"].score == pytest.approx(hits["a"].score * 0.64)
    assert [(reason.signal, reason.path) for reason in hits["c"].why] == [("spreading", ("a", "R", "b", "S", "c"))]
    assert [activation.path[-1] for activation in log] == ["b", "c"]


async def test_it_crosses_records_that_it_may_not_return(opened):
    async with opened() as memory:
        assert list(await found(memory, where=Query(label="KEEP"))) == ["a", "c"]
        await memory.commit(ANA, Changes(update=[(await memory.get(ANA, "b")).replace(searchable=False)]))
        assert [hit.record.id for hit in await memory.recall(ANA, "kayak")] == ["a", "c"]


async def test_it_stops_at_what_is_no_longer_true(opened):
    closed = CHAIN[1].replace(at="2020-01-01T00:00:00Z", until="2021-01-01T00:00:00Z")
    async with opened() as memory:
        assert list(await found(memory, [CHAIN[0], closed, *CHAIN[2:]])) == ["a"]


async def test_it_does_not_bring_back_a_message_whose_fact_has_changed(opened):
    message = Record(id="b", text="Mine is red", kind="message", layer="episodic")
    fact = Record(text="Owns a red one", derived_from=("b",), at="2020-01-01T00:00:00Z", until="2021-01-01T00:00:00Z")
    async with opened(hops=1) as memory:
        assert list(await found(memory, [CHAIN[0], message, fact])) == ["a"]


async def test_it_never_follows_an_edge_into_another_tenant(opened):
    async with opened() as memory:
        await memory.commit("user:bo", Changes(add=CHAIN[1:]))
        assert list(await found(memory, CHAIN[:1])) == ["a"]


async def test_a_hit_that_shares_a_name_with_the_best_and_answers_the_rest_is_raised(opened):
    texts = {"a": "My dentist is Noor", "b": "Noor grew up in Quito", "c": "Bo grew up in Perth"}
    name = Record(id="noor", text="Noor", kind="entity", searchable=False)
    async with opened() as memory:
        await memory.commit(ANA, Changes(add=[name, *(Record(id=id, text=text) for id, text in texts.items())]))
        before = [hit.record.id for hit in await memory.recall(ANA, "Where did my dentist grow up?")]
        await memory.commit(ANA, Changes(link=[Edge(source=id, relation="MENTIONS", target="noor") for id in "ab"]))
        after = [hit.record.id for hit in await memory.recall(ANA, "Where did my dentist grow up?")]
    assert (before.index("b"), after[-1]) == (2, "c")


def message(id, text, day=1):
    return Record(id=id, text=text, kind="message", layer="episodic", conversation=id, at=f"2024-03-{day:02}T09:00:00Z")


@pytest.mark.parametrize(
    ("question", "gathers"),
    [("Where have I camped?", True), ("Which places did I camp in?", True), ("When did I camp?", False)],
)
async def test_a_question_that_gathers_prefers_a_new_telling_to_a_repeated_one(opened, question, gathers):
    told = [message("lake", "We camped by lakes"), message("wood", "We camped in woods", 2)]
    async with opened() as memory:
        await memory.commit(ANA, Changes(add=[*told, message("again", "We camped by ponds", 3)]))
        before = [hit.record.id for hit in await memory.recall(ANA, question)]
        await memory.commit(ANA, Changes(link=[Edge(source=before[0], relation="ECHOES", target=before[1])]))
        after = [hit.record.id for hit in await memory.recall(ANA, question)]
    assert after == ([*before[1:], before[0]] if gathers else before)


@pytest.mark.parametrize(
    ("query", "shown"),
    [("I had pasta with Ines.", 3), ("Who did I eat pasta with?", 6), ("I had pasta with Bo in March 2024.", 6)],
)
async def test_a_routine_remark_brings_only_three_of_its_kind_into_the_prompt(opened, query, shown):
    friends = ["Marta", "Jonas", "Priya", "Tomasz", "Ines", "Kofi"]
    meals = [message(name, f"I had pasta with {name}.", day) for day, name in enumerate(friends, 1)]
    async with opened() as memory:
        await memory.commit(ANA, Changes(add=[*meals, message("other", "Fresh pasta needs two eggs.")]))
        context = await memory.context(ANA, query)
        assert context.count("I had pasta") == shown
        assert "two eggs" in context
        assert len(await memory.recall(ANA, query)) == 7
