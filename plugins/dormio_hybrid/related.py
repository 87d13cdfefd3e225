"""English words that are close in meaning: "pet" finds "dog". tests/bench/related_words.py makes the table."""

import gzip
from functools import cache
from importlib.resources import files

_UNRELATED = 30


@cache
def _table() -> dict[str, str]:
    packed = files(__package__).joinpath("related.tsv.gz").read_bytes()
    return dict(line.split("\t") for line in gzip.decompress(packed).decode().split("\n"))


def related(term: str) -> dict[str, float]:
    """Other terms, each with the share of a match that it is worth."""
    fields = _table().get(term, "").split()
    pairs = zip(fields[::2], fields[1::2], strict=True)
    return {other: (int(percent) - _UNRELATED) / (100 - _UNRELATED) for other, percent in pairs}
