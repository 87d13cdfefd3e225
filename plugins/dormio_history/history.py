"""Fill `turn.history` before the prompt is built, and renew the summary behind the reply."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from dormio import Changes, ConflictError, DormioError, Host, Query, Record, Turn, vocabulary
from dormio.text import cut
from dormio_history import summary
from dormio_history.window import Settings, shorten, trim

log = logging.getLogger("dormio")

MAX_SUMMARISED = 400
"""How many messages before the window a summary is built from. Older ones are left to recall."""
MAX_MARKS = 10_000
SUMMARY_LIFE = timedelta(hours=24)


@dataclass
class Window:
    recent: list[Record]
    """The messages that no summary covers, oldest first."""
    stored: Record | None
    sound: bool
    """Whether the stored summary still says nothing that has been replaced."""


class History:
    name = "history"
    before = "*"

    def __init__(self, host: Host[Settings]) -> None:
        self._host = host
        # The id of each window's first message when there is no summary. Losing one costs only a cache miss.
        self._marks: dict[tuple[str, str], str] = {}

    async def prepare(self, turn: Turn) -> None:
        window = turn.notes[self.name] = await self._read(turn)
        start = self._trim(turn, window.recent)
        if not (kept := window.recent[start:]):
            return
        earlier = window.stored.text if window.stored else ""
        if start and not self._summarises(turn):
            self._mark(turn, kept[0].id)
        elif start or not window.sound:
            # The summary expired, or was forgotten or outdated. This one needs no model, so the reply does not wait.
            window.sound, window.recent = False, kept
            earlier = summary.extract((await self._older(turn, kept[0].position))[1], self._summary_tokens(turn))
        turn.history = shorten(kept, turn.settings.max_prompt_tokens * 5 // 8)
        if earlier:
            # In a message it leaves the system text frozen, and gives what users said no system authority.
            first = turn.history[0]
            text = summary.framed(earlier, first.text)
            turn.history[0] = first.model_copy(
                update={"text": text, "metadata": first.metadata | {vocabulary.WITH_SUMMARY: True}}
            )

    async def finish(self, turn: Turn) -> None:
        if self._summarises(turn) and (window := turn.notes.get(self.name)):
            messages = window.recent + turn.messages
            if (start := self._trim(turn, messages)) or not window.sound:
                self._host.spawn(self._renew(turn, window, messages[start].position), turn.scope)

    async def _read(self, turn: Turn) -> Window:
        """Read back to the window's start, or just past the cap. A short conversation takes one read."""
        max_turns = self._host.settings_for(turn.scope).max_turns
        kinds = ("message", "summary") if self._summarises(turn) else ("message",)
        own = {message.id for message in turn.messages}
        mark = self._marks.get((turn.scope, turn.conversation))
        limit = 2 * max_turns + 4 + len(own)
        while True:
            found = await self._find(turn, conversation=turn.conversation, kinds=kinds, order="-position", limit=limit)
            stored = next((r for r in found if r.kind == "summary" and "until_position" in r.metadata), None)
            if stored is None and len(found) == limit and self._summarises(turn):
                stored = await self._stored(turn, hidden=False)
            marked = next((record.position for record in found if record.id == mark), 0)
            start = stored.metadata["until_position"] if stored else marked
            recent = [r for r in reversed(found) if r.kind == "message" and r.position >= start and r.id not in own]
            if len(found) < limit or found[-1].position <= start or sum(r.source == "user" for r in recent) > max_turns:
                break
            limit *= 4
        while recent and recent[0].source != "user":
            del recent[0]
        return Window(recent, stored, not (stored and await self._is_outdated(turn, stored)))

    async def _stored(self, turn: Turn, *, hidden: bool) -> Record | None:
        found = await self._find(turn, conversation=turn.conversation, kinds=("summary",), hidden=hidden)
        return next((record for record in found if "until_position" in record.metadata), None)

    async def _is_outdated(self, turn: Turn, stored: Record) -> bool:
        changed = await self._find(turn, kinds=("fact",), since=stored.version, history=True)
        return any(fact.until and not set(fact.derived_from).isdisjoint(stored.derived_from) for fact in changed)

    async def _older(self, turn: Turn, position: int) -> tuple[list[Record], list[summary.Line]]:
        """The messages before this position, and what of them a summary may say."""
        limit = MAX_SUMMARISED + 4 * self._host.settings_for(turn.scope).max_turns
        found = await self._find(
            turn, conversation=turn.conversation, kinds=("message",), order="-position", limit=limit
        )
        older = [record for record in found if record.position < position][:MAX_SUMMARISED][::-1]
        facts = await self._find(turn, kinds=("fact",), derived_from=tuple(r.id for r in older), history=True)
        return older, summary.lines_of(older, facts)

    async def _renew(self, turn: Turn, window: Window, position: int) -> None:
        # Read first: if anything is forgotten from here on this record goes, and the update below fails.
        stored = await self._stored(turn, hidden=True)
        older, lines = await self._older(turn, position)
        previous = stored if window.sound and stored == window.stored else None
        if previous and await self._is_outdated(turn, previous):
            previous = None
        written = await self._ask(turn, previous, lines) or summary.extract(lines, self._summary_tokens(turn))
        record = Record(
            text=written or "Nothing of note.",
            layer="working",
            kind="summary",
            source="derived",
            conversation=turn.conversation,
            derived_from=tuple(message.id for message in older),
            searchable=False,
            metadata={"until_position": position},
        )
        now = self._host.now()
        ends = [message.expires_at for message in older if message.expires_at]
        record = record.replace(at=now, expires_at=min([now + SUMMARY_LIFE, *ends]))
        if stored:  # in place, because a deletion makes recall load the whole scope again
            renewed = {name: getattr(record, name) for name in record.model_fields_set}
            changes = Changes(update=[stored.replace(**renewed)], reason=self.name)
        else:
            changes = Changes(add=[record], reason=self.name)
        with suppress(ConflictError):
            await turn.memory.commit(turn.scope, changes)

    async def _ask(self, turn: Turn, previous: Record | None, lines: Sequence[summary.Line]) -> str:
        if self._host.settings_for(turn.scope).summary != "llm":
            return ""
        covered = previous.metadata["until_position"] if previous else 0
        new = [line for line in lines if line.message.position >= covered]
        tokens = self._summary_tokens(turn)
        prompt = summary.request(previous.text if previous else "", new, tokens, turn.settings.max_prompt_tokens // 2)
        try:
            return cut((await self._host.ask(turn.scope, prompt, purpose="summary")).strip(), tokens)
        except DormioError as error:
            log.warning("the conversation's summary is extractive this time: %s", error)
            return ""

    async def _find(self, turn: Turn, **conditions: object) -> list[Record]:
        return await turn.memory.find(turn.scope, Query.model_validate(conditions), inherited=False)

    def _mark(self, turn: Turn, id: str) -> None:
        if len(self._marks) >= MAX_MARKS:
            del self._marks[next(iter(self._marks))]
        self._marks[turn.scope, turn.conversation] = id

    def _trim(self, turn: Turn, messages: Sequence[Record]) -> int:
        return trim(messages, self._host.settings_for(turn.scope).max_turns, turn.settings.max_prompt_tokens // 2)

    def _summarises(self, turn: Turn) -> bool:
        return self._host.settings_for(turn.scope).summary != "off" and "working" in turn.settings.layers

    def _summary_tokens(self, turn: Turn) -> int:
        return min(self._host.settings_for(turn.scope).summary_tokens, turn.settings.max_prompt_tokens // 10)
