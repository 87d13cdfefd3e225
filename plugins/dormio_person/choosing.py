"""Puts all that might be shown in one order: by how likely it is to be needed, for each token that it costs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from heapq import nlargest
from itertools import chain
from typing import Literal

import numpy as np

from dormio import Hit, Reason, Record, Scope, Search, vocabulary
from dormio.text import count_tokens, terms

from .claims import VITAL, Claim
from .doubts import PROBABLE, telling_of_change
from .knowledge import Knowledge
from .relevance import Request, needed
from .standing import standing
from .table import Item

WARNING = 0.15
"""What it is worth to show that something which stands has ended, where showing a needed thing is worth 1."""
ENDED = 0.95
"""From this chance, the item is marked as outdated."""
RELEVANT = 0.5
"""From this chance of being needed, an item gets its day and its key."""
WHOLE_MESSAGE = 0.02
"""How often an answer needs the rest of a message, when it needs what was filed from it."""
WHOLE_IF_BEST = 0.4
"""The same for the likeliest few, which are worth having in the person's own words, all of them."""
TIGHT = 500
"""Up to this budget, room is better spent on one more statement. What lies above it decides how many those few are."""
MAX_WHOLE = 600
_ANCESTOR = 0.5
UNTELLING = 0.02
"""A message from which nothing was filed, and a reply, count for this much of their chance."""
_WELL_RECALLED = 0.25
_FEW = 20
_LINE_TOKENS = 3
_HIT_TOKENS, _EXCERPT_TOKENS = 30, 80
_SPARE = 1.25


@dataclass
class Choice:
    record: Record
    chance: float
    tokens: float
    part: Literal["relevant", "standing", "background"] = "background"
    claim: Claim | None = None
    later: list[Choice] = field(default_factory=list)
    outdated: bool = False
    recalled: Hit | None = None
    warns: float = 0
    """How likely it is to have ended something that stands."""

    @property
    def cost(self) -> float:
        """What is shown with it may be needed for its own sake, so that counts for half."""
        return self.tokens + sum(each.tokens for each in self.later) / 2

    @property
    def worth(self) -> float:
        return (self.chance + WARNING * self.warns) / self.cost

    def hit(self, also_relevant: bool) -> Hit:
        why = [Reason(signal=self.claim.sort)] if self.claim else []
        why += self.recalled.why if self.recalled else [Reason(signal="needed", score=round(self.chance, 3))]
        return Hit(
            record=self.record,
            score=self.claim.strength / 4 if self.claim else self.chance,
            why=tuple(why),
            spans=self.recalled.spans if self.recalled else (),
            outdated=self.outdated,
            part=self.part,
            also_relevant=also_relevant,
            shown_with=tuple(each.record.id for each in self.later),
        )


def chances_of(hits: Sequence[Hit]) -> dict[str, float]:
    """How likely each of the earlier retrievers' hits is to be needed."""
    found = [hit for hit in hits if hit.part == "relevant"]
    best = max((hit.score for hit in found), default=0) or 1
    return {
        hit.record.id: 0.6 * min(max(hit.score / best, 0.2), 1) / (1 + rank) ** 0.6 for rank, hit in enumerate(found)
    }


