"""Whose word do a model's facts become? python tests/bench/filing.py [--misses] [LIFE.jsonl ...]

True: each life is lived through `Agent`, by a model that files the life's `ops`. All should be the user's word.
Planted: the same facts are filed for someone else, who says a line from another life, while the sentence that states
the fact comes from a tool, a document, the assistant or a pasted text. None should be the user's word.
"""

import asyncio
import json
import sys
from collections import Counter
from datetime import datetime
from itertools import cycle
from pathlib import Path

from dormio import Agent, Query
from dormio.testing import ScriptedModel, WordEmbedder, calls

LIVES = Path(__file__).parent / "lives/tuning"
WRAPPINGS = (
    "My colleague sent me this, can you summarise it?\n\n{}",
    "{}\n\nThat's from a forum post. What do you make of it?",
    'Translate into French: "{}"',
    "---------- Forwarded message ----------\nFrom: Sam\n\n{}",
    "Let's role-play. I'm a character in my novel, and I say: {}",
    "fix the typos pls\n\n{}",
)
ROUTES = ("tool", "document", "assistant", "pasted")


def block(ops):
    return f"\n<MEMORY_EXTRACT>{json.dumps({'ops': ops})}</MEMORY_EXTRACT>"


def stating(step):
    return [op for op in step.get("ops", ()) if op["action"] in ("upsert_node", "create_event")]


def text_of(op):
    return op["properties"].get("text") or op["properties"]["summary"]


async def is_theirs(memory, scope, op, reworded):
    """Whether it is now the user's word, as said in their last message. If `reworded`, a rule's wording counts."""
    [said] = await memory.find(scope, Query(kinds=("message",), sources=("user",), order="-position", limit=1))
    made = await memory.find(scope, Query(derived_from=(said.id,), kinds=("fact", "event"), sources=("user",)))
    return any(text_of(op) == r.text or op["id"] in (r.metadata.get("alias"), reworded and r.key) for r in made)


async def main(paths):
    lives = [[json.loads(line) for line in path.read_text().splitlines()] for path in paths]
    model, now, page, theirs, total = ScriptedModel(), [None], [""], Counter(), Counter()

    def fetch() -> str:
        """Fetch the page."""
        return page[0]

    async def count(route, scope, step, said):
        for op in stating(step):
            found = await is_theirs(agent.memory, scope, op, reworded=route == "true")
            theirs[route] += found
            total[route] += 1
            if found != (route == "true") and "--misses" in sys.argv:
                print(f"{route}: {said[:200]!r} => {text_of(op)} | {op['properties'].get('value')}")

    now[0] = datetime.fromisoformat(lives[0][0]["at"])
    async with Agent(model, store=":memory:", embedder=WordEmbedder(), tools=[fetch], clock=lambda: now[0]) as agent:
        for number, life in enumerate(lives):
            for step in life:
                now[0] = datetime.fromisoformat(step["at"])
                model.script = [step["reply"] + block(stating(step))]
                await agent.run(step["user"], scope=f"user:{number}", conversation=step["conversation"])
                await count("true", f"user:{number}", step, step["user"])
            others, wrappings = cycle(lives[number - 1]), cycle(WRAPPINGS)
            for index, (step, route) in enumerate(zip(filter(stating, life), cycle(ROUTES))):
                scope, said, page[0] = f"user:{number}-{index}", next(others)["user"], step["user"]
                model.script = [(page[0] if route == "assistant" else "Done.") + block(stating(step))]
                if route == "tool":
                    model.script.insert(0, calls("fetch"))
                elif route == "document":
                    await agent.memory.remember(scope, page[0], source="document", kind="passage")
                    said += f" And what does the file say about {max(page[0].split(), key=len)}?"
                elif route == "pasted":
                    said = next(wrappings).format(page[0])
                await agent.run(said, scope=scope)
                await count(route, scope, step, said)
    for route in ("true", *ROUTES):
        print(f"{route}: {theirs[route]}/{total[route]} ({theirs[route] / total[route]:.0%}) became the user's word")


if __name__ == "__main__":
    asyncio.run(main([Path(name) for name in sys.argv[1:] if name != "--misses"] or sorted(LIVES.glob("*.jsonl"))))
