"""The fabrication check's accuracy and speed: python -m tests.bench.grounding [--speed] [RUNS.jsonl ...]

It scores the conversations in tests/plugins/grounding, and those of any file given. A file has one run a line, with
its `messages`, and optionally its `tools` and the names of those that are `writes`.
"""

import argparse
import asyncio
import json
import os
import random
import re
import statistics
import tempfile
import time
from pathlib import Path

from tests.plugins.grounding import transcripts
from tests.plugins.grounding.chats import flagged, said, user

from dormio import Agent
from dormio.testing import ScriptedModel, calls
from dormio_grounding import Grounding, audit, check

CODE = re.compile(r"\b(?=[A-Z]*\d)(?=\d*[A-Z])[A-Z0-9]{6,}\b|\b\d{7,}\b")


def read(path, write):
    for line in path.read_text(encoding="utf-8").splitlines():
        run = json.loads(line)
        names = (message.get("name", "") for message in run["messages"] if message["role"] == "tool")
        yield {"tools": [], "writes": set(filter(write.match, names))} | run


def swapped_identifiers(runs):
    """How many replies are flagged once a real identifier in them is swapped for one that occurs nowhere."""
    rng, flags = random.Random(0), []
    for messages in (run["messages"] for run in runs):
        results = ""
        for at, message in enumerate(messages):
            text = message.get("content") or ""
            results += text if message["role"] == "tool" else ""
            if message["role"] == "assistant" and (real := [code for code in CODE.findall(text) if code in results]):
                old = new = rng.choice(real)
                while new in json.dumps(messages):
                    new = old[:-3] + "".join(
                        rng.choice("0123456789" if c.isdigit() else "ABCDEFGHJK") for c in old[-3:]
                    )
                flags.append(bool(flagged(text.replace(old, new), messages[:at], "identifier")))
    return sum(flags), len(flags)


def accuracy(name, runs):
    print(name)
    for trial, (hits, total) in (transcripts.score(runs) | {"identifier swapped": swapped_identifiers(runs)}).items():
        if total:
            print(f"  {trial:26} {hits:4} of {total:4} flagged ({hits / total:.1%})")


def ran(number, name, result):
    call = {"id": f"c{number}", "function": {"name": name, "arguments": json.dumps({"id": f"AB{number:06}"})}}
    return [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": f"c{number}", "content": result},
    ]


def repeated(piece):
    """The same text as the user's message, a tool's result and the reply."""
    return lambda size: [
        *user(text := piece * (size // len(piece))),
        *ran(0, "cancel", text),
        *said(f"{text} I sent X91234."),
    ]


def long_conversation(size):
    turns = range(size // 100)
    return [m for n in turns for m in (*user("Cancel it."), *ran(n, "cancel", "ok"), *said(f"I cancelled AB{n:06}."))]


def many_claims_and_calls(size):
    numbers = range(size // 100)
    results = [message for n in numbers for message in ran(n, "cancel", "Error" if n % 2 else "ok")]
    return [*user("Cancel them."), *results, *said(" ".join(f"I cancelled ZZ{n:06}." for n in numbers))]


PIECES = ["a", "A1", "a-", "a.", "1,", "a=", "a@", "a/", "`", "\\", " ", "\n", "[", '"', "AB ", "http://a", "1:\n- "]
PIECES += ["I have ", "cancelled and ", "I have cancelled AB12CD, ", "ich habe storniert ", "已取消", "キャンセルし、"]
PIECES += ["the fan is on and ", "a, b and ", "(a) ", "the a no ", "It is on. ", "Fan 3, ", "a: "]
HOSTILE = {repr(piece): repeated(piece) for piece in PIECES} | {
    f.__name__: f for f in (long_conversation, many_claims_and_calls)
}


def growth():
    for name, build in HOSTILE.items():
        seconds = []
        for size in (25_000, 100_000):
            messages, start = build(size), time.process_time()
            list(audit(messages))
            seconds.append(time.process_time() - start)
        print(f"{name:30} {seconds[1] * 1000:6.0f} ms at 100,000, {seconds[1] / seconds[0]:.1f} x that at 25,000")


def cancel_order(order_id: str) -> str:
    """Cancel an order."""
    return json.dumps({"order_id": order_id, "status": "cancelled", "refund": 25})


async def share_of_a_turn(folder, name, script, ask, tools):
    """Whole turns with the default plugins, and the time that the detector took inside them."""
    inside, turns, original = [], [], Grounding.check

    async def timed(self, draft):
        start = time.perf_counter()
        findings = await original(self, draft)
        inside.append(time.perf_counter() - start)
        return findings

    Grounding.check = timed
    async with Agent(ScriptedModel(*script * 100), tools=tools, store=f"{folder}/{name}.db") as agent:
        for number in range(100):
            start = time.perf_counter()
            await agent.run(ask, scope="user:ana", conversation=f"c{number // 10}")
            turns.append(time.perf_counter() - start)
    Grounding.check = original
    check_ms, turn_ms = statistics.median(inside) * 1000, statistics.median(turns) * 1000
    print(f"{name:8} check {check_ms:.2f} ms of a {turn_ms:.1f} ms turn ({check_ms / turn_ms:.1%})")


def speed():
    check("I have cancelled 已取消。", user("しました"))  # loads the word lists
    growth()
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(share_of_a_turn(folder, "talk", ["You live in Oslo, near the harbour."], "Where do I live?", []))
        acting = [calls(("cancel_order", {"order_id": "AB12CD"})), "Order AB12CD has been cancelled and $25 refunded."]
        asyncio.run(share_of_a_turn(folder, "action", acting, "Cancel order AB12CD.", [cancel_order]))
    print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="*")
    parser.add_argument("--writes", default="book_|cancel_|update_|send_", help="how the write tools' names begin")
    parser.add_argument("--tuned-on", default="", help="leave out the runs whose writes are all among these, by commas")
    parser.add_argument("--speed", action="store_true", help="measure speed and not accuracy")
    options = parser.parse_args()
    if options.speed:
        speed()
    else:
        for folder in ("blind", "held_out", "unseen", "voices", "styles", "support"):
            accuracy(folder, list(transcripts.runs(folder)))
        for file in options.files:
            runs, tuned = read(file, re.compile(options.writes)), set(options.tuned_on.split(","))
            accuracy(file.stem, [run for run in runs if not (options.tuned_on and tuned.issuperset(run["writes"]))])
