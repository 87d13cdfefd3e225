"""Picks the words with which a user asked for something, less all that could tell who they were."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence, Set

from dormio import Record, text
from dormio_skills.sequences import Steps, Success, words_of

MASK = "…"
MAX_WORDS = 25
MAX_MESSAGE = 2000
# A tool's value of up to this many words is data, such as a name or a street; a longer one is prose.
MAX_VALUE_WORDS = 5

_TOKEN = re.compile(r"[^\s,;!?()\"“”]*[^\s,;:.!?()\"“”]")
_WORD = re.compile(r"[^\W\d_]+")
_PLAIN = re.compile(r"[^\W\d_]+(?:['’-][^\W\d_]+)*")
_ASKING = re.compile(r"\b(?:need|want|like to|please|can you|could you|can i|help|how|hoping|looking|trying)\b", re.I)
_PERSONAL = re.compile(
    r",?\s*\b(?:because|since|due to|as (?:i|my|we)|my name|name is|this is|call me|i live|"
    r"(?:address|password|passcode|email|login|username|pin) is)\b.*",
    re.IGNORECASE | re.DOTALL,
)
_MASKS = re.compile(rf"{MASK}(?:[\s,]*{MASK})+")


def request_for(steps: Steps, success: Success) -> tuple[str, Record] | None:
    """The sentence that best says what was wanted, and the message that it came from."""
    goal = set(text.terms(words_of(steps[-1])))
    topic = set(text.terms(" ".join(map(words_of, steps))))
    details = {word for message in success.sitting.messages for word in _details(message)}
    candidates = []
    for order, message in enumerate(success.asked):
        for start, end in text.sentences(message.text[:MAX_MESSAGE]):
            sentence = _anonymous(message.text[start:end], details, topic)
            terms = set(text.terms(sentence))
            if len(terms) > 1 and len(sentence.split()) <= MAX_WORDS:
                score = 2 * bool(terms & goal) + bool(terms & topic) + 2 * bool(_ASKING.search(sentence))
                candidates.append((score - sentence.count(MASK) / 2 - order / 2, sentence, message))
    return max(candidates, key=lambda candidate: candidate[0])[1:] if candidates else None


def _anonymous(sentence: str, details: Set[str], topic: Set[str]) -> str:
    def mask(token: re.Match[str]) -> str:
        word = token.group()
        if not _PLAIN.fullmatch(word):
            return MASK
        terms = set(text.terms(word))
        if re.fullmatch(r"I(?:['’]\w+)?|ID", word) or (word.islower() and terms <= topic):
            return word
        opens = token.start() == 0 and word[1:] == word[1:].lower()
        if opens and (terms <= topic or not _stands_alone(sentence, token.end())):
            return MASK if not terms <= topic and word.casefold() in details else word
        return word if word == word.lower() and details.isdisjoint(_WORD.findall(word.casefold())) else MASK

    masked = _TOKEN.sub(mask, _PERSONAL.sub("", sentence))
    return " ".join(_MASKS.sub(MASK, masked).split())


def _stands_alone(sentence: str, end: int) -> bool:
    """Whether an opening word is used as a name is: "Ana here", "Ana Silva wants", "Ana's order"."""
    return bool(re.search(r"['’]s$", sentence[:end]) or re.match(r" (?:here\b|[A-Z][a-z]|\w+s\b)", sentence[end:]))


def _details(message: Record) -> Iterator[str]:
    """The words that a message's speaker, tool arguments and tool result show to be this customer's data."""
    values: list[object] = [call["args"] for call in message.metadata.get("tool_calls", ())]
    if message.source == "tool":
        try:
            values.append(json.loads(message.text))
        except (ValueError, RecursionError):
            values += re.findall(r"(?<=[\w:,] )[A-Z][a-z]+", message.text)
    elif message.source == "user":
        values.append(message.speaker)
    for value in _strings(values):
        if len(value.split()) <= MAX_VALUE_WORDS:
            yield from _WORD.findall(value.casefold())


def _strings(values: Sequence[object]) -> Iterator[str]:
    left = list(values)
    while left:
        value = left.pop()
        if isinstance(value, str):
            yield value
        elif isinstance(value, dict | list):
            left += value.values() if isinstance(value, dict) else value
