"""From what messages state and correct to facts, given what is held."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from dormio import Changes, Record, vocabulary
from dormio.text import terms
from dormio.text.voices import set_apart
from dormio_rules.clauses import Clause, asserted, in_own_voice
from dormio_rules.corrections import Correction, corrections, family, names, replacement
from dormio_rules.statements import Statement, statements

RECENT = 4
"""A bare "I meant X, not Y" is about one of the speaker's last few messages."""


@dataclass(frozen=True)
class Reading:
    message: Record
    statements: list[Statement]
    corrections: list[Correction]

    @classmethod
    def of(cls, message: Record) -> Reading:
        reading = cls._in(message, clauses := list(asserted(message.text)))
        # Telling whose voice a clause is in costs more than all the rest, and most messages state nothing.
        if (reading.statements or reading.corrections) and (kept := in_own_voice(message.text, clauses)) != clauses:
            return cls._in(message, kept)
        return reading

    @classmethod
    def _in(cls, message: Record, clauses: Sequence[Clause]) -> Reading:
        return cls(message, statements(message.text, clauses, message.local_at), list(corrections(clauses)))

    @property
    def takes_back(self) -> bool:
        """Whether it may end a fact under a key that it does not name."""
        return bool(self.corrections) or any(each.takes_back for each in self.statements)


def spellings(key: str) -> tuple[str, ...]:
    """An item's key in the singular and the plural: `allergy:peanut` is `allergy:peanuts`."""
    if not key.startswith(("allergy:", "avoids:", "likes:", "prefers:")):
        return (key,)
    return key, key.removesuffix("s") if key.endswith("s") else f"{key}s"


class Filing:
    """`said` are the user's messages, oldest first, from a little before the first that is read."""

    def __init__(self, stored: Sequence[Record], said: Sequence[Record]) -> None:
        self._stored, self._said = stored, said
        self._added: list[Record] = []
        self._ended: dict[str, Record] = {}

    @property
    def changes(self) -> Changes:
        closed = [fact for fact in self._ended.values() if fact.version]
        return Changes(add=[self._ended.get(fact.id, fact) for fact in self._added], close=closed, reason="rules")

    def take(self, reading: Reading) -> None:
        message = reading.message
        if self._is_anothers(reading):
            return
        before = self._current(message) if reading.takes_back else []
        for statement in reading.statements:
            held = self._held(message, statement.key)
            if held is None and statement.takes_back:
                kin = (fact for fact in before if family(fact.key) == family(statement.key))
                held = next((fact for fact in kin if names(statement.value, fact)), None)
            if not statement.rule.ends or _ends(statement, held):
                self._added.append(_fact(message, statement, (held and held.key) or statement.key))
        for correction in reading.corrections:
            for fact in (fact for fact in before if names(correction.old, fact)):
                self._correct(reading, correction, fact)

    def _correct(self, reading: Reading, correction: Correction, fact: Record) -> None:
        message, (start, end) = reading.message, correction.span
        # "I am allergic to almonds, not cashews" has stated the new value itself.
        stated = [each for each in reading.statements if start <= each.span[0] < end]
        new = next((each for each in stated if family(each.key) == family(fact.key)), None)
        meant = not stated and (correction.is_change or self._was_just_said(fact, message))
        if meant and (new := replacement(correction, fact)):
            self._added.append(_fact(message, new, new.key))
        if new and fact.key not in spellings(new.key):
            self._ended[fact.id] = fact.replace(until=message.at)

    def _was_just_said(self, fact: Record, message: Record) -> bool:
        """Whether the fact is from the last of the speaker's recent messages that names its value."""
        before = self._said[: [each.id for each in self._said].index(message.id)]
        own = [each for each in before if (each.speaker, each.conversation) == (message.speaker, message.conversation)]
        value = set(terms(str(vocabulary.VALUE.of(fact))))
        naming = [each for each in own[-RECENT:] if value <= set(terms(each.text))]
        return bool(naming) and naming[-1].id in fact.derived_from

    def _is_anothers(self, reading: Reading) -> bool:
        """Text set apart beside a remark about it is taken for someone else's if it would replace who the user is."""
        spans = set_apart(reading.message.text)
        for statement in reading.statements:
            if statement.rule.label == "PROFILE" and any(start <= statement.span[0] < end for start, end in spans):
                held = self._held(reading.message, statement.key)
                if held and not vocabulary.ENDED.of(held) and not set(terms(statement.value)) <= set(terms(held.text)):
                    return True
        return False

    def _theirs(self, message: Record) -> list[Record]:
        """The speaker's facts from before they spoke, oldest first."""
        speaker = (message.speaker or "").casefold()
        theirs = (fact for fact in (*self._stored, *self._added) if (fact.subject or "").casefold() == speaker)
        return sorted((fact for fact in theirs if fact.at <= message.at), key=lambda fact: fact.at)

    def _held(self, message: Record, key: str) -> Record | None:
        """The speaker's value for the key when they spoke."""
        keys = spellings(key)
        return next((fact for fact in reversed(self._theirs(message)) if fact.key in keys), None)

    def _current(self, message: Record) -> list[Record]:
        latest = {fact.key: self._ended.get(fact.id, fact) for fact in self._theirs(message)}
        return [fact for fact in latest.values() if fact.until is None or fact.until > message.at]


def _ends(statement: Statement, held: Record | None) -> bool:
    """Whether an ending is about the value that is held: leaving Acme does not end a job at Globex."""
    if held is None:
        return statement.rule.ends == "stated"
    if vocabulary.ENDED.of(held):
        return False
    named = terms(statement.value)
    return ":" in statement.key or not named or named[0] in terms(held.text)


def _fact(message: Record, statement: Statement, key: str) -> Record:
    holds: dict[str, object] = {vocabulary.ENDED: True} if statement.rule.ends else {vocabulary.VALUE: statement.value}
    return Record(
        text=statement.text,
        key=key,
        label=statement.rule.label,
        importance=statement.rule.importance,
        subject=message.speaker,
        speaker=message.speaker,
        at=message.at,
        message_id=message.message_id,
        conversation=message.conversation,
        derived_from=(message.id,),
        metadata={vocabulary.QUOTE_SPAN: list(statement.span)} | holds,
    )
