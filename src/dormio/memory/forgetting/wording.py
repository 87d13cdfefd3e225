"""Words, clauses, and whom a clause is about."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from importlib.resources import files
from typing import Literal, NamedTuple

from dormio.text import find_names, passages, sentences, stem, terms

Span = tuple[int, int]
Party = Literal["holder", "person", "thing"] | None
"""The one whom a claim is about, someone else, something else, or no one in particular."""

CUT = "[forgotten]"
MAX_SENTENCE = 1000
_LISTED = tomllib.loads(files(__package__).joinpath("words.toml").read_text("utf-8"))
WORDS = {name: frozenset(words.split()) for name, words in _LISTED.items()}
PEOPLE = frozenset(map(stem, WORDS["people"]))

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3"
_WORD = re.compile(
    rf"{re.escape(CUT)}|\d{{1,3}}(?:,\d{{3}})+(?!\d)|[{_UNSPACED}]|(?:[^\W_{_UNSPACED}]|[\u0300-\u036f])+"
)
_NEW_CLAUSE = re.compile(
    r"(?i)(?:[;,]\s+(?:(?:and|but|so)\s+)?|\s+(?:and|but)\s+)(?=(?:I|we|my|our|you|your|he|she|they|the|what|how|can)\b)"
)
_PAIR = re.compile(r"(?i)(?:(?:my|your|our) )?\w+ and ")  # as in "My wife and I"
_ORDINAL = re.compile(r"(?<=\d)(?:st|nd|rd|th)\Z")
# An apostrophe's tail, as in "Ana's" and "you're", says nothing.
_TAILS = frozenset({"s", "t", "m", "d", "re", "ve", "ll"})


class Word(NamedTuple):
    start: int
    end: int
    text: str
    """In lower case."""
    term: str
    """Its stem; empty for a word as common as "the"."""


def words_of(text: str) -> list[Word]:
    found = ((match, match[0].casefold().replace(",", "")) for match in _WORD.finditer(text) if match[0] != CUT)
    return [Word(*match.span(), word, _term(word)) for match, word in found]


def terms_of(text: str) -> list[str]:
    return [word.term for word in words_of(text) if word.term]


@lru_cache(maxsize=20_000)
def _term(word: str) -> str:
    word = _ORDINAL.sub("", word)
    return stem(word) if word not in _TAILS and terms(word) else ""


def shared(wanted: Iterable[str], held: Collection[str]) -> set[str]:
    """The wanted terms that are held, in any form: "allergic" and "allergy" do not have one stem."""
    beginnings = {term[:6] for term in held if term.isalpha()}
    return {term for term in wanted if term in held or (term.isalpha() and term[:6] in beginnings)}


def longest_words(text: str, count: int) -> list[str]:
    """Its best words to search by."""
    return sorted({word.text: None for word in words_of(text) if word.term}, key=len, reverse=True)[:count]


def fragment_of(word: str) -> str:
    """ASCII that every form of the word holds, however it is escaped; empty for a word in another script."""
    if word.isdigit():
        return word[-3:]
    root = stem(word)
    while not word.startswith(root):
        root = root[:-1]
    return max(re.findall("[a-z0-9]+", root if len(root) > 3 else word), key=len, default="")


def sentences_of(text: str) -> list[Span]:
    """Its sentences, an overlong one in parts: a log or a table may have no full stop at all."""
    spans = ((start, passages(text[start:end], MAX_SENTENCE)) for start, end in sentences(text))
    return [(offset + start, offset + end) for offset, parts in spans for start, end in parts]


def clauses(text: str, start: int, end: int) -> list[Span]:
    """A sentence, parted where a new subject begins."""
    joints = (
        match for match in _NEW_CLAUSE.finditer(text, start, end) if not _PAIR.fullmatch(text, start, match.end())
    )
    edges = [start, *(edge for match in joints for edge in match.span()), end]
    return list(zip(edges[::2], edges[1::2], strict=True))


def particulars(text: str) -> list[Span]:
    """Its names, and its words that hold a digit."""
    numbers = [(word.start, word.end) for word in words_of(text) if any(map(str.isdigit, word.text))]
    names = find_names(text)
    return sorted([*names, *(span for span in numbers if not any(start <= span[0] < end for start, end in names))])


def without(text: str, spans: Iterable[Span]) -> str:
    """The text with each span replaced by the mark."""
    kept, position = [], 0
    for start, end in sorted(spans):
        if start >= position:
            kept += [text[position:start], CUT]
        position = max(position, end)
    return "".join([*kept, text[position:]])


class Holder(NamedTuple):
    """How a text refers to the one whom a claim is about."""

    pronouns: frozenset[str]
    names: frozenset[str]
    """The terms that name them, such as "ana" or "sister"."""
    words: frozenset[str]
    """The claim's own terms, which name no one else."""


def party_of(sentence: str, words: Sequence[Word], index: int, holder: Holder) -> Party:
    """Whom the word at `index` is said of: the nearest party before it, or else a pronoun after it."""
    names = [span for span in find_names(sentence) if span[1] <= words[index].start]
    thing = False
    for place in reversed(range(index)):
        word, before = words[place], words[place - 1].text if place else ""
        if word.term in holder.names or word.text == "user":
            return "holder"
        if word.term in holder.words:
            continue
        if word.term in PEOPLE or word.text in WORDS["third"] - holder.pronouns:
            return "person"
        if word.text in WORDS["first"] | WORDS["second"]:
            if word.text in WORDS["possessive"] and _is_another_thing(words[place + 1], words[index], holder):
                return "thing"
            if word.text in holder.pronouns:
                return None if before == "if" else "holder"
            if word.text in WORDS["first"] and holder.pronouns.isdisjoint(WORDS["second"]):
                return "person"
        elif any(start <= word.start < end for start, end in names) and names[0][0] == words[0].start:
            is_placed = place == index - 2 and words[index - 1].text in ("in", "at", "near")  # "Le Servan in Paris"
            return "person" if word.end <= names[0][1] and not is_placed else "thing"
        elif word.text in WORDS["articles"] and (place == 0 or place == index - 1):
            thing = thing or _is_another_thing(words[place + 1], words[index], holder) or place == index - 1
    if thing:
        return "thing"
    for word, following in zip(words[index + 1 :], [*words[index + 2 :], None], strict=False):
        if word.term in PEOPLE - holder.words or (following and following.term in PEOPLE - holder.words):
            return "person"
        if word.text in holder.pronouns:
            return "holder"
    return None


def _is_another_thing(noun: Word, value: Word, holder: Holder) -> bool:
    return noun != value and noun.text not in WORDS["own"] and not shared([noun.term], holder.words)
