"""The word lists, and the tokens that they turn a text into."""

from __future__ import annotations

import re
import tomllib
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

SPACED = ("en", "es", "pt", "fr", "de")
QUESTION = re.compile("[?？¿؟]")

_CJK = "\u3040-\u30ff\u3400-\u9fff"
_LETTER = rf"(?:[^\W_{_CJK}]|[\u0300-\u036f])"
_TOKEN = re.compile(
    r"[A-Za-z0-9][\w.+-]{0,63}@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+"
    r"|(?=[A-Za-z_-]{0,40}\d)[A-Za-z0-9]+(?:(?:[_-]|(?<=\d)[.,:](?=\d))[A-Za-z0-9]+)*"
    rf"|{_LETTER}+|[{_CJK}]+|[,;:、#—–]"
)
_SENTENCE_END = re.compile(r"。|[.!?](?=[\s*\"')]|$)|[!?](?![\x21-\x7e])|(?=¿)")
_LINE = re.compile(r"^(?:(?P<item>[-*•] |\d{1,3}[.)] )|(?P<other>[> ]))?(?P<text>.+)", re.MULTILINE)
_ABBREVIATION = re.compile(
    r"(?:\b(?:[A-Za-z]|[DMS]rs?|Ms|Sra|N[or]|St|ft|oz|vs|ex|ej)|(?<![\w$.,:#-])(?:am|den|zum) \d\d?)$"
)
_KANA = re.compile("[\u3040-\u30ff]")
_HAN = re.compile("[\u3400-\u9fff]")
_FENCE = re.compile(r"```.*?(?:```|\Z)|~~~.*?(?:~~~|\Z)", re.DOTALL)
_NARROW = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {0x2019: 0x27, 0x2011: 0x2D, 0xA0: 0x20}
_CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z])")
_WORD = re.compile(rf"[^\W\d_{_CJK}]+|[{_CJK}]+")
_SUFFIX = re.compile(r"(?<=\w{3})(?:ing|ied|ies|ed|es|e|s|y)$")


@dataclass(slots=True)
class Entry:
    """All that one word or phrase can be. Actions are named alike in every language."""

    tag: str = "w"
    done: str = ""
    did: str = ""
    outcome: str = ""
    ask: str = ""
    noun: str = ""
    thing: str = ""
    cues: set[str] = field(default_factory=set)


UNKNOWN = Entry()
_MARKS = {mark: Entry(tag) for marks, tag in ((",、", "comma"), (";:—–", "but"), ("#", "filler")) for mark in marks}


class Token(NamedTuple):
    word: str
    start: int
    end: int
    entry: Entry

    @property
    def stem(self) -> str:
        """One spelling for "lamps" and "lamp", and for "1,000" and "1000"."""
        return root(self.word) if self.word.isalpha() else re.sub(r"[,_-]|\.00$", "", self.word)


class Sentence(NamedTuple):
    start: int
    end: int
    tokens: list[Token]
    language: Language
    text: str
    margin: str
    """How its line opens: `-` in a list, `>` in a quotation, a space when indented, or nothing."""
    opens_line: bool

    def mood(self, name: str) -> int | None:
        """Where it first shows that it agrees, proposes, wants or inquires."""
        match = self.language.moods[name].search(self.text)
        return self.start + match.start() if match else None


@cache
def table(name: str) -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("words", f"{name}.toml").read_text(encoding="utf-8"))


@cache
def listed(name: str, *keys: str) -> frozenset[str]:
    """One word list of a file; empty where the file has none."""
    found: Any = table(name)
    for key in keys:
        found = found.get(key, "")
    return frozenset(_phrases(found))


def _phrases(text: str) -> list[str]:
    return [phrase.replace("_", " ") for phrase in text.split()]


class Language:
    """One language's vocabulary and the patterns of its claims."""

    def __init__(self, name: str) -> None:
        source = table(name)
        self.spaced: bool = source.get("spaced", True)
        self.participle = re.compile(source.get("participle", "(?!)"))
        self.clitics = frozenset(source.get("clitics", "").split())
        self.forms = {form: _pattern(patterns) for form, patterns in source["forms"].items()}
        self.moods = {mood: _any_of(_phrases(words), self.spaced) for mood, words in source["moods"].items()}
        self.entries: dict[str, Entry] = {}
        slots = {"classes": "tag", "own": "did", "outcomes": "outcome", "nouns": "noun", "things": "thing"}
        for section, slot in slots.items():
            for value, words in source.get(section, {}).items():
                self._define(_phrases(words), slot, value)
        for cue, words in source["cues"].items():
            for word in _phrases(words):
                self.entries.setdefault(word, Entry()).cues.add(cue)
        for action, verbs in source["verbs"].items():
            for verb in _phrases(verbs):
                self._conjugate(verb, action, source.get("endings", {}))
        # The most words (or characters, without spaces) that an entry opening with each one has.
        self._reach: dict[str, int] = {}
        for word in self.entries:
            parts = word.split() if self.spaced else list(word)
            self._reach[parts[0]] = max(len(parts), self._reach.get(parts[0], 1))

    def _define(self, words: Iterable[str], slot: str, value: str) -> None:
        for word in words:
            setattr(self.entries.setdefault(word, Entry()), slot, value)

    def _conjugate(self, verb: str, action: str, endings: dict[str, dict[str, str]]) -> None:
        if not self.spaced:
            for slot in ("done", "ask", "noun"):
                self._define([verb], slot, action)
            return
        lemma, *irregular = verb.split("/")
        self._define(filter(None, irregular), "done", action)
        if not lemma:
            return
        self._define([lemma], "ask", action)
        ending = next((ending for ending in endings if lemma.endswith(ending)), "")
        stem = lemma.removesuffix(ending)
        for slot, suffixes in endings.get(ending, {}).items():
            if not (slot == "done" and irregular and "did" not in endings[ending]):
                self._define((stem + suffix.strip("-") for suffix in suffixes.split()), slot, action)

    def tokens(self, words: list[tuple[str, int, int]]) -> list[Token]:
        """Look words up, joining those that make a listed phrase."""
        if not self.spaced:
            words = [piece for word in words for piece in _characters(*word)]
        joint = " " if self.spaced else ""
        tokens, index = [], 0
        while index < len(words):
            word, start, end = words[index]
            size = 1
            for length in range(min(self._reach.get(word, 1), len(words) - index), 1, -1):
                phrase = joint.join(part[0] for part in words[index : index + length])
                if phrase in self.entries:
                    word, end, size = phrase, words[index + length - 1][2], length
                    break
            tokens.append(Token(word, start, end, self.entries.get(word) or _MARKS.get(word, UNKNOWN)))
            index += size
        return tokens


