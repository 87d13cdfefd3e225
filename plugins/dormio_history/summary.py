"""The text of a summary."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files

from dormio import Record, text, vocabulary

PROMPT = files(__package__).joinpath("summarise.txt").read_text("utf-8")
FRAME = files(__package__).joinpath("frame.txt").read_text("utf-8")
MAX_SENTENCES = 40
SENTENCE_TOKENS = 60
_FENCE = re.compile(r"<(?=/?\s*(?:earlier|transcript))", re.IGNORECASE)


@dataclass(frozen=True)
class Line:
    message: Record
    sentence: str
    words: frozenset[str]

    def __str__(self) -> str:
        return f"[{self.message.local_at:%Y-%m-%d}] {self.message.speaker or self.message.source}: {self.sentence}"


def lines_of(messages: Sequence[Record], facts: Sequence[Record]) -> list[Line]:
    """What was said, a sentence a line, less flagged replies and whatever states a fact that has been replaced.

    `facts` are those made from the messages, closed ones included.
    """
    standing = {word for fact in facts if fact.until is None for word in text.terms(fact.text)}
    outdated: dict[str, set[str]] = {}
    for fact in facts:
        if fact.until is not None:
            words = set(text.terms(fact.text))
            for source in fact.derived_from:
                outdated.setdefault(source, set()).update(words - standing or words)

    lines = []
    for message in messages:
        if message.source == "tool" or vocabulary.FLAGGED.of(message):
            continue
        stale = set[str]().union(*(outdated.get(id, ()) for id in (message.id, *message.derived_from)))
        for start, end in text.sentences(message.text)[:MAX_SENTENCES]:
            sentence = text.cut(" ".join(message.text[start:end].split()), SENTENCE_TOKENS)
            terms = frozenset(text.terms(sentence))
            if terms and stale.isdisjoint(terms):
                lines.append(Line(message, sentence, terms))
    return lines


def extract(lines: Sequence[Line], max_tokens: int) -> str:
    """The lines that say most that no other does, the user's before the assistant's, in their order."""
    counts = Counter(word for line in lines for word in line.words)

    def worth(index: int) -> float:
        line = lines[index]
        rarity = sum(1 / counts[word] for word in line.words) / math.sqrt(len(line.words))
        voice = 3 if line.message.source == "user" else 1
        return rarity * voice * (0.5 if line.sentence.endswith(("?", "？")) else 1) * (1 + 0.25 * index / len(lines))

    chosen, covered = [], set[str]()
    for index in sorted(range(len(lines)), key=worth, reverse=True):
        if not lines[index].words <= covered and (cost := text.count_tokens(str(lines[index])) + 1) <= max_tokens:
            max_tokens -= cost
            covered |= lines[index].words
            chosen.append(index)
    return "\n".join(str(lines[index]) for index in sorted(chosen))


def request(previous: str, lines: Sequence[Line], max_tokens: int, room: int) -> str:
    """The prompt that asks a model for a summary, with at most `room` tokens of the conversation."""
    said = "\n".join(map(str, lines))
    said = said if text.count_tokens(said) <= room else extract(lines, room)
    return PROMPT.format(words=max_tokens * 2 // 3, earlier=_fenced(previous), transcript=_fenced(said))


def framed(summary: str, message: str) -> str:
    return FRAME.format(summary=_fenced(summary)) + "\n" + message


def _fenced(data: str) -> str:
    return _FENCE.sub("‹", data)
