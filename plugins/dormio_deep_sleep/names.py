"""Finds the names in texts, by rules or with spaCy."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from dormio import ConfigError, text
from dormio_deep_sleep.phase import resource

Names = dict[str, str]
"""Each name as it is written, and its type; an empty string if that is not known."""

MAX_TEXT = 20_000
MAX_WORDS = 5

_WORD = re.compile(r"[^\W\d_][\w&]*(?:[-'’][^\W\d_]\w*)*")
_POSSESSIVE = re.compile(r"['’](?:s|m|d|ll|re|ve)$")
_CODE = re.compile(r"```.*?(?:```|\Z)|https?://\S+|\S+@\S+", re.DOTALL)
_SPACY_TYPES = frozenset({"PERSON", "PER", "ORG", "GPE", "LOC", "FAC", "PRODUCT", "EVENT", "WORK_OF_ART", "MISC"})


def by_rules(texts: Sequence[str]) -> list[Names]:
    """Runs of capitalised words. A word that opens a sentence counts only if the texts never have it in lower case."""
    cleaned = [_CODE.sub(".", each[:MAX_TEXT]) for each in texts]
    lower = Counter(word for each in cleaned for word in _WORD.findall(each) if word.islower())
    runs = [list(_runs(each)) for each in cleaned]
    inside = Counter(word for found in runs for words, opens in found for word in words[opens:])

    def is_name(word: str, opens: bool) -> bool:
        if not opens:
            return inside[word] > lower[word.lower()]
        return inside[word] > lower[word.lower()] or not (lower[word.lower()] or _is_ordinary(word))

    found_names = []
    for found in runs:
        names: Names = {}
        for words, opens in found:
            if opens and len(words) > 1 and not is_name(words[0], True):
                words, opens = words[1:], False
            if len(words) <= MAX_WORDS and (len(words) > 1 or is_name(words[0], opens)):
                names[" ".join(words)] = ""
        found_names.append(names)
    return found_names


def by_spacy(texts: Sequence[str], model: str) -> list[Names]:
    documents = _pipeline(model).pipe(each[:MAX_TEXT] for each in texts)
    return [{e.text: e.label_.lower() for e in document.ents if e.label_ in _SPACY_TYPES} for document in documents]


def _runs(passage: str) -> Iterator[tuple[list[str], bool]]:
    """Each run of capitalised words, and whether it opens a sentence, a line or a quotation."""
    words: list[str] = []
    opens, end = False, 0
    for match in _WORD.finditer(passage):
        if not match.group()[0].isupper():
            continue
        word = _POSSESSIVE.sub("", match.group())
        if words and passage[end : match.start()] != " ":
            yield words, opens
            words = []
        if len(word) > 1 and word.casefold() not in _never() and text.terms(word):
            if not words:
                before = passage[max(0, match.start() - 4) : match.start()].rstrip(" ")
                opens = not before or not (before[-1].isalnum() or before[-1] == ",")
            words.append(word)
            end = match.start() + len(word)
    if words:
        yield words, opens


def _is_ordinary(word: str) -> bool:
    return word.endswith(("ing", "ly", "ed")) or not _openers().isdisjoint(text.terms(word))


@cache
def _never() -> frozenset[str]:
    return frozenset(resource("words/not_names.txt").split())


@cache
def _openers() -> frozenset[str]:
    return frozenset(text.terms(resource("words/openers.txt")))


@cache
def _pipeline(model: str) -> Any:
    try:
        import spacy

        return spacy.load(model)
    except (ImportError, OSError):
        raise ConfigError(f'entity_finder = "spacy" needs the spacy package and its pipeline "{model}"') from None
