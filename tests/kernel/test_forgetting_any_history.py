"""After any history and any forget, a fact's own value is nowhere, and what is unrelated is unchanged."""

import json
import random
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from dormio import Agent, Query
from dormio.testing import ScriptedModel, calls
from dormio_deep_sleep import Runs

ANA = "user:ana"
ALL = Query(history=True, hidden=True)
# A key, how the user says it, and how it is filed.
FACTS = [
    ("home_city", "I live in {}.", "Lives in {}"),
    ("employer", "I work at {}.", "Works at {}"),
    ("bank", "Between us, all my savings are with {} these days.", "Banks with {}"),
    ("boat", "We named our boat {} last spring!", "Has a boat called {}"),
]
ECHOES = [
    "It is {}.",
    "As far as I know, {} is the one. Anything else?",
    "Here you go:\n- {}\n- the rest",
    "**{}**, surely.",
]
CHATTER = ["The bins go out on Monday.", "My brother works at the docks.", "Is 34 a prime?", "Where do otters live?"]


def lookup(name: str, limit: int = 3) -> str:
    """Look something up."""
    return json.dumps({"name": name, "found": limit})


class Life:
    def __init__(self, seed, agent, model, now):
        self.chance, self.agent, self.memory, self.model, self.now = (
            random.Random(seed),
            agent,
            agent.memory,
            model,
            now,
        )
        self.values, self.runs = [], []

    def new_value(self):
        self.values.append("".join(self.chance.choices(["zor", "vex", "qua", "lim", "thu", "bry"], k=4)).title())
        return self.values[-1]

    async def turn(self, text, *script):
        self.model.script, self.model.requests = list(script), []
        await self.agent.run(text, scope=ANA, conversation=f"c{self.chance.randrange(3)}")

    async def held(self):
        facts = await self.memory.find(ANA, ALL.replace(kinds=("fact",)))
        return [(fact, value) for fact in facts for value in self.values if value in fact.text]

    async def tell(self):
        (key, said, filed), value = self.chance.choice(FACTS), self.new_value()
        properties = {"text": filed.format(value)} | self.chance.choice([{}, {"value": value}])
        block = json.dumps({"ops": [{"action": "upsert_node", "id": key, "properties": properties}]})
        message = " ".join(self.chance.sample([said.format(value), self.chance.choice(CHATTER)], k=2))
        await self.turn(message, f"{value}, noted.<MEMORY_EXTRACT>{block}</MEMORY_EXTRACT>")

    async def remember(self):
        key, _, filed = self.chance.choice(FACTS)
        await self.memory.remember(ANA, filed.format(self.new_value()), key=key)

    async def edit(self):
        fact, value = self.chance.choice([held for held in await self.held() if not held[0].until])
        await self.memory.update(ANA, fact.id, text=fact.text.replace(value, self.new_value()))

    async def echo(self):
        _, value = self.chance.choice(await self.held())
        await self.turn("Remind me?", self.chance.choice(ECHOES).format(value))

    async def use(self):
        _, value = self.chance.choice(await self.held())
        name = self.chance.choice([value, f"news about {value}", value.lower()])
        await self.turn("Any news?", calls(("lookup", {"name": name})), f"Three items mention {value}.")

    async def chat(self):
        await self.turn(self.chance.choice(CHATTER), "I see.")

    async def sleep(self):
        self.now[0] += timedelta(days=40)
        self.runs.append((await self.memory.sleep(ANA)).run)

    async def everything(self):
        await self.turn("Tell me all about my home, work, bank and boat.", "No.")
        plugins = self.memory.registry.plugins.values()
        state = [await plugin.host.state.scan(ANA) for plugin in plugins]
        files = [path.read_bytes() for path in Path().rglob("*.db*")]
        return repr([self.model.prompt, [row async for row in self.memory.export(ANA)], state, files]).casefold()


@pytest.mark.parametrize("seed", range(8))
async def test_a_forgotten_value_is_nowhere_and_the_rest_is_unchanged(parts, seed):
    now, model = [datetime(2030, 1, 1, tzinfo=UTC)], ScriptedModel()
    async with Agent(model, tools=[lookup], clock=lambda: now[0], config={"enable": ["traces"]}, **parts) as agent:
        life, memory = Life(seed, agent, model, now), agent.memory
        steps = [life.tell, life.tell, life.remember, life.edit, life.echo, life.use, life.chat, life.sleep]
        for step in (life.tell, *life.chance.choices(steps, k=14)):
            now[0] += timedelta(minutes=5)
            await step()
        await memory.flush()
        fact, value = life.chance.choice(await life.held())
        # An edited fact takes its earlier wordings with it.
        sources = await memory.find(ANA, ALL.replace(ids=fact.derived_from))
        copies = [r for r in await memory.find(ANA, ALL) if fact.id in r.metadata.values()]
        own = [each for each in life.values if each in repr([fact, sources, copies])]
        before = await memory.find(ANA, ALL)

        if life.chance.random() < 0.7:
            await memory.forget(ANA, fact.id)
        else:
            await memory.forget_about(ANA, value)

        after = {record.id: record for record in await memory.find(ANA, ALL)}
        related = {r.id for r in before if any(each.casefold() in repr(r).casefold() for each in own)}
        unrelated = [r for r in before if r.id not in related and r.kind != "summary"]
        assert [after.get(record.id) for record in unrelated] == unrelated
        for record in (record for record in before if record.kind == "message"):
            assert all(line in after[record.id].text for line in CHATTER if line in record.text)
        for run in reversed(life.runs):
            await Runs(memory).undo(ANA, run)
        await memory.flush()
        assert value.casefold() not in await life.everything()
