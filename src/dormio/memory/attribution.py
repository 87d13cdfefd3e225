"""Whose word a model's paraphrase is.

A model rewords freely, so matching its words one by one would disown most true facts. A statement is the user's when it
is anchored in what they said, and takes nothing that matters from anyone else.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

from dormio.contracts import vocabulary
from dormio.contracts.records import Record, Source
from dormio.text import find_dates, find_names, foreign_spans, sentences, terms
from dormio.text.analyser import word_list
from dormio.text.numbers import split_numbers
from dormio.text.wording import clauses

MAX_READ = 100_000
_SUBJECT = re.compile(r"(?i)\b(?:the )?users?(?:['’]s)?\b")
_NEGATION = re.compile(r"(?i)\b(?:not|no|never|cannot|non|nicht|kein\w*|pas|não|не|нет)\b|n['’]t\b|[不没]")
_LITERAL = re.compile(r"\d[\d,]*|\S+@\S+|\S+://\S+|\w+\.[a-z]{2,}\b")
_FIRST_PERSON = re.compile(r"(?i)\b(?:i|im|ive|my|we|our)\b")
_TELLS = re.compile(r"(?i)\b(?:remember|note|know) that\b")
_WONDERS = re.compile(r"(?i)\b(?:am|do|did|have|was|should|could|would|will|can|shall|if|whether) (?:i|we)\b")
_OFFERS = re.compile(r"(?i)\b(?:i|me|we)\b")
_YES = word_list("yes")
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
    return bool(_NEGATION.search(text))


@dataclass(frozen=True)
class _Passage:
    text: str
    source: Source = "user"

    @cached_property
    def words(self) -> Words:
        return words_of(self.text)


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
            part = text[clause.start : clause.end]
            if clause.share_within(foreign):
                self.pasted.append(_Passage(part, "document"))
            else:  # in "I live in Oslo, what should I see?" only the last clause asks
                asks = part.endswith(("?", "？")) and not _TELLS.search(part)
                (self.asked if asks else self.told).append(_Passage(part))
        self.questions = [each for each in _sentences(prompt, "assistant") if each.text.endswith(("?", "？"))][-2:]

    def agreed_to(self, *, offers: bool) -> list[_Passage]:
        """The question that this message says yes to, which makes its words the user's."""
        opening = self.told[0].text if self.told else ""
        if denies(opening) or _YES.isdisjoint(re.findall(r"\w+|\S", opening.casefold())[:2]):
            return []
        return [question for question in self.questions if offers or not _OFFERS.search(question.text)]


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
        for question in said.asked:  # "what can I cook for my son Bo?" tells of Bo; "do I live in Oslo?" tells nothing
            holds = 2 * len(claim.within(question.words)) > len(claim.words)
            own += [question] * (claim.requested or (holds and not _WONDERS.match(question.text)))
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
        about_self = any(_FIRST_PERSON.search(passage.text) for passage in own if passage.words & anchor)
        mostly_own = about_self and not claim.requested and 2 * len(anchor) > len(claim.words)
        agrees = any(denies(passage.text) == claim.denies for passage in own if passage.words & anchor)
        for passage in self._others:
            shared = claim.words & passage.words
            taken = shared & new
            if taken & claim.particulars or (claim.value and claim.value <= taken and passage.source != "assistant"):
                yield passage
            elif passage.source == "assistant":  # it echoes the user in the same words that it files
                yield from [passage] * (passage not in said.questions and len(taken) > max(1, len(anchor) - 1))
            elif (
                len(taken) > 1
                or (len(shared) > len(anchor) and not mostly_own)
                or (not agrees and shared >= anchor and denies(passage.text) == claim.denies)
            ):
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
