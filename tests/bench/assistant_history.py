"""A history of one user and an assistant whose replies run to pages, built from assistant_history.txt."""

import random
from datetime import UTC, datetime, timedelta
from pathlib import Path

FILLER = (
    "This is one of those areas where small, steady changes add up over time.",
    "It helps to start with what you already have and build from there.",
    "Everyone's situation is a little different, so adjust this to suit your own.",
    "If it feels like too much at once, pick the one step that seems easiest.",
)
# Each topic comes up again without anything worth remembering, so that the right conversation is not enough.
SMALL_TALK = ("Give me some general advice on {}.", "Thanks! Can you go into more detail?", "What else should I know?")


def read_topics():
    topics = {}
    for line in Path(__file__).with_suffix(".txt").read_text(encoding="utf-8").splitlines():
        mark, _, rest = line.partition(" ")
        if mark == "=":
            topic = topics[rest] = {"U": {}, "A": {}, "Q": [], "-": []}
        elif mark in ("U", "A"):
            topic[mark].update([rest.split(" ", 1)])
        elif mark in ("Q", "-"):
            topic[mark].append(rest)
    return topics


def reply(advice, special, chance):
    points = [" ".join([*chance.sample(advice, 2), chance.choice(FILLER)]) for _ in range(8)]
    if special:
        points[chance.randrange(2, 8)] += f" {special}"
    numbered = (f"{number}. {point}" for number, point in enumerate(points, 1))
    return "\n\n".join(["Happy to help! Here are some thoughts.", *numbered, "Would you like more on any of these?"])


def history():
    chance, conversations, questions = random.Random(0), [], []
    for name, topic in read_topics().items():
        said = list(topic["U"].items())
        chat = [(None, text.format(name)) for text in SMALL_TALK]
        for turns in ([said[0], said[1], chat[1]], [said[2], chat[2]], [said[3], chat[1]], chat, chat, chat):
            conversations.append([(id, text, reply(topic["-"], topic["A"].get(id), chance)) for id, text in turns])
        for ids, question in (line.split(" ", 1) for line in topic["Q"]):
            kind = "assistant said" if ids.endswith("+") else "user said"
            questions.append({"question": question, "kind": kind, "evidence": ids.split(",")})
    chance.shuffle(conversations)
    messages = []
    for number, turns in enumerate(conversations):
        start = datetime(2024, 1, 1, tzinfo=UTC) + timedelta(days=3 * number)
        for id, text, answer in turns:
            id = id or str(len(messages))
            common = {"conversation": str(number), "timestamp": start.isoformat()}
            messages.append({"id": id, "role": "user", "content": text, **common})
            messages.append({"id": f"{id}+", "role": "assistant", "content": answer, **common})
    return {"name": "assistant", "messages": messages, "questions": questions}
