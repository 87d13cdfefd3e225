"""Picks the words with which a user asked for something, less all that could tell who they were."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence, Set

from dormio import Record, text, vocabulary
from dormio_skills.sequences import Sitting, Steps, Success, words_of

MASK = "…"
MAX_WORDS = 25
MAX_MESSAGE = 2000
# A tool's value of up to this many words is data, such as a name or a street; a longer one is prose.
MAX_VALUE_WORDS = 5

_TOKEN = re.compile(r"[^\s,;!?()\"“”]*[^\s,;:.!?()\"“”]")
_WORD = re.compile(r"[^\W\d_]+")
_PLAIN = re.compile(r"[^\W\d_]+(?:['’-][^\W\d_]+)*")
_ASKING = re.compile(r"\b(?:need|want|like to|please|(?:can|could) (?:you|i)|how|hoping|looking|trying)\b", re.I)
# Said in answer to a question of the assistant's.
_ANSWER = re.compile(rf"\b(?:(?:do not|don['’]t) (?:have|know|remember)|not sure|my [\w ]+ is (?:{MASK}|$))", re.I)
_PERSONAL = re.compile(
    r",?\s*\b(?:because|since|due to|as (?:i|my|we)|my name|name is|this is|call me|i live|"
    r"(?:address|password|passcode|email|login|username|pin) is)\b.*",
    re.IGNORECASE | re.DOTALL,
)
_MASKS = re.compile(rf"{MASK}(?:[\s,]*{MASK})+")
_HARMLESS = frozenset(
    text.terms("hi hello please need want like help assist assistance hoping looking trying proceed get make one id")
)


def shared_terms(sittings: Sequence[Sitting]) -> set[str]:
    """The terms of two conversations or more. A word that only one has used may be particular to its customer."""
    counts = Counter(
        term
        for sitting in sittings
        for term in {t for m in sitting.messages if m.source != "tool" for t in text.terms(m.text[:MAX_MESSAGE])}
    )
    return {term for term, count in counts.items() if count >= min(2, len(sittings))}


def request_for(steps: Steps, success: Success, shared: Set[str]) -> tuple[str, Record] | None:
    """The sentence that best says what was wanted, and the message that it came from."""
    goal = set(text.terms(words_of(steps[-1])))
    topic = set(text.terms(" ".join(map(words_of, steps))))
    subject = topic | {term for message in success.sitting.messages for term in _tool_terms(message)}
    details = {word for message in success.sitting.messages for word in _details(message)}
    candidates = []
    for order, message in enumerate(success.asked):
        for start, end in text.sentences(message.text[:MAX_MESSAGE]):
            sentence = _anonymous(message.text[start:end], topic | _HARMLESS, shared, details)
            terms = set(text.terms(sentence))
            says_what = len(terms - _HARMLESS) > 2 or not subject.isdisjoint(terms - _HARMLESS)
            if says_what and not _ANSWER.search(sentence) and len(sentence.split()) <= MAX_WORDS:
                fit = 2 * len(terms & goal) / max(1, len(goal)) + bool(terms & topic) + min(len(terms), 4) / 4
                score = fit + 3 * bool(_ASKING.search(sentence)) - sentence.count(MASK) / 2 - order / 2
                candidates.append((score, sentence, message))
    return max(candidates, key=lambda candidate: candidate[0])[1:] if candidates else None


def _tool_terms(message: Record) -> list[str]:
    """The words in the names of a message's tools and of their arguments, which are what the work was about."""
    calls = message.metadata.get(vocabulary.TOOL_CALLS, ())
    return text.terms(" ".join(words_of(name) for call in calls for name in (call["name"], *call["args"])))


def _anonymous(sentence: str, safe: Set[str], shared: Set[str], details: Set[str]) -> str:
    def is_kept(token: re.Match[str]) -> bool:
        word = token.group()
        if re.fullmatch(r"I(?:['’]\w+)?|IDs?", word):
            return True
        opens = token.start() == 0 and word[1:] == word[1:].lower()
        if not _PLAIN.fullmatch(word) or not (opens or word == word.lower()):
            return False
        terms = set(text.terms(word)) - safe
        if not terms:
            return True
        is_name = opens and word != word.lower() and _used_as_name(sentence, token.end())
        return terms <= shared and details.isdisjoint(_WORD.findall(word.casefold())) and not is_name

    masked = _TOKEN.sub(lambda token: token.group() if is_kept(token) else MASK, _PERSONAL.sub("", sentence))
    return " ".join(_MASKS.sub(MASK, masked).split())


def _used_as_name(sentence: str, end: int) -> bool:
    """Of an opening word: "Ana here", "Ana Silva wants", "Ana's order"."""
    return bool(re.search(r"['’]s$", sentence[:end]) or re.match(r" (?:here\b|[A-Z][a-z]|\w+s\b)", sentence[end:]))


def _details(message: Record) -> Iterator[str]:
    """The words that a message's speaker, tool arguments and tool result show to be this customer's data."""
    values: list[object] = [call["args"] for call in message.metadata.get(vocabulary.TOOL_CALLS, ())]
    if message.source == "tool":
        try:
            values.append(json.loads(message.text))
        except (ValueError, RecursionError):
            values += (message.text[start:end] for start, end in text.find_names(message.text))
    elif message.source == "user":
        values.append(message.speaker)
    while values:
        value = values.pop()
        if isinstance(value, dict | list):
            values += value.values() if isinstance(value, dict) else value
        elif isinstance(value, str) and len(value.split()) <= MAX_VALUE_WORDS:
            yield from _WORD.findall(value.casefold())
