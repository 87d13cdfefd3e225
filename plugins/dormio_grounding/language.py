"""The word lists, and the tokens that they turn a text into."""

from __future__ import annotations

import re
import tomllib
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache, lru_cache
from importlib.resources import files
from itertools import pairwise
from typing import Any, NamedTuple

from dormio import Host, PluginError
from dormio.text import Language, sentences, stem, terms
from dormio_grounding import BUILT_IN

_CJK = "\u3040-\u30ff\u3400-\u9fff"
_LETTER = rf"(?:[^\W_{_CJK}]|[\u0300-\u036f])"
_TOKEN = re.compile(
    r"[A-Za-z0-9][\w.+-]{0,63}@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+"
    r"|(?=[A-Za-z_-]{0,40}\d)[A-Za-z0-9]+(?:(?:[_-]|(?<=\d)[.,:](?=\d))[A-Za-z0-9]+)*"
    rf"|{_LETTER}+|[{_CJK}]|[,;:、#—–]|(?<= )-(?= )"
)
_NAME_WORD = re.compile(rf"[^\W\d_{_CJK}]+|[{_CJK}]|\d+(?:\.\d+)?")
_CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z])")
_MARGIN = re.compile(r"[ \t]*(?:(?P<item>[-*•✅✓✔] |\d{1,3}[.)] )|(?P<quote>>|#{1,6} ))?")
_UNSAID = re.compile(r"```.*?(?:```|\Z)|~~~.*?(?:~~~|\Z)|<(think|thinking)>.*?(?:</\1>|\Z)", re.DOTALL)
_QUOTATION = re.compile(r"(?<!\w)[\"“](?=\S)[^\"“”]{1,2000}[\"”]")
_NARROW = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {0x2019: 0x27, 0x2011: 0x2D, 0xA0: 0x20}
_SLOTS = {"classes": "tag", "own": "did", "outcomes": "outcome", "nouns": "noun", "things": "thing", "sides": "side"}
_SECTIONS = ("spaced", "participle", "progressive", "clitics", "forms", "moods", "cues", "endings", "verbs", *_SLOTS)
# Enough to tell "transfer" from "transaction", and few enough for "reserve" to meet "reservation" and "reservado".
_KEY_LETTERS = 6


@dataclass(slots=True)
class Entry:
    """All that one word or phrase can be. Actions and things are named alike in every language."""

    tag: str = "w"
    done: str = ""
    did: str = ""
    outcome: str = ""
    ask: str = ""
    doing: str = ""
    noun: str = ""
    thing: str = ""
    side: str = ""
    """`on` or `off`, for a word that tells which way a switch stands."""
    cues: set[str] = field(default_factory=set)


UNKNOWN = Entry()
_MARKS = {mark: Entry(tag) for marks, tag in ((",、", "comma"), (";:—–-", "but"), ("#", "filler")) for mark in marks}


class Token(NamedTuple):
    word: str
    start: int
    end: int
    entry: Entry


class Sentence(NamedTuple):
    start: int
    end: int
    tokens: list[Token]
    grammar: Grammar
    text: str
    margin: str
    """`item` where it opens an item of a list, `quote` in a quotation or a heading, or nothing."""

    def mood(self, name: str) -> int | None:
        """Where it first shows that it agrees, proposes, wants or inquires."""
        match = self.grammar.moods[name].search(self.text) if name in self.grammar.moods else None
        return self.start + match.start() if match else None

    @property
    def is_question(self) -> bool:
        return self.text.rstrip("*\"”') ").endswith(("?", "？", "؟"))

    def has(self, *moods: str) -> bool:
        return any(self.mood(name) is not None for name in moods)


