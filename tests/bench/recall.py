"""Score retrieval on histories with known evidence: python -m tests.bench.recall [HISTORIES]

HISTORIES is a folder of JSON files, each with `messages` (OpenAI style, with `id` and `timestamp`) and `questions`
(each with `question`, `kind`, the `evidence` ids, and perhaps the time it was `asked`). A file may be gzipped.
The default is the model-labelled assistant_history.py.
"""

import argparse
import asyncio
import gzip
import json
import tempfile
from datetime import UTC, datetime
from pathlib import Path
from statistics import mean
from typing import NamedTuple

from tests.bench import assistant_history, retellings

from dormio import Memory

UNRELATED = (
    "What is the derivative of the arctangent?",
    "Explain the Krebs cycle.",
    "Write a regex that matches IPv6 addresses.",
    "What is the capital of Burkina Faso?",
    "How does a transistor amplify current?",
    "How do I descale a boiler?",
)


class Score(NamedTuple):
    """The shares of one question's evidence in the top 10 and in a 1,000-token context."""

    kind: str
    top: float
    context: float
    conversations: bool
    """Whether every conversation with evidence is among the first five that the hits come from."""


class Clock:
    """The end of the day on which a question is asked, if it has one."""

    asked = None

    def __call__(self):
        if self.asked:
            return datetime.fromisoformat(self.asked).replace(hour=23, minute=59, tzinfo=UTC)
        return datetime.now(UTC)


def read(path):
    return json.loads(gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes())


def stands_in(block, message):
    """The whole of a short message, or 200 characters of a long one, with its speaker and year."""
    block, text = ("".join(each.split()) for each in (block, message["content"]))
    width = len(text) if len(text) <= 400 else 200
    attributed = (
        "".join((message.get("name") or message["role"]).split()) in block and message["timestamp"][:4] in block
    )
    return attributed and any(text[start : start + width] in block for start in range(len(text) - width + 1))


async def measure(memory, history, *, sleep=True, clock=None):
    """Each question's score, and the contexts of the unrelated questions. `clock` is the memory's."""
    scope, scores, clock = f"bench:{history['name']}", [], clock or Clock()
    messages = {message["id"]: message for message in history["messages"]}
    await memory.add_messages(scope, history["messages"])
    if sleep:
        await memory.sleep(scope)
    for question in history["questions"]:
        clock.asked = question.get("asked")
        scores.append(await score(memory, scope, question, messages))
    clock.asked = None
    return scores, [await memory.context(scope, question) for question in UNRELATED]


async def score(memory, scope, question, messages):
    text, evidence = question["question"], [messages[id] for id in question["evidence"]]
    found = {hit.record.message_id for hit in await memory.recall(scope, text, limit=10)}
    block = await memory.context(scope, text, max_tokens=1000)
    ranked = dict.fromkeys(hit.record.conversation for hit in await memory.recall(scope, text, limit=50))
    needed = question.get("evidence_conversations") or [message["conversation"] for message in evidence]
    return Score(
        question["kind"],
        mean(message["id"] in found for message in evidence),
        mean(stands_in(block, message) for message in evidence),
        set(needed) <= set([*filter(None, ranked)][:5]),
    )


def report(title, scores):
    top, context, conversations = map(mean, zip(*(each[1:] for each in scores), strict=True))
    figures = f"top 10: {top:.3f}   1,000 tokens: {context:.3f}   top 5 conversations: {conversations:.3f}"
    print(f"{title:26} {figures}   ({len(scores)} questions)", flush=True)


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("histories", type=Path, nargs="?")
    parser.add_argument("--embedder", help='such as "off"')
    parser.add_argument("--enable", nargs="+", default=[], help='plugins, such as "rerank"')
    parser.add_argument("--no-sleep", action="store_true", help="score the histories as they were added")
    parser.add_argument("--retell", choices=["bursts", "assistant"], help="as another kind of history")
    arguments = parser.parse_args()
    histories = [assistant_history.history()]
    if arguments.histories:
        histories = [read(path) for path in sorted(arguments.histories.glob("*.json*"))]
    if arguments.retell == "bursts":
        histories = [retellings.as_bursts(history) for history in histories]
    elif arguments.retell == "assistant":
        histories = [retellings.as_assistant_chats(one, [h for h in histories if h is not one]) for one in histories]
    scores, unrelated, clock = [], [], Clock()
    with tempfile.TemporaryDirectory() as folder:
        config = {"enable": arguments.enable} | ({"embedder": arguments.embedder} if arguments.embedder else {})
        async with Memory.open(store=f"{folder}/memory.db", config=config, clock=clock) as memory:
            for history in histories:
                own, blocks = await measure(memory, history, sleep=not arguments.no_sleep, clock=clock)
                report(history["name"], own)
                scores, unrelated = scores + own, unrelated + blocks
    for kind in sorted({each.kind for each in scores}):
        report(kind, [each for each in scores if each.kind == kind])
    report("all", scores)
    print(f"empty context for {unrelated.count('')} of {len(unrelated)} unrelated questions")


if __name__ == "__main__":
    asyncio.run(main())
