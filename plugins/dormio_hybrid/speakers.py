"""The words of a query that name a speaker."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from dormio.text import find_names, query_terms

Used = Callable[[Sequence[str]], list[str]]
"""Gives those of some terms that anything stored holds."""

_WORD = re.compile(r"([^\W_]{2,})(['’]s\b)?")
_LIKE_ENOUGH = 0.75
_MOST_GUESSES = 4


class Mention(NamedTuple):
    span: tuple[int, int]
    speaker: str
    possessive: bool


def mentions(text: str, names: Mapping[str, str], used: Used) -> list[Mention]:
    """`names` gives the speaker that each name stands for."""
    owners = {part: speaker for name, speaker in sorted(names.items()) for part in _parts(name)}
    words = list(_WORD.finditer(text)) if owners else []
    exact = [(word, owners[word[1].casefold()]) for word in words if word[1].casefold() in owners and _can_name(word)]
    # A word of a longer name, such as "San Diego", is short for nobody.
    alone = set(find_names(text)) if words and not exact else set()
    found = exact or [
        (word, owners[part])
        for word in [word for word in words if word.span(1) in alone][:_MOST_GUESSES]
        for part in _resembled(word[1].casefold(), owners, used)
    ]
    return [Mention(word.span(), speaker, bool(word[2])) for word, speaker in found]


def _parts(name: str) -> list[str]:
    return [word[1].casefold() for word in _WORD.finditer(name)]


def _can_name(word: re.Match[str]) -> bool:
    """One of the commonest words, such as "will", is a name only with a capital in mid-sentence."""
    return bool(query_terms(word[1])) or (word[1].istitle() and word.start() > 0)


def _resembled(word: str, names: Iterable[str], used: Used) -> list[str]:
    """The one name that a word is short for; or, if nobody has used the word, that it is another spelling of."""
    alike = [name for name in names if len(word) >= 3 and name[:2] == word[:2]]
    found = [name for name in alike if name.startswith(word)]
    if alike and not found and not used(query_terms(word)):
        found = [name for name in alike if SequenceMatcher(None, word, name).ratio() >= _LIKE_ENOUGH]
    return found if len(found) == 1 else []
