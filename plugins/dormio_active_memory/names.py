"""The names in a statement and how it relates them, by rule: a verb between two of them."""

import re
from collections.abc import Collection
from functools import cache
from itertools import pairwise
from pathlib import Path

from dormio.text import find_names

MAX_RELATION_WORDS = 5

_SUBJECT = re.compile(r"\b(\w+)(?: [A-Z]\w+){0,4}(?= (\w+))")
_ARTICLES = ("a", "an", "the")


@cache
def _verbs() -> frozenset[str]:
    return frozenset(Path(__file__).with_name("verbs.txt").read_text("utf-8").split())


def names_in(statement: str, known: Collection[str] = ()) -> list[str]:
    """`known` holds casefolded names, which count even where any word would have a capital."""
    return [statement[start:end] for start, end in _spans(statement, known)]


def relations_in(statement: str, known: Collection[str] = ()) -> list[tuple[str, str, str]]:
    """Such as `("Ana", "WORKS_AT", "Acme")`."""
    found = []
    for (start, end), (next_start, next_end) in pairwise(_spans(statement, known)):
        words = [word for word in statement[end:next_start].split() if word not in _ARTICLES]
        if 0 < len(words) <= MAX_RELATION_WORDS and words[0] in _verbs() and all(map(str.isalpha, words)):
            found.append((statement[start:end], "_".join(words).upper(), statement[next_start:next_end]))
    return found


def _spans(statement: str, known: Collection[str]) -> list[tuple[int, int]]:
    """An ordinary word that opens a statement is a name too if it acts on one: "Billing depends on Redis"."""
    if not (spans := find_names(statement, known)):
        return []
    subjects = {word.casefold() for word, verb in _SUBJECT.findall(statement) if verb in _verbs()}
    return find_names(statement, {*known, *subjects}) if subjects else spans
