"""Whether the words in a statement's blank can be what the rule takes them for."""

import re
from collections.abc import Callable
from functools import cache
from importlib.resources import files

from dormio_rules.places import is_known

_LIST = re.compile(r",? (?:and|or) |, ")
_PAIR = re.compile(r"(?i)\b(rock|fish|mac|macaroni|salt|black|rhythm|drum|arts|gin) and ")
_LINKS = frozenset({"to", "in", "the", "of", "on", "at", "with", "and", "a", "for"})
_NOT_AN_ITEM = re.compile(
    r"(?i)(?:the|a|an|to (?:think|know|say|see|hear|ask|admit|use|keep|pay|have|go|get|make|be|bother|tell|break)"
    r"|hearing|seeing|having|getting|making|knowing|being)\b"
)
_MOST_WORDS = 5
# Places only when they have a capital.
_ALSO_WORDS = frozenset({"bath", "center", "midway", "nice", "reading", "split", "states", "turkey", "us", "wake"})


def values(kind: str, text: str) -> list[str]:
    """The values that a blank of this kind holds: several for a list, and none if any is doubtful."""
    if kind in ("things", "foods", "languages"):
        items = [item.replace("\0", " ") for item in _LIST.split(_PAIR.sub("\\1\0and\0", text))]
    else:
        items = [text]
    check = _CHECKS.get(kind)
    return items if check is None or all(map(check, items)) else []


@cache
def _listed(name: str) -> frozenset[str]:
    return frozenset(files(__package__).joinpath("words", f"{name}.txt").read_text("utf-8").split())


def _avoids(text: str, *lists: str) -> bool:
    """Whether no word is in these lists; a linking word may stand inside a name, as in "Bank of Italy"."""
    words = re.findall(r"[\w'-]+", re.sub(r"\b(?:US|IT|WHO|Will|So)\b", "name", text).lower().replace("’", "'"))
    inner = [word for word in words[:-1] if word not in ("the", "of", "am")] + words[-1:]
    return all(_listed(name).isdisjoint(word.partition("'")[0] for word in inner) for name in lists)


def _person(text: str) -> bool:
    describes = text.islower() and re.search(r"(?:ing|ed|ly)\b", text)
    return _avoids(text, "not_values", "not_names") and not describes and not re.search(r"['’]s\b", text)


def _place(text: str) -> bool:
    """A listed place, or any name that is no acronym, product or department."""
    name = text.removeprefix("the ")
    is_name = not name.islower() and not name.partition(",")[0].isupper()
    return _known_place(text) or (is_name and _avoids(text, "not_values", "not_places"))


def _known_place(text: str) -> bool:
    """For "I moved to" and "I am from", which are also said of tears, tools and teams."""
    name = text.removeprefix("the ")
    first = name.partition(",")[0]
    is_doubtful = first.isupper() or first.lower() in _listed("not_places")  # as in "HR, London"
    return name not in _ALSO_WORDS and is_known(first if is_doubtful else name)


def _firm(text: str) -> bool:
    return _avoids(re.sub(r"^an? ", "", text), "not_values", "not_firms")


def _job(text: str) -> bool:
    return text.lower().split()[-1] in _listed("jobs") and _avoids(text, "not_values", "not_job_words")


def _thing(text: str) -> bool:
    """Something general, such as "hiking in the mountains", and not "the second one" or "how you put it"."""
    words = text.lower().split()
    if len(words) > _MOST_WORDS or words[-1] in _LINKS:
        return False
    if _NOT_AN_ITEM.match(text) and not re.match(r"[Tt]he [A-Z]", text):
        return False
    return _avoids(" ".join(word for word in words if word not in _LINKS), "not_values")


def _food(text: str) -> bool:
    return len(text.split()) <= 3 and _avoids(text, "not_values")


_CHECKS: dict[str, Callable[[str], bool]] = {
    "person": _person,
    "given": _person,
    "place": _place,
    "known": _known_place,
    "firm": _firm,
    "job": _job,
    "things": _thing,
    "foods": _food,
    "languages": lambda text: text.lower() in _listed("languages"),
    "han": lambda text: not re.search("[不没沒哪什这這那你他她的吗嗎何]", text),
}
