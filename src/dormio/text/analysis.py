"""What a record tells of itself, whatever stands around it, packed so that thousands can be read at once.

An analysis is a RECORD, a PASSAGE for each passage, the record's tags, and then each passage's terms, asked terms and
names. Tags, terms and names are given by their `code`. Stores keep analyses, so a new layout needs a migration.
"""

import hashlib
import math
import re
import struct
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from importlib.resources import files
from typing import NamedTuple, get_args

from dormio.contracts import vocabulary
from dormio.contracts.records import Record, Source
from dormio.contracts.store import Passage, Vectors
from dormio.text.analyser import terms
from dormio.text.dates import find_dates
from dormio.text.indexing import passages_of
from dormio.text.language import Language
from dormio.text.names import find_names
from dormio.text.spans import sentences

SOURCES: tuple[str, ...] = get_args(Source)
CUES = ("first_person", "vague_time", "unmarked_question", "opens_question", "gives_reason")
ASKED, NAMED, ORIGIN, SLOT = "?", "@", "<", "="
"""Put before a word, these mark a term in a question, a name, a fact's origin, and what a fact's values share."""
FREE_BITS = 24
"""The low bits of a code are 0, which leaves room for a row's number."""

# The fields, with their codes in the `struct` module. Each part is a whole number of 8-byte words.
RECORD = {
    "at": "d",
    "conversation": "q",  # its code
    "person": "q",  # the code of the name, or 0
    "size": "I",  # in characters
    "passages": "I",
    "tags": "I",
    "source": "H",  # an index into SOURCES
    "spoken": "B",  # it is a message
    "alias": "B",  # it may give its person another name
}
PASSAGE = {
    "about_from": "d",  # the first period that it mentions
    "about_to": "d",
    "start": "I",
    "end": "I",
    "terms": "H",
    "asked": "h",  # how many terms stand in its questions; -1 if it asks nothing
    "names": "H",
    "personal": "B",  # it speaks in the first person
    "timed": "B",  # it says when something happened
}

_RECORD, _PASSAGE = (struct.Struct("<" + "".join(fields.values())) for fields in (RECORD, PASSAGE))
_NOTHING = bytes(_RECORD.size)
_NAME_KEYS = ("name", "nickname")
_QUESTION_MARK = re.compile("[?？]")
_CLAUSE = re.compile(r"\w(?:(?!\s-+\s)[^,;:–—，；：、¿])*")


class Analysed(NamedTuple):
    """Records as a store's `analysed` gives them, in columns."""

    ids: Sequence[str]
    positions: Sequence[int]
    bodies: Sequence[bytes]
    """Each record as JSON."""
    analyses: Sequence[bytes]
    embedded: Sequence[int]
    """How many of the vectors are each record's."""
    vectors: Vectors
    is_cut: bool = False
    """The store stopped early, since the records were large."""


def analysis_of(record: Record) -> bytes:
    """The analysis that a store keeps, made with the built-in languages."""
    return _built_in().analyse(record)


@lru_cache(maxsize=50_000)
def code(word: str) -> bytes:
    """Eight bytes that stand for a word, the least significant first."""
    free = FREE_BITS // 8
    return bytes(free) + hashlib.blake2b(word.encode(errors="surrogatepass"), digest_size=8 - free).digest()


def person_of(record: Record) -> str:
    """The name of whoever said it, or whom it is about; empty for a mere role."""
    name = (record.speaker if record.kind == "message" else record.subject or record.speaker) or ""
    return "" if name.casefold() in SOURCES else name


def slot_tag(record: Record) -> str:
    return f"{SLOT}{(record.subject or '').casefold()}\0{record.key}"


class Analyser:
    def __init__(self, cues: Mapping[str, Sequence[str]], languages: Sequence[Language]) -> None:
        """`cues`, and the `dates` tables of `languages`, add to the built-in words."""
        tables = [*Language.in_folder(files(__package__) / "cues", "cues"), Language("added", {"cues": cues})]
        self._cues = Language.patterns(tables, "cues", CUES)
        self._languages = languages

    def analyse(self, record: Record) -> bytes:
        if record.kind == vocabulary.STATEMENT and record.derived_from:  # its message is searched
            return _NOTHING
        passages = [self._passage(record, passage) for passage in passages_of(record)]
        tags = [ORIGIN + id for id in record.derived_from] if record.kind == "fact" else []
        tags += [slot_tag(record)] if record.key else []
        person = person_of(record)
        head = _RECORD.pack(
            record.at.timestamp(),
            0 if record.conversation is None else int.from_bytes(code(record.conversation), "little", signed=True),
            int.from_bytes(code(NAMED + person), "little", signed=True) if person else 0,
            len(record.text),
            len(passages),
            len(tags),
            SOURCES.index(record.source),
            record.kind == "message",
            bool(person) and record.key in _NAME_KEYS,
        )
        words = [*tags, *(word for _, own in passages for word in own)]
        return b"".join([head, *(packed for packed, _ in passages), *map(code, words)])

    def _passage(self, record: Record, passage: Passage) -> tuple[bytes, list[str]]:
        """A PASSAGE, and the words that it counts."""
        text, spoken = record.text[passage.start : passage.end], record.kind == "message"
        dates = find_dates(text, record.local_at, languages=self._languages) if record.source == "user" else []
        asked = self._asked_terms(text) if spoken else None
        names = [NAMED + text[start:end] for start, end in find_names(text)]
        packed = _PASSAGE.pack(
            *((dates[0].start.timestamp(), dates[0].end.timestamp()) if dates else (math.inf, math.inf)),
            passage.start,
            passage.end,
            len(passage.terms),
            -1 if asked is None else len(asked),
            len(names),
            spoken and self._found("first_person", text),
            bool(dates) or self._found("vague_time", text),
        )
        return packed, [*passage.terms, *(asked or ()), *names]

    def _asked_terms(self, text: str) -> list[str] | None:
        if _QUESTION_MARK.search(text):
            parts = (text[start:end] for start, end in sentences(text))
            text = " ".join(self._asking_part(part) for part in parts if _QUESTION_MARK.search(part))
        elif not self._found("unmarked_question", text):
            return None
        return [ASKED + term for term in terms(text)]

    def _asking_part(self, sentence: str) -> str:
        """A question without what its speaker tells on the way, as in "I prefer short walks, can you help me plan?"."""
        if not self._found("first_person", sentence):
            return sentence
        start = sentence.index("¿") if "¿" in sentence else None
        for clause in _CLAUSE.finditer(sentence, start or 0):
            if start is None:
                opening = self._cues["opens_question"].search(clause.group())
                start = clause.start() + opening.start() if opening else None
            elif self._found("gives_reason", clause.group()):
                return sentence[start : clause.start()]
        return sentence[start:]

    def _found(self, cue: str, text: str) -> bool:
        return self._cues[cue].search(text) is not None


@cache
def _built_in() -> Analyser:
    return Analyser({}, ())
