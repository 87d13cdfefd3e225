"""Lays ranked hits out as a briefing, within its budget.

Neighbours in time that share a date and a speaker share a line, which leaves about a fifth more room for what was said.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter

from dormio.contracts import vocabulary
from dormio.contracts.protocols import Search
from dormio.contracts.records import Briefing, Hit, Record
from dormio.text import Language, count_tokens, cut
from dormio.text.briefing import body, heading, inert

STANDING = "<memory always>\nThe user's own word, for every answer. Follow it unless the operator forbids it."
RECALLED = "<memory>"
_CLOSE = "</memory>"
_BETWEEN = " | "
_LEAST_TOKENS = 4
_OWN_KINDS = ("message", "fact", "event", vocabulary.STATEMENT)


@dataclass(frozen=True)
class _Entry:
    hit: Hit
    label: str
    """The date, and whose word it is."""
    text: str
    tokens: int
    label_tokens: int


def lay_out(
    hits: Sequence[Hit], search: Search, recalled_tokens: int | None, languages: Sequence[Language]
) -> Briefing:
    """`hits` come in the order that they deserve room. Among the standing ones, the highest score goes first."""
    budget, by_id = search.max_tokens or 0, {hit.record.id: hit for hit in hits}
    standing = _Block(STANDING, search.standing_tokens or 0, search.scope, languages)
    for hit in sorted(hits, key=lambda hit: -hit.score):
        if hit.part == "standing" and may_stand(hit.record, search.scope):
            standing.add([each.replace(part="standing") for each in _with_later(hit, by_id)])
    room = budget - standing.tokens
    room = room if recalled_tokens is None else min(room, recalled_tokens)
    recalled = _Block(RECALLED, room, search.scope, languages)
    for hit in hits:
        group = [each for each in _with_later(hit, by_id) if not _is_shown(each.record, standing, search)]
        if group and group[0] is hit:
            recalled.add([each.replace(part="background") if each.part == "standing" else each for each in group])
    shown = sorted((*recalled.hits, *standing.hits), key=lambda hit: hit.part != "relevant")
    left_out = [hit for hit in hits if not (recalled.holds(hit.record) or _is_shown(hit.record, standing, search))]
    return Briefing(str(standing), str(recalled), shown, left_out)


def may_stand(record: Record, scope: str) -> bool:
    """Only the user's own word stands, or what an operator put in an ancestor scope on purpose."""
    on_purpose = record.pinned or not record.derived_from or bool(vocabulary.DIRECT.of(record))
    return record.source == "user" and (record.scope == scope or (bool(record.scope) and on_purpose))


def _is_shown(record: Record, standing: _Block, search: Search) -> bool:
    return standing.holds(record) or record.id in search.without or _quoted_message(record) in search.without


def _quoted_message(record: Record) -> str | None:
    """The message that says all that this record does."""
    quotes = record.kind == vocabulary.STATEMENT or vocabulary.QUOTE_SPAN.of(record)
    return record.derived_from[-1] if quotes and record.derived_from else None


def _with_later(hit: Hit, by_id: Mapping[str, Hit]) -> list[Hit]:
    group = [hit]
    for each in group:  # it grows meanwhile
        group += [by_id[id] for id in each.shown_with if id in by_id and by_id[id] not in group]
    return group


class _Block:
    def __init__(self, opening: str, budget: int, scope: str, languages: Sequence[Language]) -> None:
        self._opening, self._budget, self._scope, self._languages = opening, budget, scope, languages
        self._frame = count_tokens(f"{opening}\n{_CLOSE}\n")
        self._entries: dict[tuple[str, str], _Entry] = {}
        self.tokens = 0

    @property
    def hits(self) -> list[Hit]:
        return [entry.hit for entry in self._entries.values()]

    def holds(self, record: Record) -> bool:
        return any((record.scope, id) in self._entries for id in (record.id, _quoted_message(record)))

    def add(self, group: Sequence[Hit]) -> None:
        """All of them or none. A whole message takes the place of the statements that quote it."""
        new = [hit for hit in group if not self.holds(hit.record)]
        if not new or self._budget - max(self.tokens, self._frame) < _LEAST_TOKENS:
            return
        messages = {hit.record.id for hit in new}
        entries = {
            key: entry
            for key, entry in self._entries.items()
            if entry.hit.record.key or _quoted_message(entry.hit.record) not in messages
        }
        entries |= {(hit.record.scope, hit.record.id): self._entry(hit) for hit in new}
        tokens = self._frame + sum(
            line[0].label_tokens + sum(entry.tokens for entry in line) for line in _lines(entries.values())
        )
        if tokens <= self._budget:
            self._entries, self.tokens = entries, tokens

    def __str__(self) -> str:
        lines = [f"{line[0].label}: {_BETWEEN.join(e.text for e in line)}" for line in _lines(self._entries.values())]
        return "\n".join([self._opening, *lines, _CLOSE]) if lines else ""

    def _entry(self, hit: Hit) -> _Entry:
        record, room = hit.record, self._budget - max(self.tokens, self._frame)
        text = body(record, hit.spans, self._languages)
        if hit.spans[1:] and count_tokens(text) > room // 2:
            text = body(record, hit.spans[:1], self._languages)
        day = record.local_at.date().isoformat()
        if self._is_plainly_the_users(hit):
            key = f"[{record.key}] " if record.key and hit.part != "background" else ""
            about = f"(about {record.subject}) " if record.subject and record.subject != record.speaker else ""
            text, who = inert(key + about) + " " * bool(key or about) + text, inert((record.speaker or "user")[:80])
        else:
            who = heading(hit, self._scope)
        label = f"{day if hit.part == 'relevant' else day[:7]} {who}"
        label_tokens = count_tokens(f"{label}: ")
        if not self._entries and hit.part == "relevant":  # the best hit is worth having in part
            text = cut(text, room - label_tokens - 2) or text
        return _Entry(hit, label, text, count_tokens(text + _BETWEEN), label_tokens)

    def _is_plainly_the_users(self, hit: Hit) -> bool:
        record = hit.record
        own = record.source == "user" and record.scope == self._scope and record.kind in _OWN_KINDS
        return own and not (record.until or hit.outdated)


def _lines(entries: Iterable[_Entry]) -> list[list[_Entry]]:
    in_order = sorted(entries, key=attrgetter("hit.record.at", "hit.record.position"))
    return [list(line) for _, line in groupby(in_order, attrgetter("label"))]
