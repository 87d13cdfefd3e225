"""Where else a claim was repeated: by the user, by the assistant, in a tool's call or result, or in another record.

A sentence that states the claim goes. One that merely holds its value goes only if the turn can have had the value from
nowhere but memory, and does not say it of someone else. The rest is doubtful: it stays, and is listed.
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from dormio.contracts import vocabulary
from dormio.contracts.records import Record
from dormio.memory.forgetting.claims import Claim, Rarity, Value
from dormio.memory.forgetting.wording import (
    CUT,
    WORDS,
    Party,
    particulars,
    sentences_of,
    shared,
    terms_of,
    without,
    words_of,
)
from dormio.text import find_names

# A value that came up within this many records, in the same conversation, is still in the model's sight.
IN_SIGHT = 20
MAX_QUESTION = 2000
# These say one thing, so they go whole. From the other kinds that the kernel knows, a sentence is cut.
WHOLE = ("fact", "event", "summary", "reminder", vocabulary.STATEMENT)
_IN_PART = ("message", "note", "skill")
_FREE_TEXT = (vocabulary.EDITED_ARGS, vocabulary.SKILL_STEPS, vocabulary.SKILL_REQUESTS, "context")

Rewrite = Callable[[str, str], str]


@dataclass
class Trail:
    """Follows one claim through the records that hold its words, which must be shown to it oldest first."""

    claim: Claim
    sources: frozenset[str]
    """The ids of the messages that it was learned from."""
    echoes_only: bool
    """Whether to leave what the user said, or filed, at other times."""
    _heard: dict[tuple[Value, str | None], int] = field(default_factory=dict)
    """Where each conversation last had a value from the user or a tool."""
    _elsewhere: set[Value] = field(default_factory=set)
    """The values that memory also holds for another reason."""
    _passed: dict[str, set[Value]] = field(default_factory=lambda: defaultdict(set))
    """By turn, the values that the model took from memory and gave to a tool."""
    _asked: dict[str, str] = field(default_factory=dict)
    """Each turn's question."""

    def follow(self, record: Record, question: Record | None) -> Record | None:
        """The record without the claim, or None if nothing of it stays."""
        left: Record | None = record
        if question:
            self._asked[question.id] = question.text[:MAX_QUESTION]
        is_spared = self.echoes_only and record.source == "user"
        if record.kind in WHOLE and not is_spared:
            left = record if self._without(record, "", record.text) == record.text else None
        elif record.kind in _IN_PART and not is_spared:
            left = rewritten(record, lambda name, text: self._without(record, name, text))
        if left and left.source in ("user", "tool", "document") and left.kind != "entity":
            for value in (value for value in self.claim.values if value.is_in(left.text)):
                self._heard[value, left.conversation] = left.position
                self._elsewhere |= {value} if left.source != "tool" else set()
        return left

    def _without(self, record: Record, name: str, text: str) -> str:
        if not self.claim.may_be_in(text):
            return text
        if record.source == "assistant" and name and self._is_passed(record, name, text):
            return CUT
        return without(text, [span for span in sentences_of(text) if self._tells(record, text[slice(*span)])])

    def _is_passed(self, record: Record, name: str, argument: str) -> bool:
        """Whether a tool's argument is nothing but a value from memory, or a short phrase around an uncommon one."""
        held = terms_of(argument)
        for value, party in self.claim.parties(argument, self.claim.holder_in(record)):
            is_named = bool(shared(terms_of(name), self.claim.words | self.claim.topic))
            is_all = tuple(held) == value.terms and (is_named or not value.text.isdigit())
            is_its_own = value.main or value not in self._elsewhere
            is_phrase = value.rarity and party != "person" and len(sentences_of(argument)) == 1
            if (is_all or is_phrase) and is_its_own and self._is_from_memory(record, value):
                self._passed[_turn(record)].add(value)
                return True
        return False

    def _tells(self, record: Record, sentence: str) -> bool:
        claim, holder = self.claim, self.claim.holder_in(record)
        is_own = record.kind != "message" and (not record.subject or claim.names >= set(terms_of(record.subject)))
        if not claim.may_be_in(sentence) or (record.kind != "message" and not is_own):
            return False
        if claim.is_stated_in(sentence, holder, implied=is_own):
            return True
        if record.source == "user" and record.kind != "skill":
            return False
        parties = list(dict.fromkeys(claim.parties(sentence, holder)))
        is_origin = _turn(record) in self.sources and record.source in ("assistant", claim.source)
        if is_origin and self._answers(sentence, parties):
            return True
        return any(self._is_used(record, sentence, value, party) for value, party in parties)

    def _answers(self, sentence: str, parties: Sequence[tuple[Value, Party]]) -> bool:
        """Whether a message of the very turn that the claim came from takes it up."""
        if parties:
            return any(value.main and party != "person" for value, party in parties)
        holds = shared(self.claim.words, terms_of(sentence))
        return 2 * len(holds) > len(self.claim.words) and not particulars(sentence)

    def _is_used(self, record: Record, sentence: str, value: Value, party: Party) -> bool:
        """Whether the value stands here only because memory held the claim."""
        if party == "person" or not self._is_from_memory(record, value):
            return False
        if value in self._passed[_turn(record)]:
            return True
        if record.source == "tool" or value.rarity is Rarity.COMMON:
            return False
        question = self._asked.get(_turn(record), "")
        if value in self._elsewhere:
            return value.main and _is_personal(question) and party != "thing"
        return value.rarity is Rarity.RARE or (value.main and _is_no_coincidence(sentence, value, party, question))

    def _is_from_memory(self, record: Record, value: Value) -> bool:
        heard = self._heard.get((value, record.conversation))
        return record.at >= self.claim.since and (heard is None or record.position - heard > IN_SIGHT)


