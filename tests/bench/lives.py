"""Does a briefing hold what a good answer needs? python -m tests.bench.lives [OPTIONS] LIFE.jsonl ...

docs/benchmarks/briefing.md has the format and the method. With no life given, it scores the preferences instead.
"""

import argparse
import asyncio
import csv
import json
import random
import tempfile
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import mean

from dormio import Agent, Memory
from dormio.testing import ScriptedModel

HERE = Path(__file__).with_suffix("")
PAST = ("outdated", "true until")


@dataclass
class Score:
    served: dict = field(default_factory=lambda: defaultdict(list))
    misled: list = field(default_factory=list)
    misses: list = field(default_factory=list)

    def __str__(self):
        kinds = ", ".join(f"{kind} {mean(each):.0%}" for kind, each in sorted(self.served.items()))
        every = [served for each in self.served.values() for served in each]
        return f"served {mean(every):.1%}, misled {mean(self.misled):.1%} of {len(every)} probes ({kinds})"

    def add(self, step, changes, prompt):
        current = "\n".join(line for line in prompt.splitlines() if not holds(line, PAST))
        lacking = [need for need in step["needs"] if not holds(current, need)]
        stale = [each["old"] for each in changes if holds(current, each["old"]) and not holds(prompt, each["new"])]
        self.served[step["kind"]].append(not lacking)
        self.misled.append(bool(stale))
        self.misses += [(step, lacking, stale, prompt)] if lacking or stale else []


def holds(text, phrases):
    text = " ".join(text.casefold().split())
    return any(" ".join(phrase.casefold().split()) in text for phrase in phrases)


def steps_of(path):
    return [json.loads(line) for line in Path(path).read_text("utf-8").splitlines()]


async def live(paths, *, with_model, embedder=None, filler=(), tokens=500, on_probe=lambda step: None):
    """Each life in a scope of its own. With a model, it is one that files each step's `ops`."""
    score, model, now = Score(), ScriptedModel("Hello."), datetime.now(UTC)
    with tempfile.TemporaryDirectory() as folder:
        options = {"store": f"{folder}/memory.db", "embedder": embedder, "config": {"max_memory_tokens": tokens}}
        async with Agent(model, clock=lambda: now, **options) as agent:
            for path in paths:
                scope, changes, chats = f"user:{Path(path).stem}", [], iter(filler)
                for number, step in enumerate(steps_of(path)):
                    before, now = now, datetime.fromisoformat(step["at"])
                    if number % 2 == 0:
                        await agent.memory.add_messages(scope, next(chats, []), conversation=f"other{number}")
                    if now.month != before.month:
                        await agent.memory.sleep(scope)
                    on_probe(step if step.get("needs") else None)
                    prompt = await (
                        _turn(agent, model, scope, step) if with_model else _call(agent, scope, step, tokens)
                    )
                    await agent.memory.flush()
                    if step.get("needs"):
                        score.add(step, changes, prompt)
                    changes += step.get("changes", [])
    return score


async def _turn(agent, model, scope, step):
    block = f"\n<MEMORY_EXTRACT>{json.dumps({'ops': step['ops']})}</MEMORY_EXTRACT>" if step.get("ops") else ""
    model.script, model.requests = [step["reply"] + block], []
    await agent.run(step["user"], scope=scope, conversation=step["conversation"])
    return "\n".join(str(message.text) for message in model.requests[0])


async def _call(agent, scope, step, tokens):
    memory, said, conversation = agent.memory, step["user"], step["conversation"]
    block = (
        await memory.briefing(scope, said, conversation=conversation, max_tokens=tokens) if step.get("needs") else ""
    )
    turn = [{"role": "user", "content": said}, {"role": "assistant", "content": step["reply"]}]
    await memory.add_messages(scope, turn, conversation=conversation)
    return block


async def preferences(*, embedder=None, filler=(), together=50, tokens=1000):
    """The share of preferences that stand, whole, in the briefing for a related request. `together` share a scope."""
    with (HERE / "preferences.tsv").open(encoding="utf-8") as file:
        rows = list(csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    random.Random(0).shuffle(rows)
    found, start = [], datetime(2026, 1, 1, tzinfo=UTC)
    with tempfile.TemporaryDirectory() as folder:
        async with Memory.open(f"{folder}/memory.db", embedder=embedder) as memory:
            for first in range(0, len(rows), together):
                scope, own = f"user:{first}", rows[first : first + together]
                chats = [[{"role": "user", "content": preference}] for _, preference, _ in own] + list(filler)
                for day, chat in enumerate(random.Random(first).sample(chats, len(chats))):
                    dated = [message | {"timestamp": (start + timedelta(days=day)).isoformat()} for message in chat]
                    await memory.add_messages(scope, dated, conversation=str(day))
                for _, preference, request in own:
                    found.append(holds(await memory.briefing(scope, request, max_tokens=tokens), [preference]))
    return mean(found)


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lives", nargs="*")
    parser.add_argument("--embedder", help='such as "off"; by default, the default one')
    parser.add_argument("--filler", type=Path, help="a JSON list of impersonal chats to mix in")
    given = parser.parse_args()
    options = {"embedder": given.embedder, "filler": json.loads(given.filler.read_text())[:40] if given.filler else ()}
    if not given.lives:
        print(f"preferences shown: {await preferences(**options):.1%}")
    for with_model in (True, False) if given.lives else ():
        print(
            "with a model: " if with_model else "with no model:",
            await live(given.lives, with_model=with_model, **options),
        )


if __name__ == "__main__":
    asyncio.run(main())
