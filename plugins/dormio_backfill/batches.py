"""What the model is given in one call, and what it answers."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files
from typing import Literal

from pydantic import BaseModel, Field

from dormio import Proposal, Record, vocabulary
from dormio.text import count_tokens, cut, terms

PROMPT = files(__package__).joinpath("prompt.txt").read_text("utf-8")
MAX_MESSAGES = 30
BATCH_TOKENS = 4000
MESSAGE_TOKENS = 1000
KNOWN_TOKENS = 1500
LEAD_CHARS = 300
"""How much of the assistant's message is shown: a short answer means little without the question before it."""


class Item(BaseModel):
    message: int = Field(description="The number of the message that says it.")
    text: str = ""
    kind: Literal["fact", "event", "ended"] = "fact"
    key: str | None = None
    value: str | None = None
    always: bool = Field(default=False, description="For a fact that should shape every answer.")

    def proposal(self, subject: str | None) -> Proposal:
        given = {vocabulary.VALUE: self.value, vocabulary.ALWAYS: self.always}
        return Proposal(
            kind="retraction" if self.kind == "ended" else self.kind,
            text=self.text,
            key=self.key,
            subject=subject,
            metadata={name: value for name, value in given.items() if value},
        )


class Memories(BaseModel):
    """What to remember from the messages."""

    memories: list[Item]


def tokens_of(message: Record) -> int:
    return min(count_tokens(message.text), MESSAGE_TOKENS)


def batches(messages: Sequence[Record]) -> Iterator[list[Record]]:
    """In the order in which they were said, so that a later batch can end what an earlier one filed."""
    batch, tokens = list[Record](), 0
    for message in sorted(messages, key=lambda message: (message.at, message.position)):
        if len(batch) == MAX_MESSAGES or (tokens := tokens + tokens_of(message)) > BATCH_TOKENS:
            yield batch
            batch, tokens = [], tokens_of(message)
        batch.append(message)
    if batch:
        yield batch


def most_related(facts: Sequence[Record], batch: Sequence[Record]) -> list[Record]:
    """As many facts as fit: first those that share words with the batch, and among equals the keyed and the new."""
    said = {term for message in batch for term in terms(cut(message.text, MESSAGE_TOKENS))}

    def worth(fact: Record) -> tuple[object, ...]:
        return bool(fact.key) + len(said.intersection(terms(f"{fact.key or ''} {fact.text}"))), fact.at

    chosen, left = [], KNOWN_TOKENS
    for fact in sorted(facts, key=worth, reverse=True):
        if (cost := count_tokens(json.dumps(_shown(fact), ensure_ascii=False))) <= left:
            chosen.append(fact)
            left -= cost
    return chosen


def describe(batch: Sequence[Record], before: Mapping[str, Sequence[Record]], known: Sequence[Record]) -> str:
    """`before` has the messages that led up to each one, by its id."""
    messages = []
    for number, message in enumerate(batch):
        lead = [each.text[-LEAD_CHARS:] for each in before[message.id][-1:] if each.source == "assistant"]
        fields = {"date": message.local_at.date().isoformat(), "by": message.speaker, "after": "".join(lead)}
        given = {name: value for name, value in fields.items() if value}
        messages.append({"message": number, **given, "text": cut(message.text, MESSAGE_TOKENS)})
    return json.dumps({"known": list(map(_shown, known)), "messages": messages}, ensure_ascii=False)


def _shown(fact: Record) -> dict[str, str]:
    fields = {"key": fact.key, "about": fact.subject, "text": fact.text}
    return {name: value for name, value in fields.items() if value}
