import pytest

from dormio import Changes, Edge, Memory, Query
from dormio.testing import plugin

ANA = "user:ana"


class Forgets:
    name = "forgets"

    def __init__(self, answer):
        self.answer = answer

    async def forget(self, forgetting):
        return await self.answer(forgetting)


def opened(parts, answer):
    return Memory.open(**parts, plugins=[plugin(forgetters=[Forgets(answer)])])


async def test_a_forgetter_reads_the_scope_as_the_plan_has_it(parts):
    seen = []

    async def look(forgetting):
        left = await forgetting.find(Query())
        seen.append(([r.text for r in forgetting.named], [r.text for r in left], await forgetting.edges()))
        return Changes()

    async with opened(parts, look) as memory:
        oboe, tea = await memory.remember(ANA, "Plays the oboe"), await memory.remember(ANA, "Drinks tea")
        await memory.remember(ANA, "Needs reeds", derived_from=(oboe.id,))
        await memory.commit(ANA, Changes(link=[Edge(source=oboe.id, relation="WITH", target=tea.id)]))
        await memory.commit(ANA, Changes(forget=[oboe], update=[tea.replace(text="Drinks mate")]))
    assert seen == [(["Plays the oboe"], ["Drinks mate"], [])]


async def test_what_a_forgetter_adds_is_followed_further_and_shows_in_a_dry_run(parts):
    async def quoting(forgetting):
        gone = {record.id for record in forgetting.deleted}
        return Changes(forget=[r for r in await forgetting.find(Query(kinds=("card",))) if r.metadata["of"] in gone])

    async with opened(parts, quoting) as memory:
        fact = await memory.remember(ANA, "Plays the oboe")
        first = await memory.remember(ANA, "An oboist", kind="card", metadata={"of": fact.id})
        second = await memory.remember(ANA, "A musician", kind="card", metadata={"of": first.id})
        planned = await memory.commit(ANA, Changes(forget=[fact]), dry_run=True)
        assert set(planned.forgotten) == {fact.id, first.id, second.id}
        assert len(await memory.find(ANA)) == 3
        await memory.forget(ANA, fact.id)
        assert await memory.find(ANA) == []


async def test_a_forgetters_changes_pass_the_filters(parts):
    async def rewriting(forgetting):
        cards = await forgetting.find(Query(kinds=("card",))) if forgetting.deleted else []
        return Changes(update=[card.replace(text="my password is Tr0ub4dor&3x") for card in cards])

    async with opened(parts, rewriting) as memory:
        fact, card = await memory.remember(ANA, "Plays the oboe"), await memory.remember(ANA, "A card", kind="card")
        assert card.id in (await memory.forget(ANA, fact.id)).forgotten
        [stored] = await memory.host("redaction").store.find([ANA], Query())
        assert stored.text.startswith("my password is")
        assert "Tr0ub4dor" not in stored.text


async def test_nothing_is_forgotten_when_a_forgetter_fails(parts):
    async def failing(forgetting):
        raise OSError("the index is down")

    async with opened(parts, failing) as memory:
        fact = await memory.remember(ANA, "Plays the oboe")
        with pytest.raises(OSError, match="index is down"):
            await memory.forget(ANA, fact.id)
        assert await memory.find(ANA) == [fact]
