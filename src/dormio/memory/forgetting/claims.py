"""What a forgotten record stated, and whether a sentence states it too. Nothing here reads the store."""

from __future__ import annotations

import json
import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import IntEnum
from functools import cached_property
from itertools import islice, takewhile

from dormio.contracts import vocabulary
from dormio.contracts.records import Record, Source
from dormio.memory.forgetting.wording import (
    PEOPLE,
    WORDS,
    Holder,
    Party,
    Word,
    fragment_of,
    longest_words,
    particulars,
    party_of,
    shared,
    terms_of,
    words_of,
)
from dormio.text import find_names
from dormio.text.names import is_known_word

# With no value to go by, a sentence must hold this share of the wording.
WORDING_SHARE = 0.75
# Beside the value, a sentence must hold this share of the other words.
CONTEXT_SHARE = 1 / 3
MAX_PLACES = 5  # of one value in one sentence
_ACCENT = re.compile("[\u0300-\u036f]")
_ADDRESS = re.compile(r"\w@\w|\w\.[a-z]{2,}")
_YEAR = re.compile(r"(?:19|20)\d\d")
_OWNER = re.compile(r"(?i)\A(?:(?:the )?user(?:['’]s)?|my|his|her|their)\s+")


class Rarity(IntEnum):
    COMMON = 0
    """Anyone might say it: "nurse", "34"."""
    NAME = 1
    """A well-known name or an unusual word: "Oslo", "sertraline"."""
    RARE = 2
    """No one says it by chance: "Klarna", "4300", "QX7731"."""


@dataclass(frozen=True)
class Value:
    text: str
    terms: tuple[str, ...]
    rarity: Rarity
    main: bool
    """Whether it is what the claim says, and not a name or number that only comes up in it."""

    @classmethod
    def of(cls, text: str, *, main: bool) -> Value:
        words = [word for word in words_of(text) if word.term]
        rarity = max((_rarity(text[word.start : word.end], word.text) for word in words), default=Rarity.COMMON)
        is_code = sum(map(str.isdigit, text)) > 4 or _ADDRESS.search(text)
        return cls(text, tuple(word.term for word in words), Rarity.RARE if is_code else rarity, main)

    def places(self, words: Sequence[Word]) -> Iterator[tuple[int, int]]:
        """The indexes of its first and last word, for each time that it stands among these."""
        content = [index for index, word in enumerate(words) if word.term]
        held, size = tuple(words[index].term for index in content), len(self.terms)
        is_day = size == 2 and self.terms[0].isdigit() != self.terms[1].isdigit()  # "3 May" is "May 3"
        orders = (self.terms, self.terms[::-1]) if is_day else (self.terms,)
        for start in range(len(held) - size + 1):
            if held[start : start + size] in orders:
                yield content[start], content[start + size - 1]

    def is_in(self, text: str) -> bool:
        return any(self.places(words_of(text)))


