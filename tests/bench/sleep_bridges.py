"""Questions that need two messages joined by a name: python -m tests.bench.sleep_bridges HISTORY.json

Pairs such as "My dentist is Ottilie" and "Ottilie grew up in Tromsø" are planted in different sessions of a long
conversation (the format that recall.py reads). The question names neither: "Where did X's dentist grow up?". Each
thing that is told is told of several people, so only the name picks out the right message.
"""

import asyncio
import json
import random
import sys
import tempfile
from pathlib import Path

from dormio import Memory

SCOPE = "user:bench"
ROLES = "dentist landlord cousin accountant barber godmother tutor plumber niece lawyer roommate mechanic"
NAMES = "Ottilie Bashir Leocadia Thaddeus Yevgenia Kwabena Ingrid Rafferty Noor Casimir Wilhelmina Tadashi"
PLACES = "Tromsø Lisbon Dakar Quito Hobart Tbilisi Cork Osaka Cusco Ghent Split Hanoi"
TOLD = [
    ("{name} grew up in {place}, I found out.", "Where did {who}'s {role} grow up?"),
    ("{name} is off to {place} for a holiday.", "Where is {who}'s {role} going on holiday?"),
]


def planted(messages):
    """The conversation with the pairs in it, and each question with the id of the message that answers it."""
    dice, who, questions = random.Random(0), messages[0]["name"], []
    own, extra = [message for message in messages if message["name"] == who], {}
    for role, name in zip(ROLES.split(), NAMES.split(), strict=True):
        texts = [f"I saw my {role}, {name}, this week."]
        for told, asked in TOLD:
            questions.append((asked.format(who=who, role=role), f"{name}-{len(texts)}"))
            texts.append(told.format(name=name, place=dice.choice(PLACES.split())))
        for number, (text, after) in enumerate(zip(texts, dice.sample(own, len(texts)), strict=True)):
            extra.setdefault(after["id"], []).append(after | {"id": f"{name}-{number}", "content": text})
    return [each for message in messages for each in (message, *extra.get(message["id"], ()))], questions


async def main(path, embedder=None):
    messages, questions = planted(json.loads(path.read_text(encoding="utf-8"))["messages"])
    texts = {message["id"]: message["content"] for message in messages}
    with tempfile.TemporaryDirectory() as folder:
        async with Memory.open(f"{folder}/m.db", embedder=embedder) as memory:
            await memory.add_messages(SCOPE, messages)
            await memory.embed_missing(SCOPE)
            for side in ("before sleep", "after sleep"):
                if side == "after sleep":
                    await memory.sleep(SCOPE)
                top = shown = 0
                for question, answer in questions:
                    top += answer in [hit.record.message_id for hit in await memory.recall(SCOPE, question)]
                    shown += texts[answer] in await memory.context(SCOPE, question)
                print(f"{side}: of {len(questions)} answers, {top} in the top 10 and {shown} in the context")


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1])))
