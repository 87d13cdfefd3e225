"""What a message says about its writer, by the rules in rules.toml."""

from __future__ import annotations

import itertools
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from importlib.resources import files
from typing import Literal

from dormio.text import find_dates
from dormio_rules.clauses import Clause, asserted, frame
from dormio_rules.values import values

_LONG_AGO = timedelta(days=2 * 366)
_FIRST_PERSON = re.compile(
    r"(?i)(?:I|we|my|our|yo|me|mi|soy|vivo|tengo|trabajo|ahora|ich|mein|je?|mon|eu|o|meu|moro|sou|tenho|trabalho|agora"
    r"|chamo|mudei|я|меня|у|теперь)\b|[我私僕]|.*(?:calls? me |and I |と申します)"
)


@dataclass(frozen=True)
class Rule:
    key: str
    patterns: list[str]
    text: str | None = None
    label: str | None = None
    importance: float = 0.5
    ends: Literal["stated", "known"] | None = None
    alone: bool = True


@dataclass(frozen=True)
class Statement:
    rule: Rule
    key: str
    value: str
    """Empty if the statement names none, as "I quit my job" does not."""
    text: str
    span: tuple[int, int]


def statements(text: str, said_at: datetime) -> list[Statement]:
    """At most one statement for each key: the last, unless it only ends a value that another has replaced."""
    found: list[Statement] = []
    stated = False
    for clause in asserted(text):
        if not _FIRST_PERSON.match(clause.words):
            if not (clause.continues and stated):
                stated = False
                continue
            clause = clause._replace(words=f"I {clause.words}")
        matched = list(_match(clause, text[clause.start : clause.end]))
        stated = bool(matched)
        if matched and not _is_history(clause, said_at):
            found += matched
    if len(found) == 1 and not found[0].rule.alone and not (found[0].key == "name" and frame("greeting").match(text)):
        return []
    latest: dict[str, Statement] = {}
    for statement in found:
        earlier = latest.get(statement.key)
        if not (earlier and statement.rule.ends and not earlier.rule.ends and earlier.value != statement.value):
            latest[statement.key] = statement
    return list(latest.values())


def _is_history(clause: Clause, said_at: datetime) -> bool:
    """A move or a job of years ago may have been followed by others."""
    if not re.search(r"(?i)\b(?:moved|relocated|joined|started|began|job|left|quit)\b", clause.words):
        return False
    return any(period.end < said_at - _LONG_AGO for period in find_dates(clause.words, said_at))


def _match(clause: Clause, quote: str) -> Iterator[Statement]:
    for rule, pattern in _rules():
        if match := pattern.fullmatch(clause.words):
            groups = {name: words for name, words in match.groupdict().items() if words}
            for value in _values(groups):
                yield _statement(rule, groups | {"value": value}, quote, (clause.start, clause.end))


def _values(groups: dict[str, str]) -> list[str]:
    context = (("job", groups.get("role")), ("place", groups.get("origin")), ("place", groups.get("source")))
    if not all(values(kind, words) for kind, words in context if words):
        return []
    for name, words in groups.items():
        if name.startswith("value_"):
            return values(name.split("_")[1], words)
    return [groups.get("value", "")]


def _statement(rule: Rule, groups: dict[str, str], quote: str, span: tuple[int, int]) -> Statement:
    value = groups["value"]
    words = {name: text.lower() for name, text in groups.items()} | {"value": value}
    slugs = {name: _slug(text) for name, text in words.items()} | {"head": _slug(value.rpartition(" ")[2])}
    text = rule.text.format_map(words) if rule.text and (value or "{value}" not in rule.text) else quote
    return Statement(rule, rule.key.format_map(slugs), value, text[0].upper() + text[1:], span)


def _slug(text: str) -> str:
    words = re.findall(r"[\w+]+#?", text.casefold().replace("colour", "color"))
    return "_".join(words[1:] if words[:1] in (["to"], ["the"]) else words)


@cache
def _rules() -> list[tuple[Rule, re.Pattern[str]]]:
    listed = tomllib.loads(files(__package__).joinpath("rules.toml").read_text("utf-8"))
    numbers = itertools.count()

    def expand(pattern: str) -> str:
        pattern = re.sub(r"<<(\w+)>>", lambda part: f"(?P<value_{part[1]}_{next(numbers)}><{part[1]}>)", pattern)
        return re.sub(r"(?<!\?P)<(\w+)>", lambda part: f"(?:{expand(listed['parts'][part[1]])})", pattern)

    rules = [Rule(**rule) for rule in listed["rules"]]
    return [(rule, re.compile(expand(pattern), re.IGNORECASE)) for rule in rules for pattern in rule.patterns]
