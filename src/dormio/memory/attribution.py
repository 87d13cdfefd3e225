"""Whose words a model's paraphrase rests on."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from dormio.contracts.records import Record
from dormio.text import sentences, terms

MAX_READ = 20_000
_SUBJECT = re.compile(r"(?i)\b(?:the )?users?(?:['’]s)?\b")
_NEGATION = re.compile(r"(?i)\b(?:not|no|never|cannot|non|nicht|kein\w*|pas|não|не|нет)\b|n['’]t\b|[不没]")
# A name or a number cannot be a paraphrase. A capital that only starts a sentence is no name.
_PARTICULAR = re.compile(r"(?<=[^.!?:]\s)[A-ZÀ-ÞА-Я][\w-]*|\d+")
_CLAUSE = re.compile(r"[,;，]|\s[-–—]\s")


def words_of(statement: str) -> set[str]:
    return set(terms(_SUBJECT.sub(" ", statement)))


def says_the_same(new: str, old: str) -> bool:
    """Whether the new wording adds nothing to the old."""
    mine, theirs = words_of(new), words_of(old)
    same_sign = bool(_NEGATION.search(new)) == bool(_NEGATION.search(old))
    return same_sign and bool(mine) and mine <= theirs and 2 * len(mine) > len(theirs)


def supporter(statement: str, value: str, messages: Sequence[Record], *, asked: bool = False) -> Record | None:
    """The latest of the messages that holds the statement's names and numbers, and its value or half its words.

    Questions support nothing, unless what was `asked` for is the point.
    """
    wanted, core = words_of(statement), set(terms(value))
    particulars = words_of(" ".join(_PARTICULAR.findall(statement)))
    for message in reversed(messages):
        read = message.text[:MAX_READ]
        said = set(terms(read if asked else " ".join(_assertions(read))))
        enough = core <= said if core else bool(wanted) and 2 * len(wanted & said) >= len(wanted)
        if enough and particulars <= said:
            return message
    return None


def _assertions(message: str) -> Iterator[str]:
    for start, end in sentences(message):
        sentence = message[start:end]
        if not sentence.endswith(("?", "？")) or re.search(r"(?i)\b(?:remember|note|know) that\b", sentence):
            yield sentence
        else:  # in "I live in Oslo, what should I see?" only the last clause asks
            yield from _CLAUSE.split(sentence)[:-1]
