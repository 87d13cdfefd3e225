"""Whose word a model's paraphrase is.

A model rewords freely, so matching its words one by one would disown most true facts. A statement is the user's when it
is anchored in what they said, and takes nothing that matters from anyone else.
"""

from __future__ import annotations

import re
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from importlib.resources import files

from dormio.contracts import vocabulary
from dormio.contracts.records import Record, Source
from dormio.text import find_dates, find_names, foreign_spans, sentences, terms
from dormio.text.numbers import split_numbers
from dormio.text.wording import clauses

MAX_READ = 100_000
_SUBJECT = re.compile(r"(?i)\b(?:the )?users?(?:['’]s)?\b")
_LITERAL = re.compile(r"\d[\d,]*|\S+@\S+|\S+://\S+|\w+\.[a-z]{2,}\b")
_CUES = {
    name: re.compile(pattern, re.IGNORECASE | re.VERBOSE)
    for name, pattern in tomllib.loads(files(__package__).joinpath("attribution.toml").read_text("utf-8")).items()
}
_SHORT_ANSWER = 4
_SHORTENED = 4
"""How many letters a word must keep, as "sept" does, to be taken for the word that it starts."""
_LEEWAY = timedelta(days=7)
"""People differ by a week on "next Friday"."""

Words = frozenset[str]


def words_of(text: str) -> Words:
    """Its terms, with every number in digits."""
    numbers, rest = split_numbers(_SUBJECT.sub(" ", text))
    return frozenset((*terms(rest), *(str(value) for readings in numbers for value in readings)))


def says_the_same(new: str, old: str) -> bool:
    """Whether the new wording adds nothing to the old."""
    mine, theirs = words_of(new), words_of(old)
    return denies(new) == denies(old) and bool(mine) and mine <= theirs and 2 * len(mine) > len(theirs)


def denies(text: str) -> bool:
    return bool(_CUES["negation"].search(text))


@dataclass(frozen=True)
class _Passage:
    text: str
    source: Source = "user"

    @cached_property
    def words(self) -> Words:
        return words_of(self.text)

    def has(self, cue: str) -> bool:
        return bool(_CUES[cue].search(self.text))

    @property
    def asks(self) -> bool:
        return self.text.endswith(("?", "？"))


def _union(passages: Iterable[_Passage]) -> Words:
    return frozenset().union(*(passage.words for passage in passages))


def _sentences(text: str, source: Source) -> list[_Passage]:
    return [_Passage(text[start:end], source) for start, end in sentences(text[:MAX_READ])]


class _Utterance:
    """A user's message, parted into what they told, asked and pasted. It answers the assistant's `prompt`."""

    def __init__(self, message: Record, prompt: str = "") -> None:
        self.message, text = message, message.text[:MAX_READ]
        self.told, self.asked, self.pasted = list[_Passage](), list[_Passage](), list[_Passage]()
        foreign = foreign_spans(text)
        for clause in clauses(text):
            part = _Passage(text[clause.start : clause.end])
            if clause.share_within(foreign):
                self.pasted.append(_Passage(part.text, "document"))
            else:  # in "I live in Oslo, what should I see?" only the last clause asks
                asks = (part.asks or part.has("errand")) and not part.has("tells")
                (self.asked if asks else self.told).append(part)
        self.prompt = _sentences(prompt, "assistant")

    def agreed_to(self, *, offers: bool) -> list[_Passage]:
        """The question that this message says yes to, with what that points back at. Its words become the user's."""
        last = max((index for index, sentence in enumerate(self.prompt) if sentence.asks), default=None)
        if last is None or not self.told or denies((answer := self.told[0]).text):
            return []
        question = self.prompt[last]
        echoes = len(answer.text.split()) <= _SHORT_ANSWER and answer.words & question.words
        if question.has("offer"):
            agrees = offers and (answer.has("yes") or answer.has("consent"))
        else:  # "Have you started at Globex?" "Started today!"
            agrees = answer.has("yes") or bool(echoes and not question.has("open_question"))
        return self.prompt[max(0, last - question.has("points_back")) : last + 1] if agrees else []


@dataclass(frozen=True)
class _Claim:
    """A statement's words, by how much each matters."""

    words: Words
    value: Words
    particulars: Words
    """Names, numbers and addresses, which cannot be paraphrased."""
    dated: Words
    """The words of its dates, which a model works out for itself."""
    resolves: bool
    """Whether it spells out a date that the message names."""
    denies: bool
    requested: bool

    @classmethod
    def of(cls, statement: str, value: str, message: Record, requested: bool) -> _Claim:
        text, now = f"{statement}; {value}", message.local_at
        meant = find_dates(message.text[:MAX_READ], now)
        dated, resolved, resolves = set[str](), set[str](), False
        for period in find_dates(text, now):
            named = any(each.start - _LEEWAY < period.end and period.start < each.end + _LEEWAY for each in meant)
            (resolved if named or period.start <= now < period.end else dated).update(
                words_of(text[slice(*period.span)])
            )
            resolves |= named
        resolved -= words_of(message.text[:MAX_READ])
        names = (statement[start:end] for start, end in find_names(statement))
        particulars = (words_of("; ".join([*names, *_LITERAL.findall(statement)])) | dated) - resolved
        words, core = words_of(text) - resolved, words_of(value) - resolved
        return cls(words, core, particulars, Words(dated), resolves, denies(statement), requested)

    def within(self, heard: Words) -> Words:
        long = [word for word in heard if len(word) >= _SHORTENED and word.isalpha()]
        return Words(word for word in self.words if word in heard or any(map(word.startswith, long)))


