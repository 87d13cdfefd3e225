"""Whether the words around a date such as "Thursday" put it behind or ahead. The lists are in tense.toml."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from itertools import pairwise
from typing import Literal, NamedTuple

from dormio.text.analyser import is_foreign, stem
from dormio.text.spans import sentences

Direction = Literal["past", "future"]
Recurrence = Literal["weekday", "day", "season"]
"""What recurs: a day of the week or a weekend, a day of the year, or a month or season."""
_Tense = Literal["past", "future", "present", "either"]

_REACH = 200
"""The characters read on each side of a date."""
_DATE = "\0"
_WORD = re.compile(r"\0|(?:let|can|won)'[st]\b|\w+n't|'(?:s|m|d|ll|re|ve)\b|\w+|[,;:()—–]|\s-\s")
_UNAPOSTROPHISED = re.compile(
    r"\b(i(?=m\b|ve\b)|(?:^|(?<=, ))i(?:t(?=s\b)|(?=ll\b))|(?:do|did|is|was|ca|wo)n(?=t\b)|let(?=s\b))"
)
_ENGLISH_DATE = re.compile(
    r"(?i)day|\b(?:tues|thurs|fri|weeks?|weekend|months?|years?|spring|summer|autumn|fall|winter|january|february"
    r"|march|april|may|june|july|august|september|october|november|december|jan|feb|mar|apr|jun|jul|aug|sept?|oct"
    r"|nov|dec)\b"
)


class _Verb(NamedTuple):
    tense: _Tense
    place: int


def sentence_around(text: str, span: tuple[int, int]) -> tuple[str, str]:
    """What stands before and after a date in its sentence, in lower case."""
    before, after = text[max(0, span[0] - _REACH) : span[0]], text[span[1] : span[1] + _REACH]
    window = f"{before.replace(_DATE, ' ')}{_DATE}{after.replace(_DATE, ' ')}"
    sentence = next(window[start:end] for start, end in sentences(window) if end > len(before))
    before, _, after = sentence.lower().replace("’", "'").partition(_DATE)
    return before, after


def direction(before: str, date: str, after: str, recurs: Recurrence) -> Direction | None:
    """Where a date lies, from the rest of its sentence. None for a habit, and where the words do not show it."""
    sentence = f"{before} {_DATE} {after}"
    if not _ENGLISH_DATE.search(date) or is_foreign(sentence):
        return _in_another_language(sentence)
    words = _clause(_WORD.findall(_UNAPOSTROPHISED.sub(r"\1'", sentence)))
    verb = _governing(words)
    if recurs != "weekday" and _holds(words, "yearly"):
        return None
    if before.endswith("since "):
        return "past"
    if verb and verb.tense == "past":
        return _after_a_past_verb(words, verb.place)
    if _holds(words, "habits") or (verb and verb.tense == "either"):
        return None
    if verb and verb.tense == "future" and "believe" not in words:
        return "future"
    if _holds(words, "looking_back"):
        return None
    # "It is cold in January" names no one January, but "the exam is in January" does.
    is_planned = _holds(words, "plans") or (verb and stem(words[verb.place]) in _timetable())
    return "future" if is_planned or (verb and recurs != "season") else None


def _clause(words: list[str]) -> list[str]:
    """The date's clause, joined to a neighbour if it has no verb of its own."""
    starts = [0, *(place for place, word in enumerate(words) if place and _is_joint(word)), len(words)]
    clauses = [words[start:end] for start, end in pairwise(starts)]
    index = next(index for index, clause in enumerate(clauses) if _DATE in clause)
    own = clauses[index]
    if _verbs(own) or (_holds(own, "plans") and own[0] not in ("and", "or") and own[1:2] != ["like"]):
        return own
    # "We saw Rome and Pisa on Friday" is finished by what went before, and "On Friday, we met" by what follows.
    earlier = next((clause for clause in reversed(clauses[:index]) if _verbs(clause)), [])
    following = next((clause for clause in clauses[index + 1 :] if _verbs(clause)), [])
    is_fronted = all(word in ("on", "in", "this", _DATE) or _is_joint(word) for word in own)
    return own + following if following and (is_fronted or not earlier) else earlier + own


def _is_joint(word: str) -> bool:
    return word in _listed("joints") or word.strip() in ",;:()—–-"


def _governing(words: list[str]) -> _Verb | None:
    """The last verb before the date; or the one that follows it, as in "I think the talk on Friday went well"."""
    date, verbs = words.index(_DATE), _verbs(words)
    last = next((verb for verb in reversed(verbs) if verb.place < date), None)
    following = next((verb for verb in verbs if verb.place > date), None)
    if last and following and last.tense != "past" and following.tense == "past":
        return last if _holds(words[date : following.place], "subjects") else following
    return last or following


