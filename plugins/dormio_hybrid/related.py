"""Words that are close in meaning or spelling. tests/bench/related_words.py makes the table of English ones.

Those are nearest neighbours within the vocabulary of all-MiniLM-L6-v2, whose licence is Apache 2.0.
"""

import gzip
from bisect import bisect_left
from functools import cache
from importlib.resources import files
from string import ascii_lowercase

_UNRELATED = 30
_SHORTEST_MISSPELT = 5


@cache
def _lines() -> list[bytes]:
    """In order, so that they need not be parsed before the first search."""
    return gzip.decompress(files(__package__).joinpath("related.tsv.gz").read_bytes()).split(b"\n")


def _entry(term: str) -> str | None:
    lines, start = _lines(), f"{term}\t".encode()
    line = lines[min(bisect_left(lines, start), len(lines) - 1)]
    return line[len(start) :].decode() if line.startswith(start) else None


def is_english(term: str) -> bool:
    return _entry(term) is not None


def slips(term: str) -> list[str]:
    """The spellings that differ by one letter after the first: dropped, added, changed, or swapped with the next."""
    if len(term) < _SHORTEST_MISSPELT or not term.isascii():
        return []
    cuts = [(term[:place], term[place:]) for place in range(1, len(term) + 1)]
    found = [head + tail[1:] for head, tail in cuts] + [head + tail[1::-1] + tail[2:] for head, tail in cuts]
    return found + [head + letter + tail[skip:] for head, tail in cuts for letter in ascii_lowercase for skip in (0, 1)]


def related(term: str) -> dict[str, float]:
    """Other terms, each with the share of a match that it is worth: "pet" finds "dog"."""
    fields = (_entry(term) or "").split()
    pairs = zip(fields[::2], fields[1::2], strict=True)
    return {other: (int(percent) - _UNRELATED) / (100 - _UNRELATED) for other, percent in pairs}
