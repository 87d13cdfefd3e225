"""What sources other than the assistant show to be so."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterable, Set
from typing import Any, NamedTuple

from dormio_grounding import results
from dormio_grounding.calls import Call
from dormio_grounding.claims import Claim
from dormio_grounding.language import Lexicon, keys, thing_keys
from dormio_grounding.mentions import ids_in
from dormio_grounding.tools import names

_LATEST = 200
"""How many facts are kept for each word."""


class Fact(NamedTuple):
    about: Set[str]
    ids: Set[str]
    says: Set[str]
    """Words and numbers, actions as `!cancel`, and a side as `!on`."""
    is_prose: bool = False
    field: Set[str] = frozenset()
    """What its own field is named for, unless that is only "state" or the like."""


class Facts:
    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        self._index: defaultdict[str, deque[Fact]] = defaultdict(lambda: deque(maxlen=_LATEST))
        self.fields: set[str] = set()
        """The words of the fields' names: what this business keeps track of."""

    def __contains__(self, word: str) -> bool:
        return word in self._index

    def _add(self, fact: Fact) -> None:
        for word in {*fact.about, *fact.ids, *fact.says}:
            self._index[word].append(fact)

    def add_claim(self, claim: Claim) -> None:
        self._add(Fact(claim.words, claim.ids, _predicate(claim) | {f"!{claim.action}"}))

    def add_result(self, call: Call) -> None:
        if call.succeeded:
            self._add_value(call.result, "", call.values | call.tool.named, call.targets, 0)
            return
        # An error may tell of a state ("the record is locked"), though of the failed action only as "already" done.
        words = self._lexicon.name((call.output or "")[: results.OPENING])
        told = results.states(words) - (set() if any(word.entry.tag == "earlier" for word in words) else call.actions)
        sides = {word.entry.side for word in words if "state" in word.entry.cues}
        self._add(Fact(keys(words), call.targets, {f"!{each}" for each in told | sides}))

    def _add_value(self, value: Any, name: str, about: Set[str], ids: Set[str], depth: int) -> None:
        """A field is about the names and identifiers of its own record, and not those of that record's siblings."""
        if isinstance(value, dict):
            labels = [each for each in (name, *value.values()) if isinstance(each, str) and len(each) <= results.PHRASE]
            about, ids = keys(self._lexicon.name(" ".join(labels[:20]))) | about, ids_in(labels[:20]) | ids
        if isinstance(value, dict | list | tuple):
            for child_name, child in value.items() if isinstance(value, dict) else ((name, item) for item in value):
                if depth < results.MAX_DEPTH:
                    self._add_value(child, str(child_name), about, ids, depth + 1)
            return
        field = self._lexicon.name(name)
        self.fields |= (named := thing_keys(field))
        own = thing_keys([word for word in field if not word.entry.side and word.word not in names("stateful")])
        # `locked: true` and `level: 2` are on, and `disabled: true` is off.
        is_on = bool(value) != any(word.entry.side == "off" for word in field)
        for line in str(value).splitlines():
            words = [] if isinstance(value, bool | None) else self._lexicon.name(line)
            sides = {"on" if is_on else "off"} if isinstance(value, int | float) else {w.entry.side for w in words}
            holds = field if value and line.lower() not in ("no", "false", "none") else []
            says = keys(words + holds) | {f"!{each}" for each in results.states(words) | results.states(holds) | sides}
            self._add(Fact(named | keys(words) | about, ids_in([line]) | ids, says, len(line) > results.PHRASE, own))

    def words_beside(self, ids: Iterable[str]) -> frozenset[str]:
        """What the records with these identifiers are called, and the other identifiers that they hold."""
        facts = [fact for each in ids for fact in self._index.get(each, ()) if each in fact.ids]
        return frozenset().union(*(fact.about for fact in facts), *(fact.ids for fact in facts))

    def about(self, claim: Claim) -> list[Fact]:
        """Of a state, only the nearest facts count: the low beams and the high beams are both beams."""
        if claim.ids & self._index.keys():
            return [fact for each in claim.ids for fact in self._index.get(each, ())]
        words = claim.topic - claim.things
        near = [(len(words & fact.about), fact) for word in claim.topic for fact in self._index.get(word, ())]
        # That a route includes tolls does not show that the route is on.
        near = [(shared, fact) for shared, fact in near if not (claim.side and fact.field) or fact.field & claim.words]
        least = max([len(words) / 2, *(shared for shared, _ in near)]) if claim.form == "state" else 0
        return [fact for shared, fact in near if shared >= least]

    def show(self, claim: Claim, *, strictly: bool = False) -> bool:
        """Where the subject is unknown any fact may, unless `strictly`; and then a deed needs a field, not a text."""
        predicate, facts, value = _predicate(claim), self.about(claim), claim.words - claim.topic - claim.things
        # Of "it is set to auto" the value says enough, whatever its field is called.
        is_a_setting = (
            claim.form == "state" and claim.actions <= {"change"} and value and not (claim.numbers or claim.fresh)
        )
        holders = [fact for fact in self._index.get(min(value), ()) if value <= fact.says] if is_a_setting else []
        if any(not fact.is_prose and "name" not in fact.field for fact in holders):
            return True
        if not facts and not (strictly and claim.subject):
            facts = [fact for word in predicate for fact in self._index.get(word, ()) if not (claim.ids and fact.ids)]
        needs_a_field = strictly and claim.form != "state"
        agree = [bool(predicate & fact.says) for fact in facts if not (needs_a_field and fact.is_prose)]
        return all(agree or [False]) if claim.side and "all" in claim.marks else any(agree)


def _predicate(claim: Claim) -> frozenset[str]:
    if claim.form == "state" and claim.numbers and claim.actions <= {"change"}:
        return claim.numbers
    if claim.form == "state" and claim.side:
        return frozenset({f"!{claim.side}"})
    actions = claim.actions - {"place"} or {claim.action, "do" if claim.action == "confirm" else ""}
    marks = {f"!{mark}" for mark in (*actions, claim.side if claim.action != "do" else "") if mark}
    return frozenset({*marks, "" if claim.actions - {"place"} else claim.deed}) - {""}
