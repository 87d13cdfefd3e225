"""Score retrieval on histories with known evidence: python -m tests.bench.recall [HISTORIES]

HISTORIES is a folder of JSON files, each with `messages` (OpenAI style, with `id` and `timestamp`) and `questions`
(each with `question`, `kind` and the `evidence` ids). The default is the model-labelled assistant_history.py.
"""

import argparse
import asyncio
import json
import tempfile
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


def stands_in(block, message):
    """The whole of a short message, or 200 characters of a long one, with its speaker and year."""
    block, text = ("".join(each.split()) for each in (block, message["content"]))
    width = len(text) if len(text) <= 400 else 200
    attributed = (
        "".join((message.get("name") or message["role"]).split()) in block and message["timestamp"][:4] in block
    )
    return attributed and any(text[start : start + width] in block for start in range(len(text) - width + 1))


async def measure(memory, history, *, sleep=True):
    """Each question's score, and the contexts of the unrelated questions."""
    scope, scores = f"bench:{history['name']}", []
    messages = {message["id"]: message for message in history["messages"]}
    await memory.add_messages(scope, history["messages"])
    if sleep:
        await memory.sleep(scope)
    for question in history["questions"]:
        found = {hit.record.message_id for hit in await memory.recall(scope, question["question"], limit=10)}
        block = await memory.context(scope, question["question"], max_tokens=1000)
        top = mean(id in found for id in question["evidence"])
        scores.append(Score(question["kind"], top, mean(stands_in(block, messages[id]) for id in question["evidence"])))
    return scores, [await memory.context(scope, question) for question in UNRELATED]


def report(title, scores):
    top, context = mean(score.top for score in scores), mean(score.context for score in scores)
    print(f"{title:16} top 10: {top:.3f}   1,000 tokens: {context:.3f}   ({len(scores)} questions)", flush=True)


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
        histories = [json.loads(path.read_bytes()) for path in sorted(arguments.histories.glob("*.json"))]
    if arguments.retell == "bursts":
        histories = [retellings.as_bursts(history) for history in histories]
    elif arguments.retell == "assistant":
        histories = [retellings.as_assistant_chats(one, [h for h in histories if h is not one]) for one in histories]
    scores, unrelated = [], []
    with tempfile.TemporaryDirectory() as folder:
        config = {"embedder": arguments.embedder} if arguments.embedder else {}
        async with Memory.open(store=f"{folder}/memory.db", config=config | {"enable": arguments.enable}) as memory:
            for history in histories:
                own, blocks = await measure(memory, history, sleep=not arguments.no_sleep)
                report(history["name"], own)
                scores, unrelated = scores + own, unrelated + blocks
    for kind in sorted({score.kind for score in scores}):
        report(kind, [score for score in scores if score.kind == kind])
    report("all", scores)
    print(f"empty context for {unrelated.count('')} of {len(unrelated)} unrelated questions")


if __name__ == "__main__":
    asyncio.run(main())
