"""The promises of sleep, on memories made at random."""

import random

import pytest
from tests.plugins.deep_sleep.sleeping import ANA, changed, contents, said, sleep

from dormio import Changes, Edge, Query, Record
from dormio_deep_sleep import Runs

NAMES = ["Marta", "MARTA", "Oslo", "Bo Lind", "Acme"]
OPENINGS = ["Likes", "The user likes", "Really enjoys", "Does not like", "Had an accident with"]


async def live(memory, clock, dice):
    for _ in range(40):
        clock.advance(minutes=dice.choice([0, 1, 1, 1, 30_000]))
        text = f"{dice.choice(OPENINGS)} {dice.choice(NAMES)}"
        records = await memory.find(ANA, Query(layers=("semantic",)))
        match dice.randrange(8):
            case 0 | 1:
                await memory.add_messages(ANA, said(text, f"and {dice.choice(NAMES)}"), conversation=dice.choice("ab"))
            case 2:
                await memory.remember(ANA, dice.choice(NAMES), kind="entity", metadata={"types": [dice.choice("xy")]})
            case 3:
                ends = [dice.choice([*NAMES, *(record.id for record in records)]) for _ in range(2)]
                edge = Edge(source=ends[0], relation=dice.choice(["KNOWS", "knows"]), target=ends[1])
                await memory.commit(ANA, Changes(link=[edge]))
            case 4:
                await memory.recall(ANA, text)
            case 5 if records:
                await memory.update(ANA, dice.choice(records).id, text=text)
            case _:
                key, source = dice.choice([None, None, "liking"]), dice.choice(["user", "assistant"])
                label = dice.choice([None, "PROFILE"])
                await memory.commit(ANA, Changes(add=[Record(text=text, key=key, source=source, label=label)]))
    await memory.flush()


@pytest.mark.parametrize("seed", range(3))
async def test_a_dry_run_is_exact_a_second_run_is_idle_and_undo_is_complete(memory, clock, seed):
    dice, runs = random.Random(seed), Runs(memory)
    for _ in range(2):
        await live(memory, clock, dice)
        before = await contents(memory)
        dry = await runs.describe(await sleep(memory, dry_run=True))
        report = await sleep(memory)
        assert [p.changes for p in (await runs.describe(report)).phases] == [p.changes for p in dry.phases]
        assert changed(await sleep(memory)) == []
        await runs.undo(ANA, report.run)
        assert await contents(memory) == before
        await sleep(memory)
