"""A simulated year of daily use, with a sleep every night: python -m tests.bench.sleep_year [--every DAYS]

The user mentions an allergy once, on the third day. The model is scripted and the embedder is the default one.
"""

import argparse
import asyncio
import random
import tempfile
from datetime import UTC, datetime, timedelta

from dormio import Agent
from dormio.testing import ScriptedModel
from dormio.text import count_tokens

SCOPE = "user:bench"
ALLERGY = "By the way, I'm allergic to sesame."
PROBES = ["Do I have any allergies?", "Is there anything I must not eat?", "Suggest a snack that is safe for me."]
PEOPLE = ["Marta", "Jonas", "Priya", "Tomasz", "Ines", "Kofi"]
FOODS = ["pasta", "ramen", "tacos", "curry", "salmon", "pancakes", "dumplings", "risotto", "falafel", "soup"]
PASTIMES = ["climbing", "chess", "pottery", "jazz", "cycling", "gardening", "films", "swimming", "podcasts"]
CHORES = ["the budget", "the tax form", "the roadmap", "the boiler", "the car", "the slides", "the lease"]
LINES = [
    "I had {food} with {person} today.",
    "What could I cook tonight instead of {food}?",
    "I really like {pastime}.",
    "{person} and I talked about {pastime} for hours.",
    "I need to sort out {chore} before Friday.",
    "Work was busy, mostly {chore} with {person}.",
    "Any idea for a snack after {pastime}?",
]


async def main(every):
    dice, now = random.Random(0), datetime(2025, 1, 1, 9, tzinfo=UTC)
    model, sizes = ScriptedModel("Good to know."), []
    with tempfile.TemporaryDirectory() as folder:
        config = {"plugins": {"scheduler": {"cron": "off"}}}
        async with Agent(model, store=f"{folder}/m.db", config=config, clock=lambda: now) as agent:
            for day in range(365):
                for line in dice.sample(LINES, 2) + [ALLERGY] * (day == 2):
                    choices = {"food": FOODS, "person": PEOPLE, "pastime": PASTIMES, "chore": CHORES}
                    said = line.format(**{name: dice.choice(options) for name, options in choices.items()})
                    await agent.run(said, scope=SCOPE, conversation=f"day-{day}")
                    sizes.append((day, count_tokens(model.prompt)))
                now += timedelta(days=1)
                if day % every == 0:
                    assert not any(phase.error for phase in (await agent.memory.sleep(SCOPE)).phases)
            for probe in PROBES:
                await agent.run(probe, scope=SCOPE, conversation=probe)
                print(f"{probe:40} allergy in the prompt: {'sesame' in model.prompt}")
    for month in range(12):
        tokens = [size for day, size in sizes if day * 12 // 365 == month]
        print(f"month {month + 1:2}: mean prompt {sum(tokens) // len(tokens)} tokens, largest {max(tokens)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=1, help="days between sleeps")
    asyncio.run(main(parser.parse_args().every))
