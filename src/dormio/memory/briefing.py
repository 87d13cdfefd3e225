"""Lays ranked hits out as a briefing, within its budget.

The user's own word is one list for each year, which leaves a fifth more room than a date and a speaker on each
line would. Whatever else is shown says on its line when it was said, and by whom.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from operator import attrgetter

from dormio.contracts import vocabulary
from dormio.contracts.protocols import Search
from dormio.contracts.records import Briefing, Hit, Record
from dormio.contracts.scope import Scope
from dormio.text import Language, count_tokens, cut
from dormio.text.briefing import body, heading, inert

STANDING = "<memory always>\nHeed this in every answer, within the operator's rules."
RECALLED = "<memory>"
_OWN = "user, in order ({}):"
_CLOSE = "</memory>"
_LEAST_TOKENS = 4
_DETAIL_TOKENS = 16
_LEAST_EXCERPT = 300
_OWN_KINDS = ("message", "fact", "event", vocabulary.STATEMENT)


@dataclass(frozen=True)
class _Entry:
    hit: Hit
    line: str
    tokens: int
    heading: int | str
    """The year for the user's own word, and the day for the rest."""
    gives_way_to: str | None
    """The id of the message that would make it needless."""


def lay_out(
    hits: Sequence[Hit], search: Search, recalled_tokens: int | None, languages: Sequence[Language]
) -> Briefing:
    """`hits` come in the order that they deserve room. Among the standing ones, the highest score goes first."""
    budget, by_id = search.max_tokens or 0, {hit.record.id: hit for hit in hits}
    standing = _Block(STANDING, search.standing_tokens or 0, search.scope, languages)
    for hit in sorted(hits, key=lambda hit: -hit.score):
        if hit.part == "standing" and may_stand(hit.record, search.scope):
            group = [each for each in _with_later(hit, by_id) if may_stand(each.record, search.scope)]
            standing.add([_as(each, "standing") for each in group])
    room = budget - standing.tokens
    room = room if recalled_tokens is None else min(room, recalled_tokens)
    roomy = sum(len(hit.record.text) // 4 + _DETAIL_TOKENS for hit in hits if not standing.holds(hit.record)) <= room
    recalled = _Block(RECALLED, room, search.scope, languages, roomy)
    for hit in hits:
        group = [each for each in _with_later(hit, by_id) if not _is_shown(each.record, standing, search)]
        if group and group[0] is hit:
            recalled.add([_as(each, "background") if each.part == "standing" else each for each in group])
    shown = sorted((*recalled.hits, *standing.hits), key=lambda hit: hit.part != "relevant")
    left_out = [hit for hit in hits if not (recalled.holds(hit.record) or _is_shown(hit.record, standing, search))]
    return Briefing(str(standing), str(recalled), shown, left_out)


def _as(hit: Hit, part: str) -> Hit:
    return hit if hit.part == part else hit.model_copy(update={"part": part})


def may_stand(record: Record, scope: Scope) -> bool:
    """Only the user's own word stands, or what an operator put in an ancestor scope on purpose."""
    on_purpose = record.pinned or not record.derived_from or bool(vocabulary.DIRECT.of(record))
    return record.source == "user" and (record.scope in scope.personal or (bool(record.scope) and on_purpose))


def _is_shown(record: Record, standing: _Block, search: Search) -> bool:
    return standing.holds(record) or record.id in search.without or _quoted_message(record) in search.without


def _quoted_message(record: Record) -> str | None:
    """The message that says all that this record does."""
    quotes = record.derived_from and (record.kind == vocabulary.STATEMENT or vocabulary.QUOTE_SPAN.of(record))
    return record.derived_from[-1] if quotes else None


def _with_later(hit: Hit, by_id: Mapping[str, Hit]) -> list[Hit]:
    return [hit, *(by_id[id] for id in hit.shown_with if id in by_id)]


class _Block:
    def __init__(
        self, opening: str, budget: int, scope: Scope, languages: Sequence[Language], roomy: bool = False
    ) -> None:
        """If it is `roomy`, each line has its day and its key; if not, only those that bear on the message."""
        self._roomy = roomy
        self._opening, self._budget, self._scope, self._languages = opening, budget, scope, languages
        self._frame = count_tokens(f"{opening}\n{_CLOSE}\n")
        self._entries: dict[tuple[str, str], _Entry] = {}
        self._quoting: dict[str | None, list[tuple[str, str]]] = {}
        """For a message's id, the entries that give way to it."""
        self._headings: Counter[int | str] = Counter()
        self._lines = self.tokens = 0

    @property
    def hits(self) -> list[Hit]:
        return [entry.hit for entry in self._entries.values()]

    def holds(self, record: Record) -> bool:
        return (record.scope, record.id) in self._entries or (record.scope, _quoted_message(record)) in self._entries

    def add(self, group: Sequence[Hit]) -> None:
        """All of them or none. A whole message takes the place of the statements that quote it."""
        new = [hit for hit in group if not self.holds(hit.record)]
        room = self._budget - max(self.tokens, self._frame)
        # Most that come late cannot fit, and that shows without the work of wording them.
        least = sum(min(len(hit.record.text), _LEAST_EXCERPT) // 5 for hit in new if hit.record.kind != "message")
        if not new or room < _LEAST_TOKENS or (self._entries and least > room):
            return
        added = {(hit.record.scope, hit.record.id): self._entry(hit) for hit in new}
        gone = {key for hit in new for key in self._quoting.get(hit.record.id, ())}
        headings = self._headings.copy()
        headings.update(entry.heading for entry in added.values())
        headings.subtract(self._entries[key].heading for key in gone)
        lines = self._lines + sum(each.tokens for each in added.values()) - sum(self._entries[k].tokens for k in gone)
        tokens = self._frame + lines + sum(_heading_tokens(each) for each, count in headings.items() if count)
        if tokens <= self._budget:
            for key in gone:
                self._quoting.pop(self._entries.pop(key).gives_way_to, None)
            for key, entry in added.items():
                self._entries[key] = entry
                self._quoting.setdefault(entry.gives_way_to, []).append(key)
            self._headings, self._lines, self.tokens = headings, lines, tokens

    def __str__(self) -> str:
        in_order = sorted(self._entries.values(), key=attrgetter("hit.record.at", "hit.record.position"))
        groups: defaultdict[int | str, list[_Entry]] = defaultdict(list)
        for entry in sorted(in_order, key=lambda entry: isinstance(entry.heading, str)):
            groups[entry.heading].append(entry)
        lines = []
        for under, entries in groups.items():
            first, last = (entry.hit.record.local_at for entry in (entries[0], entries[-1]))
            months = f"{first:%Y-%m}" + f" to {last:%m}" * (first.month != last.month)
            lines += [under if isinstance(under, str) else _OWN.format(months), *(entry.line for entry in entries)]
        return "\n".join([self._opening, *lines, _CLOSE]) if lines else ""

    def _entry(self, hit: Hit) -> _Entry:
        record, room = hit.record, self._budget - max(self.tokens, self._frame)
        own, day = self._is_plainly_the_users(hit), record.local_at.date().isoformat()
        text = body(record, hit.spans, self._languages, under_year=own)
        if hit.spans[1:] and count_tokens(text) > room // 2:
            text = body(record, hit.spans[:1], self._languages, under_year=own)
        if own:
            notes = [
                day * (hit.part == "relevant" or self._roomy or record.kind == "message"),
                "(outdated)" * hit.outdated,
                f"[{record.key}]" if record.key and (hit.part != "background" or self._roomy) else "",
                f"(about {record.subject})" if record.subject else "",
            ]
            line = " ".join(["-", *map(inert, filter(None, notes)), text])
        else:
            line = f"{heading(hit, self._scope)}: {text}"
        under = record.local_at.year if own else day
        if not self._entries and hit.part == "relevant":  # the best hit is worth having in part
            shortened = cut(line, room - _heading_tokens(under) - 1)
            line = shortened if len(shortened) > len(line) - len(text) + 10 else line
        return _Entry(hit, line, count_tokens(line) + 1, under, None if record.key else _quoted_message(record))

    def _is_plainly_the_users(self, hit: Hit) -> bool:
        record = hit.record
        own = record.source == "user" and record.scope in self._scope.personal and record.kind in _OWN_KINDS
        return own and not (record.until or record.speaker)


def _least_tokens(record: Record) -> int:
    """No more than its line takes. A short text is shown whole."""
    return len(" ".join(record.text.split())) * 10 // 44 if len(record.text) <= _LEAST_EXCERPT else 0


@lru_cache(maxsize=1024)
def _heading_tokens(heading: int | str) -> int:
    return count_tokens(_OWN.format("2000-01 to 12") if isinstance(heading, int) else heading) + 1