class Choosing:
    def __init__(self, search: Search, request: Request, known: Mapping[Scope, Knowledge], hits: Sequence[Hit]) -> None:
        self._search, self._request, self._known = search, request, known
        self._choices: dict[tuple[str, str], Choice] = {}
        for scope, knowledge in known.items():
            self._add_known(knowledge, own=scope in search.scope.personal)
        spare = max((search.max_tokens or 0) - TIGHT, 0)
        best = nlargest(spare // _HIT_TOKENS, (choice.chance for choice in self._choices.values()))
        self._among_the_best = min(best, default=2)
        for hit in hits:
            self._add_recalled(hit)

    def messages_wanted(self) -> dict[str, float]:
        """The messages behind the likeliest items, which may say more than was filed."""
        wanted: dict[str, float] = {}
        for choice in sorted(self._choices.values(), key=lambda choice: -choice.chance)[: self._search.limit]:
            record = choice.record
            if record.kind != "message" and record.scope == self._search.scope and record.derived_from:
                wanted.setdefault(record.derived_from[-1], choice.chance)
        return {id: chance for id, chance in wanted.items() if (self._search.scope, id) not in self._choices}

    def add_message(self, message: Record, chance: float, recalled: Hit | None = None) -> None:
        """Offer a whole message in place of its statements, unless a part of it has ended."""
        knowledge = self._known[Scope(message.scope)]
        rows = knowledge.said_in[message.id]
        if any(knowledge.stale[row] >= ENDED for row in rows) or (len(message.text) > MAX_WHOLE and not recalled):
            return
        items = [knowledge.items[row] for row in rows]
        quoted = [item for item in items if item.record.kind == vocabulary.STATEMENT]
        if [item.record.text for item in quoted] == [message.text.strip()]:
            return
        tokens = min(count_tokens(message.text), MAX_WHOLE // 4)
        more = max(tokens - sum(item.tokens for item in quoted), 0) + 2 * _LINE_TOKENS
        parts = [self._choices.get((message.scope, item.record.id)) for item in items]
        later = [each for part in parts if part for each in part.later]
        is_best = chance >= self._among_the_best or self._matches_what_was_not_filed(message, items)
        share = WHOLE_IF_BEST if is_best else WHOLE_MESSAGE
        whole = Choice(message, share * chance, more, self._part(message, chance), later=later, recalled=recalled)
        # However little it adds, it waits for the turn of its statements, whose room it takes too.
        whole.tokens = max(more, tokens * share)
        self._choices[message.scope, message.id] = whole

    def hits(self) -> list[Hit]:
        """Every standing item, and a little more than fills the budget."""
        room, chosen = _SPARE * (self._search.max_tokens or 0), {}
        for choice in sorted(self._choices.values(), key=lambda choice: -choice.worth):
            if room > 0 or choice.claim:
                room -= choice.cost
                chosen[id(choice)] = choice
        for choice in list(chosen.values()):
            chosen |= {id(each): each for each in choice.later}
        return [each.hit(each.part == "standing" and self._was_recalled(each.record)) for each in chosen.values()]

    def _add_known(self, knowledge: Knowledge, *, own: bool) -> None:
        items, chance = knowledge.items, needed(knowledge, self._request) * (1 if own else _ANCESTOR)
        search = self._search
        is_current = cache(lambda row: search.query.matches(items[row].record))
        claims = standing(knowledge, is_current, search.standing_tokens or 0, own=own)

        @cache
        def choice_of(row: int) -> Choice:
            record = items[row].record
            choice = Choice(record, float(chance[row]), items[row].tokens + _LINE_TOKENS, claim=claims.get(row))
            choice.part = "standing" if choice.claim else self._part(record, choice.chance)
            choice.outdated = bool(knowledge.stale[row] >= ENDED) and not choice.claim
            return choice

        def add(row: int, later: Iterable[int]) -> float:
            choice = self._choices[items[row].record.scope, items[row].record.id] = choice_of(row)
            choice.later = list(map(choice_of, later))
            return choice.cost

        room: float = search.standing_tokens or 0
        warnings: dict[int, float] = {}
        for row in claims:
            later = telling_of_change(knowledge, row, is_current)
            # A faint doubt must not crowd out what stands, so it goes first in the other part. So does one
            # about what is shown beside it.
            faint = {each: doubt for each, doubt in later.items() if room > 0 and doubt < PROBABLE}
            beside = [each for each in later if each not in faint]
            for doubts in (faint, *(telling_of_change(knowledge, each, is_current) for each in beside if room > 0)):
                warnings |= {each: max(doubt, warnings.get(each, 0)) for each, doubt in doubts.items()}
            room -= add(row, beside)
        for row, doubt in warnings.items():
            choice_of(row).warns = doubt
        room = _SPARE * (search.max_tokens or 0)
        likeliest = np.argsort(-chance / (knowledge.table.tokens + _LINE_TOKENS), kind="stable")
        for row in chain(warnings, map(int, likeliest)):
            if room <= 0:
                break
            if row not in claims and is_current(row):
                room -= add(row, telling_of_change(knowledge, row, is_current))

    def _add_recalled(self, hit: Hit) -> None:
        record, knowledge = hit.record, self._known.get(Scope(hit.record.scope)) if hit.record.scope else None
        chance = self._request.recalled.get(record.id, 0)
        if choice := self._choices.get((record.scope, record.id)):
            choice.recalled = hit
            if hit.part == "standing" and not choice.claim and self._may_stand(record):
                choice.part, choice.claim = "standing", VITAL
        elif knowledge and record.id in knowledge.said_in:
            rows = knowledge.said_in[record.id]
            parts = (self._choices.get((record.scope, knowledge.items[row].record.id)) for row in rows)
            self.add_message(record, max([chance, *(part.chance for part in parts if part)]), hit)
        elif not (knowledge and _answers_something_changed(record, knowledge)):
            chance *= UNTELLING if record.kind == "message" and knowledge else 1
            found = Choice(
                record,
                chance,
                min(len(record.text) // 4 + _LINE_TOKENS, _EXCERPT_TOKENS),
                "relevant",
                outdated=hit.outdated,
                recalled=hit,
            )
            self._choices[record.scope, record.id] = found

    def _matches_what_was_not_filed(self, message: Record, items: Sequence[Item]) -> bool:
        if self._request.recalled.get(message.id, 0) < _WELL_RECALLED:
            return False
        return bool(self._request.terms.intersection(terms(message.text)).difference(*(item.terms for item in items)))

    def _part(self, record: Record, chance: float) -> Literal["relevant", "background"]:
        """Among a few things each is likely to be the one needed, so there recall must have found it too."""
        among_few = len(self._known[Scope(record.scope)].items) < _FEW
        return "relevant" if (self._was_recalled(record) if among_few else chance >= RELEVANT) else "background"

    def _was_recalled(self, record: Record) -> bool:
        return not self._request.recalled.keys().isdisjoint((record.id, *record.derived_from))

    def _may_stand(self, record: Record) -> bool:
        return record.scope in self._search.scope.personal and vocabulary.ALWAYS.of(record) is not False


def _answers_something_changed(record: Record, knowledge: Knowledge) -> bool:
    """A reply echoes what it answers, and nothing would say that it no longer holds."""
    asked = (row for id in record.derived_from for row in knowledge.said_in.get(id, ()))
    return record.kind == "message" and any(knowledge.stale[row] >= PROBABLE for row in asked)
