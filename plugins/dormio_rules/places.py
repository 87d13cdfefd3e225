"""The names of towns, regions and countries. The long list is from GeoNames (CC BY 4.0) and ISO 3166-2."""

import gzip
import re
import unicodedata
from functools import cache
from importlib.resources import files

_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "ð": "d", "þ": "th"})
_PART_OF = re.compile(r"^(?:(?:north|south)?(?:east|west)?(?:ern)?|central|upstate|rural|greater) ")


def is_known(place: str) -> bool:
    """Whether any of its parts is listed: "Hallstatt, Austria" is known by its country."""
    names = (plain(part) for part in place.split(","))
    return any(not _listed().isdisjoint((name, _PART_OF.sub("", name), f"{name} city")) for name in names)


def plain(name: str) -> str:
    """One spelling for "St. Étienne" and "saint-etienne"."""
    letters = unicodedata.normalize("NFKD", name.casefold().translate(_LETTERS))
    words = re.findall(r"\w+", re.sub(r"[\u0300-\u036f.'’]", "", letters))
    return " ".join("saint" if word == "st" else word for word in words).removeprefix("the ")


@cache
def _listed() -> frozenset[str]:
    folder = files(__package__).joinpath("words")
    short = folder.joinpath("more_places.txt").read_text("utf-8").replace("\n", ",").split(",")
    return frozenset(gzip.decompress(folder.joinpath("places.txt.gz").read_bytes()).decode().splitlines()).union(
        filter(None, map(plain, short))
    )