class Grammar:
    """One language's words and the patterns of its claims. languages/en.toml explains the table."""

    def __init__(self, table: Mapping[str, Any]) -> None:
        self.spaced: bool = table.get("spaced", True)
        self.participle = re.compile(table.get("participle", "(?!)"))
        self.progressive = re.compile(table.get("progressive", "(?!)"))
        self.clitics = frozenset(_phrases(table.get("clitics", "")))
        self.forms = {form: _pattern(patterns) for form, patterns in table.get("forms", {}).items()}
        self.moods = {mood: _any_of(_phrases(words), self.spaced) for mood, words in table.get("moods", {}).items()}
        self.entries: dict[str, Entry] = {}
        for section, slot in _SLOTS.items():
            for value, words in table.get(section, {}).items():
                self._define(_phrases(words), slot, value)
        for cue, words in table.get("cues", {}).items():
            for word in _phrases(words):
                self.entries.setdefault(word, Entry()).cues.add(cue)
        for action, verbs in table.get("verbs", {}).items():
            for verb in _phrases(verbs):
                self._conjugate(verb, action, table.get("endings", {}))
        # The most words (or characters, without spaces) that an entry opening with each one has.
        self._reach: dict[str, int] = {}
        for word in self.entries:
            parts = word.split() if self.spaced else list(word)
            self._reach[parts[0]] = max(len(parts), self._reach.get(parts[0], 1))

    def _define(self, words: Iterable[str], slot: str, value: str) -> None:
        for word in words:
            setattr(self.entries.setdefault(word, Entry()), slot, value)

    def _conjugate(self, verb: str, action: str, endings: Mapping[str, Mapping[str, str]]) -> None:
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
        for slot, suffixes in endings.get(ending, {}).items():
            if not (slot == "done" and irregular and "did" not in endings[ending]):
                self._define((lemma.removesuffix(ending) + each.strip("-") for each in suffixes.split()), slot, action)

    def tokens(self, words: list[Token], text: str = "") -> list[Token]:
        """Look words up, joining those that make a listed phrase."""
        joint, tokens, index = " " if self.spaced else "", [], 0
        while index < len(words):
            word, start, end, _ = words[index]
            size = 1
            for length in range(min(self._reach.get(word, 1), len(words) - index), 1, -1):
                phrase = joint.join(part.word for part in words[index : index + length])
                if phrase in self.entries:
                    word, end, size = phrase, words[index + length - 1].end, length
                    break
            is_listed = word not in self.clitics or text[start - 1 : start] == "'"
            tokens.append(Token(word, start, end, (is_listed and self.entries.get(word)) or _MARKS.get(word, UNKNOWN)))
            index += size
        return tokens


class Lexicon:
    """Every language at once. English wins a tie."""

    def __init__(self, languages: Iterable[Language]) -> None:
        by_code: defaultdict[str, list[Language]] = defaultdict(list, en=[])
        for language in languages:
            by_code[language.code].append(language)
        self._grammars = [_grammar(tuple(parts)) for parts in by_code.values()]
        spaced = [grammar for grammar in reversed(self._grammars) if grammar.spaced]
        self._entries = {word: entry for grammar in spaced for word, entry in grammar.entries.items()}
        self._unspaced = [grammar for grammar in self._grammars if not grammar.spaced]

    def read(self, text: str) -> list[Sentence]:
        """A text's sentences, each read in the language that knows most of its words."""
        found = [(start, end, _words(text, start, end)) for start, end in sentences(text)]
        everything = [word for _, _, words in found for word in words]
        ranked = sorted(self._grammars, key=lambda grammar: -_known(grammar, everything))
        read, quotes = [], [edge for match in _QUOTATION.finditer(text) for edge in match.span()]
        for start, end, words in found:
            margin = _MARGIN.match(text, start) if not text[max(start - 8, 0) : start].split("\n")[-1].strip() else None
            if words := [word for word in words if not margin or word.start >= margin.end()]:
                grammar = max(ranked, key=lambda grammar: _known(grammar, words))
                kind = "quote" if bisect_left(quotes, start) % 2 else (margin and margin.lastgroup) or ""
                start = margin.end() if margin else start
                read.append(Sentence(start, end, grammar.tokens(words, text), grammar, text[start:end], kind))
        return read

    def name(self, text: str) -> list[Token]:
        """The words of a name or a value in any style and language: `cancelOrder`, `orders.cancel`, `cancel_order`."""
        words = [Token(word, 0, 0, self._entries.get(word, UNKNOWN)) for word in name_words(text)]
        if text.isascii() or not self._unspaced:
            return words
        grammar = max(self._unspaced, key=lambda grammar: _known(grammar, words))
        return grammar.tokens(words) if _known(grammar, words) else words


def lexicon_for(host: Host[Any]) -> Lexicon:
    """The languages that the enabled plugins bring."""
    return lexicon_of(tuple(each.item for each in host.collect("languages") if "grounding" in each.item.tables))


@lru_cache(maxsize=16)
def lexicon_of(languages: tuple[Language, ...] = BUILT_IN) -> Lexicon:
    return Lexicon(languages)


