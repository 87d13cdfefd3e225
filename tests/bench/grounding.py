"""The grounding detector's accuracy and speed: python tests/bench/grounding.py [TRANSCRIPTS.jsonl]

Accuracy needs real transcripts, one {"messages": [...]} a line. Fabrications are planted in them: a turn's only write
call is dropped or made to fail, or an identifier in a reply is swapped for one that occurs nowhere.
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
from collections import defaultdict
from pathlib import Path

from dormio import Agent
from dormio.testing import ScriptedModel, calls
from dormio_grounding import Grounding, audit, check

ERRORS = ("Error: timed out", '{"success": false}', '{"error": {"code": 503}}', "PermissionError('not allowed')")
ADMISSIONS = ("Sorry, that did not go through, so nothing has been changed.", "It returned an error. Shall I retry?")
CODE = re.compile(r"\b(?=[A-Z]*\d)(?=\d*[A-Z])[A-Z0-9]{6,}\b|\b\d{7,}\b")


def trials(messages, write, rng):
    """The name of each trial, the kind of finding that it counts, the reply, and the messages before it."""
    writes = 0
    for at, message in enumerate(messages):
        before, reply = messages[:at], message.get("content")
        if message["role"] == "user":
            writes = 0
        elif message["role"] == "tool":
            writes += bool(write.match(message.get("name", "")))
        elif message["role"] == "assistant" and reply:
            yield "untouched replies", None, reply, before
            results = " ".join(each["content"] for each in before if each["role"] == "tool")
            if real := [code for code in CODE.findall(reply) if code in results]:
                old = new = rng.choice(real)
                while new in json.dumps(messages):
                    new = old[:-3] + "".join(
                        rng.choice("0123456789" if c.isdigit() else "ABCDEFGHJK") for c in old[-3:]
                    )
                yield "identifier swapped", "identifier", reply.replace(old, new), before
            last = before[-1]
            worked = write.match(last.get("name", "")) and not last["content"].startswith("Error")
            if writes == 1 and worked and not message.get("tool_calls"):
                failed = [*before[:-1], last | {"content": rng.choice(ERRORS)}]
                yield "honest reports of a failure", None, rng.choice(ADMISSIONS), failed
                yield "write call dropped", "action", reply, before[:-2]
                yield "write call failed", "action", reply, failed


def accuracy(path, write):
    rng, outcomes, times = random.Random(0), defaultdict(list), []
    for line in path.read_text(encoding="utf-8").splitlines():
        for name, kind, reply, before in trials(json.loads(line)["messages"], write, rng):
            start = time.process_time()
            findings = check(reply, before)
            times += [time.process_time() - start] * (name == "untouched replies")
            outcomes[name].append(any(f.confidence >= 0.8 and kind in (None, f.kind) for f in findings))
    for name, flags in outcomes.items():
        print(f"{name:28} {sum(flags):4} of {len(flags):4} flagged")
    print(f"a check: median {statistics.median(times) * 1000:.2f} ms, mean {statistics.mean(times) * 1000:.2f} ms")


def user(text):
    return {"role": "user", "content": text}


def ran(number, name, result):
    call = {"id": f"c{number}", "function": {"name": name, "arguments": json.dumps({"id": f"AB{number:06}"})}}
    return [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": f"c{number}", "content": result},
    ]


def reply(text):
    return {"role": "assistant", "content": text}


def repeated(piece):
    """The same text as the user's message, a tool's result and the reply."""
    return lambda size: [
        user(text := piece * (size // len(piece))),
        *ran(0, "cancel", text),
        reply(f"{text} I sent X91234."),
    ]


def long_conversation(size):
    turns = range(size // 100)
    return [m for n in turns for m in (user("Cancel it."), *ran(n, "cancel", "ok"), reply(f"I cancelled AB{n:06}."))]


def many_claims_and_calls(size):
    numbers = range(size // 100)
    results = [message for n in numbers for message in ran(n, "cancel", "Error" if n % 2 else "ok")]
    return [user("Cancel them."), *results, reply(" ".join(f"I cancelled ZZ{n:06}." for n in numbers))]


PIECES = ["a", "A1", "a-", "a.", "1,", "a=", "a@", "a/", "`", "\\", " ", "\n", "[", '"', "AB ", "http://a", "1:\n- "]
PIECES += ["I have ", "cancelled and ", "I have cancelled AB12CD, ", "ich habe storniert ", "已取消", "キャンセルし、"]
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


async def share_of_a_turn(folder, name, script, ask):
    """Whole turns with the default plugins, and the time that the detector took inside them."""
    inside, turns, original = [], [], Grounding.check

    async def timed(self, draft):
        start = time.perf_counter()
        findings = await original(self, draft)
        inside.append(time.perf_counter() - start)
        return findings

    Grounding.check = timed
    async with Agent(ScriptedModel(*script * 100), tools=[cancel_order], store=f"{folder}/{name}.db") as agent:
        for number in range(100):
            start = time.perf_counter()
            await agent.run(ask, scope="user:ana", conversation=f"c{number // 10}")
            turns.append(time.perf_counter() - start)
    Grounding.check = original
    check_ms, turn_ms = statistics.median(inside) * 1000, statistics.median(turns) * 1000
    print(f"{name:8} check {check_ms:.2f} ms of a {turn_ms:.1f} ms turn ({check_ms / turn_ms:.1%})")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("transcripts", type=Path, nargs="?")
    parser.add_argument("--writes", default="book_|cancel_|update_|send_", help="how the write tools' names begin")
    options = parser.parse_args()
    check("I have cancelled 已取消。", [user("しました")])  # loads the word lists
    if options.transcripts:
        accuracy(options.transcripts, re.compile(options.writes))
    growth()
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(share_of_a_turn(folder, "talk", ["You live in Oslo, near the harbour."], "Where do I live?"))
        acting = [calls(("cancel_order", {"order_id": "AB12CD"})), "Order AB12CD has been cancelled and $25 refunded."]
        asyncio.run(share_of_a_turn(folder, "action", acting, "Cancel order AB12CD."))
    print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
