"""What some English words do: order or agree, present as done or decline. `training/claims.py` makes the weights."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from importlib.resources import files
from itertools import pairwise
from math import exp

from dormio.text.wording import WordModel, word_features
from dormio_grounding.language import Token

_LONGEST = 300  # characters
_CUES = frozenset({"refusal", "trouble", "state", "motion", "writing"})


class Acts:
    """A model that shares a chance of 1 among some kinds of speech."""

    def __init__(self, name: str, *kinds: str) -> None:
        self.name, self.kinds = name, kinds
        self.model = WordModel(files(__package__) / "weights" / f"{name}.tsv.gz")

    def of(self, text: str, tokens: Sequence[Token]) -> dict[str, float]:
        odds = [exp(min(score, 50)) for score in self.model.scores(features(text, tokens))]
        return {kind: each / sum(odds) for kind, each in zip(self.kinds, odds, strict=True)}

    def strongest(self, chances: Iterable[dict[str, float]]) -> dict[str, float]:
        """For each kind, its best chance in any of several sentences."""
        found = list(chances)
        return {kind: max((each[kind] for each in found), default=0) for kind in self.kinds}


REPLY = Acts("replies", "done", "implies", "declines", "proposes", "asks", "informs", "chats")
REQUEST = Acts("requests", "orders", "hints", "agrees", "details", "asks", "chats")


def features(text: str, tokens: Sequence[Token]) -> set[str]:
    """The words, and their classes, which carry over to words that the training never had."""
    row = ["^", *map(_class_of, tokens[: _LONGEST // 5]), "$"]
    runs = (*row, *map(" ".join, pairwise(row)), " ".join(row[:4]))
    return word_features(text[:_LONGEST]) | {f"={run}" for run in runs}


def _class_of(token: Token) -> str:
    entry = token.entry
    if cues := entry.cues & _CUES:
        return min(cues)
    if entry.tag != "w":
        return entry.tag
    if action := entry.done or entry.ask:
        return ("thought" if action in ("think", "look") else "deed") + ("s" if entry.done else "")
    return "0" if token.word[0].isdigit() else next((end for end in ("ed", "ing") if token.word.endswith(end)), "w")
