"""From ranked passages to hits: one for each record that may be shown, with replaced facts put in their place."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import accumulate
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np

from dormio import Hit, Record, Search
from dormio.text import terms
from dormio.text.analysis import ORIGIN, slot_tag

from . import weights as w
from .postings import Column
from .question import Question
from .ranking import Ranking
from .settings import Settings
from .table import Table

_MAX_SPANS = 3
# Later retrievers and filters may reorder or drop some hits, so they are given more than were asked for.
_SPARE_HITS = 10

_Reason = dict[str, Any]
"""The fields of a `Reason`. A hit makes its own from these in half the time that making each one takes."""


@dataclass
class _Candidate:
    record: Record
    rows: list[int]
    """Its passages that matched, best first."""
    score: float
    adjustments: list[_Reason] = field(default_factory=list)
    outdated: bool = False

    def adjust(self, signal: str, change: float, *path: str) -> None:
        if change:
            self.score += change
            self.adjustments.append({"signal": signal, "score": round(change, 3), "path": path})


class Selection:
    def __init__(self, table: Table, ranking: Ranking, search: Search, question: Question) -> None:
        self._table, self._ranking, self._search, self._question = table, ranking, search, question

    def hits(self, settings: Settings) -> list[Hit]:
        for_prompt = self._search.max_tokens is not None
        wanted = self._search.limit + _SPARE_HITS
        found = self._candidates(wanted + _SPARE_HITS)
        if for_prompt:
            found = self._relevant(found, settings.min_relevance)
        for candidate in found:
            self._weigh(candidate, settings.ancestor_weight)
        found = self._mark_outdated(found, keep=self._question.asks_past or not for_prompt)
        found = _without_repeats(_best_first(found), for_prompt)
        self._vary(found)
        if self._search.max_tokens is not None:
            found = self._worth_their_tokens(found, self._search.max_tokens)
        return self._as_hits(_best_first(found)[:wanted])

    def _candidates(self, wanted: int) -> list[_Candidate]:
        found: dict[tuple[str, str], _Candidate] = {}
        room = float(wanted)
        for row, score in _descending(self._ranking.score, 4 * wanted):
            record = self._table.owner(row)
            if known := found.get((record.scope, record.id)):
                has_room = len(known.rows) < _MAX_SPANS and score > known.score - w.FURTHER_SPAN_GAP
                if has_room and self._ranking.evidence([row])[0] > w.FURTHER_SPAN_EVIDENCE:
                    known.rows.append(row)
            elif self._may_show(record):
                found[record.scope, record.id] = _Candidate(record, [row], score)
                # Most long replies will give way, so they must not keep out what is to take their places.
                if (room := room - (w.LONG_REPLY_PLACE if self._gives_way(record) else 1)) <= 0:
                    break
        return list(found.values())

    def _gives_way(self, record: Record) -> bool:
        return record.source == "assistant" and len(record.text) > w.LONG and not self._question.asks_assistant

    def _weigh(self, candidate: _Candidate, ancestor_weight: float) -> None:
        record = candidate.record
        if ancestor_weight < 1:
            distance = self._search.scope.count("/") - record.scope.count("/")
            candidate.adjust("ancestor", distance * math.log(ancestor_weight) * w.SOFTNESS)
        if record.until and not self._search.query.history and self._asked_for(record):
            candidate.outdated = not self._is_true(record)
            candidate.adjust("true_then", w.TRUE_THEN * candidate.outdated)
        candidate.adjust("importance", record.importance - w.USUAL_IMPORTANCE)

    def _may_show(self, record: Record) -> bool:
        if record.id in self._search.without or not (self._search.query.matches(record) or self._asked_for(record)):
            return False
        # That someone asked the same before is no answer.
        return not (record.kind == "message" and record.text == self._search.text and record.text[-1] in "?？")

    def _asked_for(self, record: Record) -> bool:
        """Whether it is a replaced fact, and the query asks how things used to be or names a time when it was true."""
        query = self._search.query
        if record.until is None or record.key is None or query.as_of or record.at > query.now:
            return False
        start, end = record.at.timestamp(), record.until.timestamp()
        past = ((since, to) for since, to in self._question.periods if to <= query.now.timestamp())
        wanted = self._question.asks_former or any(start < to and since < end for since, to in past)
        return wanted and query.model_copy(update={"history": True}).matches(record)

    def _relevant(self, found: list[_Candidate], min_evidence: float) -> list[_Candidate]:
        """Nothing unless one hit is surely relevant; then those with some evidence, and messages close to the best."""
        found = [candidate for candidate in found if not self._is_bare_question(candidate.rows[0])]
        evidence = self._ranking.evidence([candidate.rows[0] for candidate in found])
        if not found or max(evidence) < min_evidence:
            return []
        # Among few records, being one of the best says little, so each must show more for itself.
        plenty = self._table.plenty
        some = (1 - w.EVIDENCE_RELIEF * plenty) * min_evidence
        close = found[0].score - w.CLOSE_GAP - w.CLOSE_GAP_IN_PLENTY * plenty
        return [
            candidate
            for candidate, own in zip(found, evidence, strict=True)
            if own >= some or (self._table["spoken"][candidate.rows[0]] and candidate.score > close)
        ]

    def _is_bare_question(self, row: int) -> bool:
        """Whether it only asks, in a word or two, and got no reply."""
        table = self._table
        return bool(0 < table["length"][row] <= min(table["asked"][row], 2)) and row not in table["answers"]

    def _mark_outdated(self, found: list[_Candidate], *, keep: bool) -> list[_Candidate]:
        """Put a message whose fact has changed below the current value, or leave it out if that is all it offers."""
        messages = [candidate for candidate in found if candidate.record.kind == "message"]
        origins = {ORIGIN + id for each in messages for id in (each.record.id, *each.record.derived_from)}
        derived = defaultdict(list)
        for tag, fact in self._table.tagged(list(origins)):
            derived[tag.removeprefix(ORIGIN)].append(fact)
        kept = {(candidate.record.scope, candidate.record.id): candidate for candidate in found}
        for message in messages if derived else ():
            for old in self._replaced_facts(message.record, derived):
                message.outdated = True
                new = [value for value in self._values(old) if self._is_true(value) and self._may_show(value)]
                about_it = max(self._score(fact) for fact in (old, *new)) > message.score - w.ABOUT_FACT_GAP
                if about_it and not keep:
                    kept.pop((message.record.scope, message.record.id), None)
                for value in new if about_it else ():
                    if rows := self._table.rows_of(value):
                        current = kept.setdefault((value.scope, value.id), _Candidate(value, rows[:1], message.score))
                        current.adjust(
                            "replaces", max(message.score - current.score, 0) + w.REPLACES, message.record.id
                        )
                message.adjust("outdated", w.OUTDATED if about_it else w.OUTDATED_ASIDE, old.id)
        return list(kept.values())

    def _replaced_facts(self, record: Record, derived: Mapping[str, list[Record]]) -> list[Record]:
        """The facts that a message stated, or that a reply to it echoed, and that have stopped being true."""
        when = self._search.query.as_of or self._search.query.now
        replaced = []
        for origin in (record.id, *record.derived_from):
            for fact in derived.get(origin, ()):
                ended = fact.scope == record.scope and fact.until is not None and fact.until <= when
                if ended and (origin == record.id or _share(fact, record) > 0):
                    replaced.append(fact)
        return replaced

    def _values(self, fact: Record) -> list[Record]:
        return [value for _, value in self._table.tagged([slot_tag(fact)])]

    def _is_true(self, fact: Record) -> bool:
        when = self._search.query.as_of or self._search.query.now
        return fact.at <= when and (fact.until is None or fact.until > when) and not fact.archived

    def _score(self, record: Record) -> float:
        return max((float(self._ranking.score[row]) for row in self._table.rows_of(record)), default=-math.inf)

    def _span(self, row: int) -> tuple[int, int]:
        return self._table["start"].item(row), self._table["end"].item(row)

    def _vary(self, found: list[_Candidate]) -> None:
        """Each further hit from one conversation counts for a little less; each further long reply, much less."""
        sessions: defaultdict[int, int] = defaultdict(int)
        replies = 0
        for candidate in _best_first(found):
            record, session = candidate.record, self._table["session"].item(candidate.rows[0])
            crowding = 0.0 if self._search.max_tokens else w.SAME_CONVERSATION * math.log1p(sessions[session])
            sessions[session] += 1
            if self._gives_way(record):
                crowding += w.FURTHER_LONG_REPLY * replies
                replies += 1
            candidate.adjust("variety", -crowding)

    def _worth_their_tokens(self, found: list[_Candidate], max_tokens: int) -> list[_Candidate]:
        """A little more than fills a prompt, by likelihood for each token spent, which packs the most evidence in."""
        lengths = {}
        for candidate in found:
            start, end = self._span(candidate.rows[0])
            lengths[id(candidate)] = end - start
            candidate.adjust("length", w.LENGTH * math.log(max((end - start) / w.SHORT, 1)))
        found = _best_first(found)
        totals = list(accumulate(lengths[id(candidate)] for candidate in found))
        return found[: bisect_right(totals, 4 * max_tokens) + _SPARE_HITS]

    def _as_hits(self, found: list[_Candidate]) -> list[Hit]:
        rows = np.array([candidate.rows[0] for candidate in found], np.intp)
        signals = self._ranking.signals
        scores = np.array([column.take(rows) for column in signals.values()], float).round(3).T.tolist()
        return [
            self._hit(candidate, zip(signals, parts, strict=True))
            for candidate, parts in zip(found, scores, strict=True)
        ]

    def _hit(self, candidate: _Candidate, signals: Iterable[tuple[str, float]]) -> Hit:
        why: list[_Reason] = [{"signal": signal, "score": score} for signal, score in signals if abs(score) >= 0.05]
        for reason in why:
            if reason["signal"] == "answer":
                reason["path"] = self._answer_path(candidate.rows[0])
        fields = {
            "record": candidate.record,
            "score": 1 / (1 + math.exp(min((w.EVEN_ODDS - candidate.score) / w.SOFTNESS, 50))),
            "why": sorted(why + candidate.adjustments, key=itemgetter("score"), reverse=True),
            "spans": [self._span(row) for row in candidate.rows],
            "outdated": candidate.outdated,
        }
        return Hit.model_validate(fields)

    def _answer_path(self, row: int) -> tuple[str, ...]:
        asked = self._table["answers"].item(row)
        return (self._table.owner(asked).id, "answered_by", self._table.owner(row).id) if asked >= 0 else ()


def _descending(scores: Column, first: int) -> Iterator[tuple[int, float]]:
    """Rows and their scores, best first. Most queries need only the first few, so the rest are sorted on demand."""
    floor = np.partition(scores, -first)[-first] if len(scores) > first else -np.inf
    for low, high in ((floor, np.inf), (-np.inf, floor)):
        rows = np.flatnonzero((scores > low) & (scores <= high))[::-1]
        rows = rows[np.argsort(-scores[rows], kind="stable")]
        # Rounding lets equal scores tie, in whatever order their parts were added.
        yield from zip(rows.tolist(), scores[rows].round(4).tolist(), strict=True)


def _best_first(found: Iterable[_Candidate]) -> list[_Candidate]:
    """Of equals, the later."""
    return sorted(found, key=attrgetter("score", "record.at"), reverse=True)


def _share(fact: Record, message: Record) -> float:
    """How much of a fact's wording stands in a message."""
    wording = set(terms(fact.text)) - set(terms(f"{fact.subject or ''} user"))
    return len(wording.intersection(terms(message.text))) / max(len(wording), 1)


def _without_repeats(found: list[_Candidate], for_prompt: bool) -> list[_Candidate]:
    """Give a fact and the message that stated it one place: the better of their two.

    The message takes it if it says more than the fact, which a prompt should not lose.
    """
    messages = {(c.record.scope, c.record.id): c for c in found if c.record.kind == "message" and not c.outdated}
    dropped: set[int] = set()
    for fact in (candidate for candidate in found if candidate.record.kind == "fact"):
        for origin in fact.record.derived_from:
            message = messages.get((fact.record.scope, origin))
            if message is None or _share(fact.record, message.record) < w.STATED_SHARE:
                continue
            says_more = len(set(terms(message.record.text)) - set(terms(fact.record.text))) > 1
            if says_more and (for_prompt or message.score > fact.score):
                message.adjust("stated", max(fact.score - message.score, 0), fact.record.id)
                dropped.discard(id(message))
                dropped.add(id(fact))
                break
            fact.adjust("stated", max(message.score - fact.score, 0), origin)
            dropped.add(id(message))
    return [candidate for candidate in found if id(candidate) not in dropped]