def _verbs(words: Sequence[str]) -> list[_Verb]:
    """The words of a clause that carry a tense."""
    verbs, previous = [], ""
    for place, word in enumerate(words):
        if _is_joint(word):
            previous = ""
        elif not (word in _listed("adverbs") or (word.endswith("ly") and word != "fly")):
            if tense := _tense(words, place, previous):
                verbs.append(_Verb(tense, place))
            previous = "the" if word == "'s" and not tense else word  # "Monday's meeting" is a noun
    return verbs


def _tense(words: Sequence[str], place: int, previous: str) -> _Tense | None:
    """`previous` is the word before this one, less adverbs; it is empty at the start of a clause."""
    word = words[place]
    phrase = " ".join((previous or "^", *words[place : place + 3]))
    for tense, pattern in _idioms():
        if pattern.match(phrase):
            return tense
    if word in _listed("past"):
        return "past"
    if word in _listed("future") or (not previous and word in _listed("orders")):
        return "future"
    auxiliary = words[place - 2] if place > 1 and previous in _listed("subjects") else previous  # "did I eat"
    if previous == "to" or auxiliary in ("did", "didn't", "don't") or auxiliary in _listed("future"):
        return None  # an infinitive
    if word in _listed("participles") or (word.endswith("ed") and word not in _listed("not_participles")):
        return None if previous in _listed("describing") or _will_have(words, place) else "past"
    if word in _listed("either"):
        return None if previous in _listed("describing") else "either"
    if word.endswith("ing") and previous in _listed("be") and word not in _listed("looking_back"):
        return "future"
    has_subject = previous in _listed("subjects") - {"you", "it"} and word != _DATE
    agrees = "s" in (word[-1], previous[-1:]) and previous not in ("was", "his", "this")  # "it ends", "lessons end"
    is_timetabled = agrees and stem(word) in _timetable()
    return "present" if has_subject or is_timetabled or word in _listed("present") else None


def _will_have(words: Sequence[str], place: int) -> bool:
    return words[place - 1] == "have" and words[place - 2] in ("will", "'ll", "to")


def _after_a_past_verb(words: list[str], verb: int) -> Direction | None:
    """What was arranged may be still to come: "I booked a table for Friday", "we were going to leave on Friday"."""
    date = words.index(_DATE)
    between = words[verb:date]
    if _holds(words[max(verb - 1, 0) : date], "habits"):
        return None
    if between[-1:] in (["for"], ["to"]) and "from" not in between:
        return "future" if any(_holds(between, name) for name in ("arranging", "intending", "providing")) else None
    if between[:1] == ["got"] and between[1:2] in (["a"], ["an"], ["my"]) and _holds(between, "plans"):
        return None  # "I got an interview on Friday" may mean either
    is_intended = ("to" in between and _holds(between, "intending")) or ("signed", "up") in pairwise(between)
    return None if is_intended or _holds(between, "arranging") else "past"


def _in_another_language(sentence: str) -> Direction | None:
    clause = next(part for part in re.split(r"[;，；]|, (?=\S+ \S+ \S)", sentence) if _DATE in part)
    return next((tense for tense, pattern in _other_patterns() if pattern.search(clause)), None)


def _holds(words: Sequence[str], name: str) -> bool:
    return not _listed(name).isdisjoint(words)


@cache
def _tables() -> dict[str, dict[str, str]]:
    return tomllib.loads(files(__package__).joinpath("tense.toml").read_text("utf-8"))


@cache
def _listed(name: str) -> frozenset[str]:
    return frozenset(_tables()["english"][name].split())


@cache
def _idioms() -> list[tuple[_Tense, re.Pattern[str]]]:
    idioms, tenses = _tables()["idioms"], list[_Tense](("future", "present", "either"))
    return [(tense, re.compile(rf"(?:{idioms[tense]})(?!\S)", re.VERBOSE)) for tense in tenses]


@cache
def _timetable() -> frozenset[str]:
    return frozenset(map(stem, _listed("timetable")))


@cache
def _other_patterns() -> list[tuple[Direction, re.Pattern[str]]]:
    other, tenses = _tables()["other"], list[Direction](("past", "future"))
    return [(tense, re.compile(rf"\b(?:{other[tense]})\b|{other[f'unspaced_{tense}']}", re.X)) for tense in tenses]
