"""Sentences that name a value in order to take it back: "I meant almonds, not cashews", "I switched from X to Y".

They are read without regard to keys. The fact that holds the named value says what they are about.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from dormio import Record, vocabulary
from dormio_rules.clauses import Clause, frame
from dormio_rules.statements import Statement, fits, rule_for, slug


@dataclass(frozen=True)
class Correction:
    old: str
    new: str
    """Empty if the words before the old value are more than a value."""
    span: tuple[int, int]
    is_change: bool
    """The old value was true once. Otherwise it was a slip."""


def corrections(clauses: Sequence[Clause]) -> Iterator[Correction]:
    for index, clause in enumerate(clauses):
        following = [each for each in clauses[index + 1 : index + 2] if each.continues]
        for parts in ([clause], [clause, *following]):
            words = ", ".join(part.words for part in parts)
            found = ((name, frame(name).fullmatch(words)) for name in ("change", "slip_reversed", "slip"))
            if match := next(((name, match) for name, match in found if match), None):
                name, groups = match
                old, new = groups["old"], groups["new"]
                # With nothing like "I meant" before it, "Use almonds, not cashews" would give a value of two words.
                is_value = groups.start("new") > 0 or len(new.split()) <= len(old.split())
                yield Correction(old, new if is_value else "", (clause.start, parts[-1].end), name == "change")
                break


def names(words: str, fact: Record) -> bool:
    """Whether the words are the fact's value, or the noun that it ends in: "cocoa" for "drinking cocoa"."""
    value, named = (slug(re.sub(r"(?i)^an? ", "", each)).removesuffix("s") for each in (_value(fact), words))
    return bool(named) and (value == named or (":" in (fact.key or "") and value.endswith(f"ing_{named}")))


def family(key: str | None) -> str:
    """`allergy` for `allergy:soy`."""
    return (key or "").partition(":")[0]


def replacement(correction: Correction, fact: Record) -> Statement | None:
    """The fact with the new value in the old one's place, if that can stand there."""
    rule, old, new = rule_for(fact.key or ""), _value(fact), re.sub(r"(?i)^an? ", "", correction.new)
    if rule is None or (correction.is_change and not rule.changes) or not fits(rule, new, old):
        return None
    article = "an" if new[0].lower() in "aeiou" else "a"
    place = re.compile(rf"(\ban? )?(?<!\w){re.escape(old)}(?!\w)", re.IGNORECASE)
    text, replaced = place.subn(lambda found: f"{article} {new}" if found[1] else new, fact.text, count=1)
    key = fact.key or ""
    if rule.key.endswith(("{value}", "{head}")):
        key = f"{family(key)}:{slug(new if rule.key.endswith('{value}') else new.rpartition(' ')[2])}"
    return Statement(rule, key, new, text, correction.span) if replaced else None


def _value(fact: Record) -> str:
    return str(vocabulary.VALUE.of(fact) or "")