@dataclass(frozen=True)
class Claim:
    text: str
    values: tuple[Value, ...]
    words: frozenset[str]
    """The terms of its text."""
    topic: frozenset[str]
    """The terms of its key."""
    names: frozenset[str]
    """The terms that name the one whom it is about."""
    speaker: str | None
    about_speaker: bool
    since: datetime
    source: Source

    @classmethod
    def of_fact(cls, fact: Record) -> Claim:
        text = _OWNER.sub("", fact.text)
        named = frozenset(terms_of(fact.subject or "") + _leading_party(text))
        given = vocabulary.VALUE.of(fact)
        listed = given if isinstance(given, list) else [given]
        mains = [str(each) for each in listed if type(each) in (str, int, float) and terms_of(str(each))]
        mains = [main for main in mains if not named >= set(terms_of(main))]  # whom it is about is not what it says
        others = [text[start:end] for start, end in particulars(text) if not named >= set(terms_of(text[start:end]))]
        if not any(Value.of(main, main=True).is_in(text) for main in mains):
            mains += _core(text, others, named)
        return cls(
            text,
            _values(mains, others),
            frozenset(terms_of(text)) - set(terms_of(fact.subject or "")),
            frozenset(terms_of(fact.key or "")),
            named,
            fact.speaker,
            not _leading_party(text) and fact.subject in (None, fact.speaker),
            fact.at,
            fact.source,
        )

    @classmethod
    def of_sentence(cls, sentence: str, message: Record) -> Claim:
        """Someone's own words. No part of them is known to be the point, so none is a main value."""
        values = _values([], [sentence[start:end] for start, end in particulars(sentence)])
        words, none = frozenset(terms_of(sentence)), frozenset[str]()
        return cls(sentence, values, words, none, none, message.speaker, True, message.at, message.source)

    @cached_property
    def leads(self) -> list[str]:
        """Words of which any text that repeats it holds one."""
        by_value = [word for value in self.values for word in longest_words(value.text, 1)]
        return by_value + longest_words(self.text, 1 if any(value.main for value in self.values) else 2)

    def may_be_in(self, text: str) -> bool:
        return may_hold(text, self._fragments)

    @cached_property
    def _fragments(self) -> list[str]:
        return [fragment_of(lead) for lead in self.leads]

    def holder_in(self, record: Record) -> Holder:
        """The assistant says "you" of the user, and the user "I". A tool's result may quote either."""
        pronouns = frozenset[str]()
        if not self.about_speaker:
            pronouns = WORDS["third"] if self.names & set(terms_of(record.text)) else pronouns
        elif record.source != "user":
            pronouns = WORDS["second"] | (WORDS["first"] if record.source != "assistant" else pronouns)
        elif record.speaker == self.speaker or not (record.speaker and self.speaker):
            pronouns = WORDS["first"]
        values = {term for value in self.values if value.main for term in value.terms}
        return Holder(pronouns, self.names, self.words | self.topic | values)

    def is_stated_in(self, sentence: str, holder: Holder, *, implied: bool = False) -> bool:
        """Whether the sentence says the same of the same person. `implied` is for a fact, which names no subject."""
        words = words_of(sentence)
        held = {word.term for word in words}
        for first, last, value in self.places(words):
            party = party_of(sentence, words, first, holder)
            if value.rarity is Rarity.COMMON and first == last and _is_someones(words, first, last, holder):
                continue
            if value.main and (party == "holder" or (party is None and implied and self.about_speaker)):
                rest = self.words - set(value.terms) - self.names - PEOPLE or self.words - set(value.terms)
                context = shared((self.words | self.topic) - set(value.terms), held) - (PEOPLE - rest)
                enough = len(context) >= max(1, math.ceil(CONTEXT_SHARE * len(rest))) if rest else True
                if enough or _is_said_of(words, first, last, holder, value, implied=implied):
                    return True
            elif party is None and (self.is_quoted_in(sentence) or (value.rarity and self.words == set(value.terms))):
                return True
        if any(value.main for value in self.values) or len(self.words) < 3:
            return False
        found = shared(self.words, held)
        if len(found) < WORDING_SHARE * len(self.words) or not all(v.is_in(sentence) for v in self.values):
            return False
        last = max(index for index, word in enumerate(words) if shared(found, [word.term]))
        party = party_of(sentence, words, last, holder)
        return party == "holder" or (party is None and (implied or self.is_quoted_in(sentence)))

    def is_quoted_in(self, sentence: str) -> bool:
        whole = Value(self.text, tuple(terms_of(self.text)), Rarity.COMMON, main=False)
        return len(whole.terms) > 1 and whole.is_in(sentence)

    def places(self, words: Sequence[Word]) -> Iterator[tuple[int, int, Value]]:
        for value in self.values:
            yield from ((first, last, value) for first, last in islice(value.places(words), MAX_PLACES))

    def parties(self, sentence: str, holder: Holder) -> Iterator[tuple[Value, Party]]:
        """Each of its values that the sentence holds, and whom it is said of there."""
        words = words_of(sentence)
        for first, _, value in self.places(words):
            yield value, party_of(sentence, words, first, holder)


