"""How often the tool that an agent really called was among those that routing offered.

Usage: python tests/bench/routing.py PATH/airline.jsonl

Each recorded run is replayed through a real `Agent`: a scripted model says what was said, and the tools return what
they returned. The weights were chosen on the tasks whose number divides by 4; the others are held out.
"""

import argparse
import asyncio
import json
import os
import tempfile
import tomllib
from collections import Counter
from pathlib import Path

from langchain_core.messages import AIMessage

from dormio import Agent, Tool
from dormio.testing import ScriptedModel

TOOLS = tomllib.loads(Path(__file__).with_name("routing_tools.toml").read_text())
SETUPS = {
    "new tenant for each run": {"shared": False},
    "one tenant": {"shared": True},
}


def calls_in(message):
    return [
        {"id": call["id"], "name": call["function"]["name"], "args": json.loads(call["function"]["arguments"])}
        for call in message.get("tool_calls") or ()
    ]


def tools_for(runs, results):
    async def run(call):
        return results.pop(0)

    arguments = {c["name"]: list(c["args"]) for each in runs for m in each["messages"] for c in calls_in(m)}
    schemas = {name: {"type": "object", "required": names} for name, names in arguments.items()}
    return [Tool(name, parameters=schemas[name], run=run, **fields) for name, fields in TOOLS.items()]


async def replay(runs, shared):
    """For each call: its task, its tool, and whether that was on offer."""
    model, results, outcomes = ScriptedModel(), [], []
    config = {
        "auto_recall": False,
        "max_steps": 100,
        "disable": ["grounding", "active_memory", "reminders", "skills", "scheduler"],
        "plugins": {"routing": {"mode": "enforce"}},
    }
    with tempfile.TemporaryDirectory() as folder:
        tools, store = tools_for(runs, results), f"{folder}/memory.db"
        async with Agent(model, tools=tools, store=store, config=config) as agent:
            for number, run in enumerate(runs):
                messages = run["messages"]
                lines = [
                    AIMessage(m["content"] or "", tool_calls=calls_in(m)) for m in messages if m["role"] == "assistant"
                ]
                model.script, model.requests, model.offered = [*lines, "Goodbye."], [], []
                results[:] = [m["content"] or "" for m in messages if m["role"] == "tool"]
                for message in messages:
                    if message["role"] == "user" and len(model.requests) < len(lines):
                        await agent.run(message["content"], scope=f"org:{0 if shared else number}/user:{number}")
                await agent.memory.flush()
                for line, offered in zip(lines, model.offered, strict=False):
                    assert len(set(offered) - {"find_tools"}) <= 5
                    outcomes += [(run["task"], call["name"], call["name"] in offered) for call in line.tool_calls]
    return outcomes


def share(outcomes):
    return f"{sum(hit for _, _, hit in outcomes) / len(outcomes):.1%} of {len(outcomes)}"


def load(path):
    """The runs, each task's first before any task's second, so that no run directly follows its twin."""
    seen, numbered = Counter(), []
    for run in map(json.loads, path.read_text().splitlines()):
        seen[run["task"]] += 1
        numbered.append((seen[run["task"]], run["task"], run))
    return [run for *_, run in sorted(numbered, key=lambda each: each[:2])]


async def main(path):
    runs = load(path)
    for name, setup in SETUPS.items():
        outcomes = await replay(runs, **setup)
        missed = Counter(tool for _, tool, hit in outcomes if not hit)
        print(f"{name}: {share(outcomes)}; held out {share([each for each in outcomes if each[0] % 4])}")
        print(f"  missed: {dict(missed.most_common())}", flush=True)
    commonest = Counter(tool for _, tool, _ in outcomes).most_common(5)
    print(f"the five commonest tools, known in advance: {sum(count for _, count in commonest) / len(outcomes):.1%}")
    print(f"load average {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    asyncio.run(main(parser.parse_args().path))