def _is_personal(question: str) -> bool:
    """Whether it asks for an answer that fits the person."""
    return any(word.text in WORDS["pointing"] for word in words_of(question))


def _is_no_coincidence(sentence: str, value: Value, party: Party, question: str) -> bool:
    """Whether a well-known name stands here because it is the user's, and not because the world has it too."""
    words, names = words_of(sentence), [sentence[slice(*span)] for span in particulars(sentence)]
    first, last = next(value.places(words))
    others = [name for name in names if not value.is_in(name)]
    is_another = any(value.is_in(name) and len(terms_of(name)) > len(value.terms) for name in names)  # "Oslo Accords"
    if is_another or (value.text.istitle() and sentence[words[first].start].islower()):
        return False
    if _is_personal(question) or party == "holder":
        return True
    goes_on = last < len(words) - 1
    is_subject = first == 0 and goes_on
    is_object = first == 1 and goes_on and bool(words[0].term) and words[0].end + 1 == words[1].start  # "Search Google"
    if is_subject or is_object or find_names(question):
        return False
    return len(others) <= (party is None)


def without_quotes(result: Record, quotes: Sequence[str]) -> Record:
    """A tool's result less the lines in which it showed, word for word, something that has gone from memory."""

    def rewrite(name: str, text: str) -> str:
        shown = [quote for quote in quotes if quote in text]
        spans = [span for span in sentences_of(text) if any(quote in text[slice(*span)] for quote in shown)]
        return without(text, spans)

    return rewritten(result, rewrite)


def rewritten(record: Record, rewrite: Rewrite) -> Record:
    """The record with its text, and each value in its calls, put through `rewrite(name, text)`."""
    metadata = {name: _walk(record.metadata[name], "", rewrite) for name in _FREE_TEXT if name in record.metadata}
    if calls := vocabulary.TOOL_CALLS.of(record):
        metadata[vocabulary.TOOL_CALLS] = [call | {"args": _walk(call["args"], "", rewrite)} for call in calls]
    data = _json_in(record.text) if record.source == "tool" else None
    if data is None:
        text = rewrite("", record.text)
    else:
        text = record.text if (left := _walk(data, "", rewrite)) == data else json.dumps(left, ensure_ascii=False)
    if text == record.text and all(record.metadata[name] == value for name, value in metadata.items()):
        return record
    return as_cut(record, text, metadata)


def as_cut(record: Record, text: str, metadata: Mapping[str, Any] | None = None) -> Record:
    searchable = record.searchable and bool(words_of(text))
    marked = {**record.metadata, **(metadata or {}), vocabulary.CUT: True}
    return record.model_copy(update={"text": text, "searchable": searchable, "metadata": marked})


def texts_of(record: Record) -> list[str]:
    """Its text, and the values in its calls."""
    found: list[str] = []

    def note(name: str, text: str) -> str:
        found.append(text)
        return text

    rewritten(record, note)
    return found


def _walk(data: Any, name: str, rewrite: Rewrite) -> Any:
    if isinstance(data, dict):
        return {rewrite("", key): _walk(value, key, rewrite) for key, value in data.items()}
    if isinstance(data, list):
        return [_walk(value, name, rewrite) for value in data]
    if data is None or isinstance(data, bool):
        return data
    return data if (left := rewrite(name, str(data))) == str(data) else left


def _json_in(text: str) -> Any:
    try:
        return json.loads(text) if text[:1] in ("{", "[") else None
    except (ValueError, RecursionError):
        return None


def _turn(record: Record) -> str:
    """The id of the message that it answers."""
    return record.derived_from[0] if record.derived_from else record.id