def _characters(word: str, start: int, end: int) -> list[tuple[str, int, int]]:
    if word[0] < "\u3040":
        return [(word, start, end)]
    return [(character, start + offset, start + offset + 1) for offset, character in enumerate(word)]


def _any_of(phrases: list[str], spaced: bool) -> re.Pattern[str]:
    either = "|".join(re.escape(phrase).replace(r"\ ", "[ '-]").replace(r"\$", r"(?! \w)") for phrase in phrases)
    return re.compile(rf"\b(?:{either})\b" if spaced else either, re.IGNORECASE)


def _pattern(patterns: list[str]) -> re.Pattern[str]:
    # "…" stands for any words short of another verb.
    either = "|".join(patterns).replace("… ", r"(?:(?!verb )\S+ )*")
    return re.compile(rf"(?<!\S)(?:{either})(?!\S)")


@cache
def language(name: str) -> Language:
    return Language(name)


def narrow(text: str) -> str:
    """Full-width letters and typographic marks as their plain forms, with every offset kept."""
    return text if text.isascii() else text.translate(_NARROW)


def prose(text: str) -> str:
    """The text with its fenced code blanked out, and every offset kept."""
    return _FENCE.sub(lambda fence: "\n".ljust(len(fence[0])), narrow(text))


def sentences(text: str) -> list[Sentence]:
    """Cut a text into sentences, each read in the language that knows most of its words."""
    spans = [(start, end, (margin, first), _words(text, start, end)) for start, end, margin, first in _spans(text)]
    everything = [word for *_, words in spans for word, _, _ in words]
    overall = {name: sum(map(language(name).entries.__contains__, everything)) for name in SPACED}
    ranked = [language(name) for name in sorted(SPACED, key=lambda name: -overall[name])]
    ideographic = "ja" if _KANA.search(text) else "zh"
    found = []
    for start, end, (margin, first), words in spans:
        if not words:
            continue
        if _HAN.search(text, start, end) or _KANA.search(text, start, end):
            chosen = language(ideographic)
            if (latin := _likeliest(ranked, words))[0] > 2 + sum(word[0] >= "\u3040" for word, _, _ in words):
                chosen = latin[1]
        else:
            chosen = _likeliest(ranked, words)[1]
        tokens = chosen.tokens(words)
        for at, token in enumerate(tokens):
            if token.word in chosen.clitics and text[token.start - 1 : token.start] != "'":
                tokens[at] = token._replace(entry=UNKNOWN)
        found.append(Sentence(start, end, tokens, chosen, text[start:end], margin, first))
    return found


def _likeliest(ranked: list[Language], words: list[tuple[str, int, int]]) -> tuple[int, Language]:
    plain = [word for word, _, _ in words]
    return max(((sum(map(each.entries.__contains__, plain)), each) for each in ranked), key=lambda pair: pair[0])


def _words(text: str, start: int, end: int) -> list[tuple[str, int, int]]:
    return [(unicodedata.normalize("NFC", m[0].lower()), *m.span()) for m in _TOKEN.finditer(text, start, end)]


def _spans(text: str) -> Iterator[tuple[int, int, str, bool]]:
    """Each sentence's start, end and margin, and whether it opens its line."""
    for line in _LINE.finditer(text):
        margin = "-" if line["item"] else line["other"] or ""
        first = start = line.start("text")
        for mark in _SENTENCE_END.finditer(text, start, line.end()):
            if mark[0] != "." or not _ABBREVIATION.search(text, max(start, mark.start() - 8), mark.start()):
                yield start, mark.end(), margin, start == first
                start = mark.end()
        yield start, line.end(), margin, start == first


def name_words(text: str) -> list[str]:
    """The words of a name in any style: `cancelOrder`, `orders.cancel`, `cancel_order`."""
    return _WORD.findall(_CAMEL.sub(" ", text).lower())


def root(word: str) -> str:
    """A rough English stem: enough for "defrosted" to meet `defrost_freezer`."""
    stem = _SUFFIX.sub("", word)
    return stem[:-1] if len(stem) > 3 and stem[-1] == stem[-2] else stem


@cache
def vocabulary() -> dict[str, Entry]:
    """Every spaced language at once, for names and values too short to show their language. English wins."""
    return {word: entry for name in reversed(SPACED) for word, entry in language(name).entries.items()}


def entries(text: str) -> list[Entry]:
    """What each word of a name or a short value is, in whichever language."""
    found = []
    for word in name_words(text):
        if word[0] < "\u3040":
            found.append(vocabulary().get(word, UNKNOWN))
        else:
            for name in ("ja",) if _KANA.search(word) else ("zh", "ja"):
                found += [token.entry for token in language(name).tokens([(word, 0, len(word))])]
    return found