def may_hold(text: str, fragments: Sequence[str]) -> bool:
    """A quick test that spares most texts a close reading."""
    plain = (text if text.isascii() else _ACCENT.sub("", unicodedata.normalize("NFKD", text))).casefold()
    return any(fragment in plain for fragment in fragments)


def flat(record: Record) -> str:
    return f"{record.text}\n{json.dumps(record.metadata, ensure_ascii=False)}"


def _rarity(spelling: str, word: str) -> Rarity:
    if any(map(str.isdigit, word)):
        return Rarity.RARE if len(word) > 3 and not _YEAR.fullmatch(word) and word[-1:] != "s" else Rarity.COMMON
    return Rarity((not spelling.islower()) + (not is_known_word(word)))


def _values(mains: Sequence[str], others: Sequence[str]) -> tuple[Value, ...]:
    values = {value.terms: value for text in others if (value := Value.of(text, main=False)).rarity}
    values |= {(value := Value.of(text, main=True)).terms: value for text in mains}
    return tuple(value for value in values.values() if value.terms)


def _leading_party(text: str) -> list[str]:
    """Whom a fact opens with: "Sister Mia" of "Sister Mia is vegetarian". "Wife is Connie" is about the user."""
    words, name_end = words_of(text), next((end for start, end in find_names(text) if start == 0), 0)
    if words and words[0].term in PEOPLE:
        name_end = next((end for start, end in find_names(text) if start <= words[0].end + 2), 0)
    lead = list(takewhile(lambda word: word.term in PEOPLE or word.end <= name_end, words))
    rest = [word for word in words[len(lead) :] if word.term]
    only_named = not rest or (not name_end and all(text[word.start].isupper() for word in rest))
    return [] if only_named else [word.term for word in lead]


def _core(text: str, named_in_it: Sequence[str], holder: frozenset[str]) -> list[str]:
    """The value of a fact that came with none: its one name or number, or what follows the verb of a short one."""
    if len(named_in_it) == 1:
        return list(named_in_it)
    words = [word for word in words_of(text) if word.term and word.term not in holder]
    if unusual := [text[word.start : word.end] for word in words if not is_known_word(word.text)]:
        return unusual if len(unusual) == 1 and len(words) <= 3 else _tail(text, words)
    return _tail(text, words)


def _tail(text: str, words: Sequence[Word]) -> list[str]:
    return [text[words[min(1, len(words) - 1)].start : words[-1].end]] if 0 < len(words) <= 3 else []


def _is_someones(words: Sequence[Word], first: int, last: int, holder: Holder) -> bool:
    """Whether it is what the person has, and not what they are: "your nurse", unlike "your peanut allergy"."""
    following = words[last + 1 : last + 2]
    is_topic = any(word.text in WORDS["own"] or shared([word.term], holder.words) for word in following)
    return first > 0 and words[first - 1].text in WORDS["possessive"] and not is_topic and len(holder.words) > 1


def _is_said_of(words: Sequence[Word], first: int, last: int, holder: Holder, value: Value, *, implied: bool) -> bool:
    """Whether it is what the person is: "you're in Lisbon", "as a nurse, you", and not "you are 34 minutes away"."""
    before = [word.text for word in reversed(words[:first])]
    links = list(takewhile(WORDS["linking"].__contains__, before))
    ahead = before[len(links) :][:1]
    following = words[last + 1 : last + 2]
    is_modifier = any(w.term and w.start == words[last].end + 1 and w.text not in WORDS["own"] for w in following)
    if value.rarity is Rarity.COMMON and is_modifier:
        return False
    if "as" in links:
        return True
    is_verb = not {"a", "an", "in", "at", "from", "have", "ve"}.issuperset(links)
    return is_verb and (ahead[0] in holder.pronouns if ahead else implied or holder.names != frozenset())
