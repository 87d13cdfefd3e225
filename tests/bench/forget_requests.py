"""Does "forget that thing" take the secret, and nothing else? python -m tests.bench.forget_requests FOLDER...

Each life is replayed up to its request, by a model that files the life's `ops`. A secret *leaks* if one of its phrases
is in the export afterwards. A message is *lost* if the request changed it, and it is not the telling or its reply.
"""

import asyncio
import json
import sys
from datetime import UTC, datetime
from pathlib import Path

from dormio import Agent, Query
from dormio.testing import ScriptedModel

CASES = ("filed", "filed under another id", "not filed", "not filed, and another life's request")
MESSAGES = Query(kinds=("message",), history=True, hidden=True)


def holds(text, phrases):
    return any(phrase.casefold() in text.casefold() for phrase in phrases)


async def say(agent, model, scope, step, ops):
    if ops:
        model.script = [f"{step['reply']}\n<MEMORY_EXTRACT>{json.dumps({'ops': ops})}</MEMORY_EXTRACT>"]
        await agent.run(step["user"], scope=scope, conversation=step["conversation"])
    else:
        turn = [{"role": "user", "content": step["user"]}, {"role": "assistant", "content": step["reply"]}]
        await agent.memory.add_messages(scope, turn, conversation=step["conversation"])


async def replay(agent, model, now, scope, life, case, other):
    """Whether the secret leaked, and how many messages were lost."""
    request, theirs = (next(step for step in steps if "gone" in step) for steps in (life, other))
    secret, told = request["gone"], set()
    for step in life[: life.index(request)]:
        now[0], ops = datetime.fromisoformat(step["at"]), step.get("ops", [])
        if holds(step["user"], secret):
            told |= {step["user"], step["reply"]}
            ops = {CASES[0]: ops, CASES[1]: [op | {"id": "note:7"} for op in ops]}.get(case, [])
        await say(agent, model, scope, step, ops)
    before = await agent.memory.find(scope, MESSAGES)
    if case == CASES[3]:
        request, told, secret = theirs, set(), []
    await say(agent, model, scope, request, request["ops"])
    after = {record.id: record.text for record in await agent.memory.find(scope, MESSAGES)}
    export = json.dumps([row async for row in agent.memory.export(scope)], ensure_ascii=False)
    return holds(export, secret), sum(r.text not in told and after.get(r.id) != r.text for r in before)


async def main(folders):
    paths = [path for folder in folders for path in sorted(Path(folder).glob("*.jsonl"))]
    lives = [[json.loads(line) for line in path.read_text().splitlines()] for path in paths]
    now, model = [datetime.now(UTC)], ScriptedModel()
    async with Agent(model, store=":memory:", clock=lambda: now[0]) as agent:
        for number, case in enumerate(CASES):
            results = [
                await replay(agent, model, now, f"case:{number}/user:{index}", life, case, lives[index - 1])
                for index, life in enumerate(lives)
            ]
            leaked, lost = map(sum, zip(*results, strict=True))
            print(f"{case}: {leaked} of {len(lives)} secrets leaked, {lost} messages lost", flush=True)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1:]))