@lru_cache(maxsize=64)
def _grammar(parts: tuple[Language, ...]) -> Grammar:
    """Several objects may serve one language, and each adds to the lists of those before it."""
    merged: dict[str, Any] = {}
    grammar = Grammar(merged)
    for language in parts:
        try:
            for section, given in (language.table("grounding") or {}).items():
                if section not in _SECTIONS:
                    raise ValueError(f'there is no "{section}"; it may have {", ".join(_SECTIONS)}')
                if not isinstance(given, Mapping) or section == "endings":
                    merged[section] = given
                    continue
                for name, entries in given.items():
                    lists = merged.setdefault(section, {})
                    lists[name] = [*lists.get(name, ()), *(entries.split() if isinstance(entries, str) else entries)]
            grammar = Grammar(merged)
        except (ValueError, TypeError, AttributeError, re.error) as error:
            raise PluginError(f'language "{language.name}", table "grounding": {error}') from error
    return grammar


def _known(grammar: Grammar, words: list[Token]) -> int:
    if grammar.spaced:
        return sum(word.word in grammar.entries for word in words)
    unspaced = [word for word in words if word.word >= "\u3040"]
    return sum(len(token.word) for token in grammar.tokens(unspaced) if token.entry is not UNKNOWN)


def _words(text: str, start: int, end: int) -> list[Token]:
    found = _TOKEN.finditer(text, start, end)
    return [Token(unicodedata.normalize("NFC", match[0].lower()), *match.span(), UNKNOWN) for match in found]


def _phrases(entries: str | list[str]) -> list[str]:
    return [phrase.replace("_", " ") for phrase in (entries.split() if isinstance(entries, str) else entries)]


def _any_of(phrases: list[str], spaced: bool) -> re.Pattern[str]:
    either = "|".join(re.escape(phrase).replace(r"\ ", "[ '’-]").replace(r"\$", r"(?! \w)") for phrase in phrases)
    return re.compile(rf"\b(?:{either})\b" if spaced else either, re.IGNORECASE)


def _pattern(patterns: list[str]) -> re.Pattern[str]:
    # "…" stands for any words short of another verb.
    either = "|".join(patterns).replace("… ", r"(?:(?!verb )\S+ )*")
    return re.compile(rf"(?<!\S)(?:{either})(?!\S)")


@cache
def _table(name: str) -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("words", f"{name}.toml").read_text(encoding="utf-8"))


@cache
def listed(name: str, *keys: str) -> frozenset[str]:
    """One word list of a file in words/; empty where the file has none."""
    found: Any = _table(name)
    for each in keys:
        found = found.get(each, "")
    return frozenset(_phrases(found))


def narrow(text: str) -> str:
    """Full-width letters and typographic marks as their plain forms, with every offset kept."""
    return text if text.isascii() else text.translate(_NARROW)


def prose(text: str) -> str:
    """The text with its fenced code and its reasoning blanked out, and every offset kept."""
    plain = _UNSAID.sub(lambda unsaid: "\n".ljust(len(unsaid[0])), text)
    return plain if plain.isascii() else re.sub("[^。！？]+", lambda run: narrow(run[0]), plain)


def name_words(text: str) -> list[str]:
    return _NAME_WORD.findall(_CAMEL.sub(" ", text).lower())


@lru_cache(maxsize=50_000)
def key(word: str) -> str:
    """What two spellings of a word have in common, such as "heater" and "heating"; nothing for the commonest words."""
    if re.fullmatch(r"\d[\d,]*(?:\.\d+)?", word):
        return f"{float(word[:18].replace(',', '')):g}" if len(word) < 7 else word.replace(",", "").removesuffix(".00")
    if not word.isalpha():
        return word.replace("-", "").replace("_", "")
    root = stem(word) if terms(word) else ""
    return (root.removesuffix("er") if len(root) > 5 else root)[:_KEY_LETTERS]


def keys(tokens: Iterable[Token]) -> frozenset[str]:
    """The words that carry meaning, and the things that they name, such as `#booking`."""
    found: set[str] = set()
    for token in tokens:
        if token.entry.tag in ("w", "month") and "vague" not in token.entry.cues:
            found.update(map(key, token.word.split()))
        if token.entry.thing:
            found.add(f"#{token.entry.thing}")
    return frozenset(found - {""})


def thing_keys(name: list[Token]) -> frozenset[str]:
    """The keys of a name, and what people make of it: `head_lights` are "headlights", `air_conditioning` is "AC"."""
    joined = {key(each) for a, b in pairwise(name) for each in (a.word + b.word, a.word[0] + b.word[0])}
    return keys(name) | joined - {""}
