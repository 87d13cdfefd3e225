"""When two facts say the same thing.

Embeddings put "prefers tea to coffee" beside "prefers coffee to tea", so the test is on the words: two facts are the
same only if nothing but fillers, listed synonyms and a few turns of phrase tell them apart. Every number, name and
negation therefore has to agree.
"""

from __future__ import annotations

import re
import unicodedata
from functools import cache

from dormio_deep_sleep.phase import resource

_TOKEN = re.compile(r"[-+]?\d+(?:[.,:/-]\d+)*|\w+(?:'\w+)?|[^\w\s.,;:!\"'()。，-]|(?<=\w)-(?!\w)")
_OWNER = re.compile(r"^(?:(?:the )?user(?:'s)?|i'm|i've|i|my)\s+", re.IGNORECASE)
_NEGATED = re.compile(r"\b(?:(can)(?:not|'t)|(\w+)n't)\b", re.IGNORECASE)


def gist(sentence: str) -> tuple[str, ...]:
    sentence = _OWNER.sub("", unicodedata.normalize("NFKC", sentence).replace("’", "'").strip())
    tokens = _TOKEN.findall(_NEGATED.sub(r"\1\2 not", sentence))
    words = []
    for index, token in enumerate(tokens):
        is_name = index > 0 and not token.islower()
        # A closing "a" is a name too: "takes vitamin a".
        if is_name or index == len(tokens) - 1 or token.lower() not in _fillers():
            words.append(token.casefold() if is_name else _synonyms().get(token.casefold(), token.casefold()))
    if words[:1] == ["is"] or (words[:1] == ["has"] and "allergy" in words):
        words = words[1:]
    if len(words) == 3 and words[:2] == ["allergy", "to"]:
        words = [words[2], "allergy"]
    if len(words) == 2 and words[1] == "allergy":
        words[0] = words[0].removesuffix("s")
    return tuple(words)


@cache
def _fillers() -> frozenset[str]:
    return frozenset(resource("words/fillers.txt").split())


@cache
def _synonyms() -> dict[str, str]:
    lines = [line.split() for line in resource("words/synonyms.txt").splitlines()]
    return {word: line[0] for line in lines for word in line}
