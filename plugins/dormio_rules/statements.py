"""What a message says about its writer, by the rules in rules.toml."""

from __future__ import annotations

import itertools
import re
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from importlib.resources import files
from typing import Any, Literal

from dormio.text import find_dates
from dormio_rules.clauses import Clause, frame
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
    changes: bool = False


@dataclass(frozen=True)
class Statement:
    rule: Rule
    key: str
    value: str
    """Empty if the statement names none, as "I quit my job" does not."""
    text: str
    span: tuple[int, int]
    takes_back: bool = False
    """It says "anymore" or "no longer", so something like it was true."""


def statements(text: str, clauses: Sequence[Clause], said_at: datetime) -> list[Statement]:
    """At most one statement for each key: the last, unless it only ends a value that another has replaced."""
    found: list[Statement] = []
    stated = False
    for clause in clauses:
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
                yield _statement(rule, groups | {"value": value}, quote, clause)


def _values(groups: dict[str, str]) -> list[str]:
    context = (("job", groups.get("role")), ("place", groups.get("origin")), ("place", groups.get("source")))
    if not all(values(kind, words) for kind, words in context if words):
        return []
    for name, words in groups.items():
        if name.startswith("value_"):
            return values(name.split("_")[1], words)
    return [groups.get("value", "")]


def _statement(rule: Rule, groups: dict[str, str], quote: str, clause: Clause) -> Statement:
    value = groups["value"]
    words = {name: text.lower() for name, text in groups.items()} | {"value": value}
    slugs = {name: slug(text) for name, text in words.items()} | {"head": slug(value.rpartition(" ")[2])}
    text = rule.text.format_map(words) if rule.text and (value or "{value}" not in rule.text) else quote
    span, takes_back = (clause.start, clause.end), bool(frame("no_longer").search(clause.words))
    return Statement(rule, rule.key.format_map(slugs), value, text[0].upper() + text[1:], span, takes_back)


def slug(text: str) -> str:
    words = re.findall(r"[\w+]+#?", text.casefold().replace("colour", "color"))
    return "_".join(words[1:] if words[:1] in (["to"], ["the"]) else words)


def rule_for(key: str) -> Rule | None:
    """The first rule that files this key. Those that name their key, as for a relative, take any item's."""
    rules = [rule for rule, _ in _rules() if not rule.ends]
    named = (rule for rule in rules if rule.key.partition(":")[0] == key.partition(":")[0])
    open_ended = (rule for rule in rules if rule.key == "{relation}:{value}" and _is("relative|pet", key.split(":")[0]))
    return next(itertools.chain(named, open_ended), None)


def fits(rule: Rule, value: str, like: str) -> bool:
    """Whether the value could fill the rule's blank, which now holds `like`."""
    if like.isdecimal():
        return value.isdecimal()
    blank = re.search(r"(?:<|\?P<value>)<(\w+)>", " ".join(rule.patterns))
    return bool(blank and _is(blank[1], value) and values(blank[1], value) == [value])


def _is(parts: str, text: str) -> bool:
    return any(re.fullmatch(_expanded(f"<{part}>"), text, re.IGNORECASE) for part in parts.split("|"))


@cache
def _listed() -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("rules.toml").read_text("utf-8"))


def _expanded(pattern: str) -> str:
    numbers = itertools.count()
    pattern = re.sub(r"<<(\w+)>>", lambda part: f"(?P<value_{part[1]}_{next(numbers)}><{part[1]}>)", pattern)
    return re.sub(r"(?<!\?P)<(\w+)>", lambda part: f"(?:{_expanded(_listed()['parts'][part[1]])})", pattern)


@cache
def _rules() -> list[tuple[Rule, re.Pattern[str]]]:
    rules = [Rule(**rule) for rule in _listed()["rules"]]
    return [(rule, re.compile(_expanded(pattern), re.IGNORECASE)) for rule in rules for pattern in rule.patterns]
