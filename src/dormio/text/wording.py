"""Clauses, and small linear models that score them by their words. `training/` makes the weights."""

from __future__ import annotations

import gzip
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from importlib.resources.abc import Traversable
from itertools import pairwise
from math import exp
from typing import NamedTuple

from dormio.text.spans import sentences

_JOINT = re.compile(r"(?<=[,;:])\s+|(?<=\s[-–—])\s+|(?<=[，；：])")
_RUNS_ON = re.compile(r"\s+(?=(?:and|but|so|because|anyway|also|oh)\s)")
_LEAST_RUN = 45
_WORD = re.compile(r"[^\W\d_]+|0|[?!$£€%:\"\n<>]")
_DIGITS = re.compile(r"\d+")
_PLAIN = str.maketrans({"'": "", "’": "", "‘": "", "“": '"', "”": '"', "«": '"', "»": '"', "？": "?", "：": ":"})


class Clause(NamedTuple):
    start: int
    end: int
    sentence: tuple[int, int]

    def asks(self, text: str) -> bool:
        """Whether a question mark follows within its sentence."""
        return "?" in text[self.start : self.sentence[1]]

    def share_within(self, spans: Iterable[tuple[int, int]]) -> float:
        inside = sum(max(0, min(end, self.end) - max(start, self.start)) for start, end in spans)
        return inside / max(self.end - self.start, 1)


def clauses(text: str) -> Iterator[Clause]:
    """The parts of each sentence between its commas, colons and dashes; and of dictation, between its conjunctions."""
    for sentence in sentences(text):
        for part in _parted(text, *sentence, _JOINT, 1):
            for start, end in _parted(text, *part, _RUNS_ON, _LEAST_RUN):
                yield Clause(start, end, sentence)


def _parted(text: str, start: int, end: int, joints: re.Pattern[str], least: int) -> Iterator[tuple[int, int]]:
    for joint in joints.finditer(text, start, end):
        if min(joint.start() - start, end - joint.end()) >= least:
            yield start, joint.start()
            start = joint.end()
    yield start, end


def words(text: str) -> list[str]:
    """Words and telling marks, in lower case, with no apostrophes and with 0 for any number."""
    return _WORD.findall(_DIGITS.sub("0", text.translate(_PLAIN).lower()))


def word_features(text: str) -> set[str]:
    """Each word, each pair of neighbours, and the ends of long words."""
    found = words(text)
    long = [word for word in found if len(word) > 4]
    pairs = map(" ".join, pairwise(["^", *found, "$"]))
    return {*found, *pairs, *(f"~{word[-3:]}" for word in long), *(f"{word[:4]}~" for word in long)}


def feature_value(count: int) -> float:
    """What each of a text's features counts for: a little less, the more it has."""
    return float(max(count, 1) ** -0.25)


def probability(log_odds: float) -> float:
    return 1 / (1 + exp(min(-log_odds, 50)))


class WordModel:
    """A gzipped table, read on first use: a feature and its weight for each output on a line. "" is the bias."""

    def __init__(self, file: Traversable) -> None:
        self._file = file

    def __contains__(self, feature: str) -> bool:
        return feature in self._table

    def scores(self, features: Iterable[str]) -> list[float]:
        """The log-odds of each output."""
        table, given = self._table, list(features)
        known = [table[feature] for feature in given if feature in table]
        sums = map(sum, zip([0.0] * len(table[""]), *known, strict=True))
        return [bias + feature_value(len(given)) * total for bias, total in zip(table[""], sums, strict=True)]

    @cached_property
    def _table(self) -> dict[str, tuple[float, ...]]:
        rows = (line.split("\t") for line in gzip.decompress(self._file.read_bytes()).decode().splitlines())
        return {feature.replace("\\n", "\n"): tuple(map(float, weights)) for feature, *weights in rows}
