"""Well-known places: countries, regions and large cities, with those that name a time zone."""

import re
import unicodedata
from functools import cache
from importlib.resources import files
from zoneinfo import available_timezones

_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "ð": "d", "þ": "th"})
_CONTINENTS = frozenset({"Africa", "America", "Asia", "Atlantic", "Australia", "Europe", "Pacific"})
_PART_OF = re.compile(r"^(?:(?:north|south)?(?:east|west)?(?:ern)?|central|upstate|rural|greater) ")


def is_known(place: str) -> bool:
    """Whether any of its parts is listed: "Hallstatt, Austria" is known by its country."""
    names = (_plain(part) for part in place.split(","))
    return any(not _listed().isdisjoint((name, _PART_OF.sub("", name), name.removesuffix(" city"))) for name in names)


def _plain(name: str) -> str:
    """One spelling for "St. Étienne" and "saint-etienne"."""
    letters = unicodedata.normalize("NFKD", name.casefold().translate(_LETTERS))
    words = re.findall(r"\w+", re.sub(r"[\u0300-\u036f.'’]", "", letters))
    return " ".join("saint" if word == "st" else word for word in words).removeprefix("the ")


@cache
def _listed() -> frozenset[str]:
    written = files(__package__).joinpath("words", "places.txt").read_text("utf-8").replace("\n", ",").split(",")
    zones = (zone.replace("_", " ").split("/") for zone in available_timezones())
    cities = [city for area, *_, city in (zone for zone in zones if len(zone) > 1) if area in _CONTINENTS]
    return frozenset(filter(None, map(_plain, written + cities)))