class Attribution:
    """Who said what around some messages. `earlier` are those before them, and `known` is what memory showed."""

    def __init__(self, messages: Sequence[Record], earlier: Sequence[Record], known: Sequence[Record]) -> None:
        self._known = [*earlier, *known]
        self._said: list[_Utterance] = []
        self._others: list[_Passage] = []
        before = earlier[-1] if earlier else None
        for message in messages:
            if message.source == "user":
                self._said.append(_Utterance(message, before.text if before and before.source == "assistant" else ""))
                self._others += self._said[-1].pasted
            else:
                self._others += _sentences(message.text, message.source)
            before = message
        self._fresh = [passage for passage in self._others if passage.source != "assistant"]
        self._background: set[str] = set()
        for record in self._known:
            if record.source != "user":
                self._others += _sentences(record.text, "assistant" if record.source == "derived" else record.source)
            elif record.kind == "message":
                utterance = _Utterance(record)
                self._others += utterance.pasted
                self._background |= _union((*utterance.told, *utterance.asked))
            else:
                self._background |= words_of(record.text)

    def of(self, statement: str, value: str = "", *, requested: bool = False) -> tuple[Source, Record]:
        """Whose word it is, and the user's message that it follows from.

        What is `requested`, such as a reminder, may rest on a question or on an offer that the user accepted.
        """
        claims = [(_Claim.of(statement, value, said.message, requested), said) for said in reversed(self._said)]
        for claim, said in claims:
            if self._is_theirs(claim, said):
                return "user", said.message
        claim, said = claims[0]
        return self._origin(claim), said.message

    def may_end(self, record: Record) -> bool:
        """Whether the wish to end this record can be the user's: they spoke of it, or nobody else could have."""
        about = words_of(f"{record.key} {record.text}".replace("_", " "))
        own = (passage for said in self._said for passage in (*said.told, *said.agreed_to(offers=True)))
        outside = (passage for passage in self._others if passage.source != "assistant" and passage.words & about)
        return bool(about & _union(own)) or not (self._fresh or any(outside))

    def _is_theirs(self, claim: _Claim, said: _Utterance) -> bool:
        own = [*said.told, *said.agreed_to(offers=claim.requested), *self._read_from(said.message)]
        for (
            question
        ) in said.asked:  # "what can I cook for my son Bo?" tells of Bo; "find a hotel in Oslo" tells nothing
            holds = 2 * len(claim.within(question.words)) > len(claim.words)
            own += [question] * (claim.requested or (holds and not question.has("wonders")))
        anchor = claim.within(_union(own))
        new = claim.words - anchor - self._background
        return self._is_anchored(claim, anchor, new) and not any(self._lenders(claim, own, anchor, new, said))

    def _is_anchored(self, claim: _Claim, anchor: Words, new: Words) -> bool:
        invented = (new & claim.particulars) - claim.dated
        if invented and (any(map(str.isdecimal, invented & claim.value)) or not anchor & claim.particulars):
            return False
        if claim.value and claim.value <= claim.particulars and not claim.value & (anchor | claim.dated):
            return False
        if (anchor & claim.particulars) - claim.dated or (claim.value and claim.value <= anchor):
            return True
        held = len(anchor) + claim.resolves
        return held > 1 or (held == 1 and len(new) < 3)

    def _lenders(
        self, claim: _Claim, own: Sequence[_Passage], anchor: Words, new: Words, said: _Utterance
    ) -> Iterator[_Passage]:
        """The passages of others from which the claim takes something that matters."""
        basis = [passage for passage in own if passage.words & anchor]
        is_told = any(passage not in said.asked for passage in basis)
        is_mostly_said = 2 * len(anchor) > len(claim.words)
        is_self_report = is_told and not claim.requested and any(passage.has("first_person") for passage in basis)
        agrees = any(denies(passage.text) == claim.denies for passage in basis)
        for passage in self._others:
            shared = claim.words & passage.words
            taken = shared & new
            if passage.source == "assistant":  # it echoes the user in the same words that it files
                echoes = claim.value and claim.value <= anchor and not passage.has("guess")
                lends = len(taken) > max(1, len(anchor) - 1) and not (
                    echoes or (passage.asks and passage in said.prompt)
                )
            else:
                is_closer = len(shared) > len(anchor) and not (is_self_report and is_mostly_said)
                # "I am flying to Rome" does not make a page's "the user resides in Rome" theirs, in any rewording.
                describes = not is_mostly_said and passage.has("of_a_person")
                is_rival = shared >= anchor and (describes or (not agrees and denies(passage.text) == claim.denies))
                lends = len(taken) > is_told or bool(claim.value and claim.value <= taken) or is_closer or is_rival
            if lends or taken & claim.particulars:
                yield passage

    def _read_from(self, message: Record) -> list[_Passage]:
        """What the rules made of the message, which is its meaning in the words that a model would choose."""
        read = (r for r in self._known if r.derived_from == (message.id,) and vocabulary.QUOTE_SPAN.of(r))
        return [_Passage(record.text) for record in read if record.kind == "fact"]

    def _origin(self, claim: _Claim) -> Source:
        """The outside source that holds half of the claim, or a name of it that the user never said."""
        own = _union(passage for said in self._said for passage in (*said.told, *said.asked)) | self._background
        for source in ("tool", "document"):
            held = claim.words & _union(passage for passage in self._others if passage.source == source)
            if held and (2 * len(held) >= len(claim.words) or (held & claim.particulars) - own):
                return source
        return "assistant"
