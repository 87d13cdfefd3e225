"""Finds the names in texts, by rules or with spaCy."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Container, Sequence
from functools import cache
from typing import Any

from dormio import ConfigError
from dormio.text import find_names
from dormio.text.names import is_ordinary_word

Names = dict[str, str]
"""Each name as it is written, and its type; an empty string if that is not known."""

MAX_TEXT = 20_000

_WORD = re.compile(r"[^\W\d_]+")
_ADDRESS = re.compile(r"(?<!\S)\S*?(?:://|@)\S*")
# A heading, bold type, and the label or the whole of a short list item.
_TITLE = re.compile(r"^ *#.*|\*\*[^*\n]{1,200}\*\*|^[ \t]*(?:[-*+•]|\d+[.)]) [^:\n.]{1,60}(?::|$)", re.MULTILINE)
_SPACY_TYPES = frozenset({"PERSON", "PER", "ORG", "GPE", "LOC", "FAC", "PRODUCT", "EVENT", "WORK_OF_ART", "MISC"})


def by_rules(texts: Sequence[str]) -> list[Names]:
    """The names that these texts write with a capital more often than without, wherever in a sentence they stand.

    Any word has a capital in a title. So a name that is made of common words must also have its capitals in prose.
    """
    texts = [each[:MAX_TEXT] for each in texts]
    lower = Counter(word for each in texts for word in _WORD.findall(_ADDRESS.sub(" ", each)) if word.islower())
    capitalised = Counter[str]()
    for text in texts:
        titles = [match.span() for match in _TITLE.finditer(text)]
        for start, end in _spans(text):
            name = text[start:end].casefold()
            is_common = all(word in lower or is_ordinary_word(word) for word in name.split())
            capitalised[name] += not (is_common and any(first <= start < last for first, last in titles))
    known = {name for name, count in capitalised.items() if count > lower[name]}

    def is_name(name: str) -> bool:
        return name in known or (" " in name and name not in capitalised)

    return [{name: "" for name in _names(each, known) if is_name(name.casefold())} for each in texts]


def by_spacy(texts: Sequence[str], model: str) -> list[Names]:
    documents = _pipeline(model).pipe(each[:MAX_TEXT] for each in texts)
    return [{e.text: e.label_.lower() for e in document.ents if e.label_ in _SPACY_TYPES} for document in documents]


def _names(text: str, known: Container[str] = ()) -> list[str]:
    return [text[start:end] for start, end in _spans(text, known)]


def _spans(text: str, known: Container[str] = ()) -> list[tuple[int, int]]:
    """A word before "of" may be only the start of a name: "Bank of Ghana", "Lord of the Flies"."""
    spans: list[tuple[int, int]] = []
    for start, end in find_names(text, known):
        first, between = (text[slice(*spans[-1])], text[spans[-1][1] : start]) if spans else ("", "")
        if (between == " of " and is_ordinary_word(first)) or (between == " of the " and " " not in first):
            start = spans.pop()[0]
        spans.append((start, end))
    return spans


@cache
def _pipeline(model: str) -> Any:
    try:
        import spacy

        return spacy.load(model)
    except (ImportError, OSError):
        raise ConfigError(f'entity_finder = "spacy" needs the spacy package and its pipeline "{model}"') from None
