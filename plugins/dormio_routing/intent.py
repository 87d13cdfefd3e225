"""Whether a message asks for knowledge or for an action, from its words alone."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any, Literal

from dormio import Host
from dormio.text import Language, sentences

Intent = Literal["knowledge", "action", "ambiguous"]

# A long message says what it wants at its start or at its end.
EDGE_CHARS = 600
_LISTS = ("verbs", "requests", "questions", "asking", "telling", "fillers", "confirmations")
_CLAUSE = re.compile(r"[,:、]")
_LATIN_MARKS = re.compile(r"[\u0300-\u036f]")
_KANA = re.compile(r"[\u3040-\u30ff]")
_WORD = re.compile(r"[\w']+")
_UNSPACED = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]")


def _fold(text: str) -> str:
    bare = _LATIN_MARKS.sub("", unicodedata.normalize("NFKD", text.casefold()))
    return unicodedata.normalize("NFC", bare).replace("’", "'")


class Phrases:
    """One list of every language, as whole words or, in scripts without spaces, as substrings."""

    def __init__(self, phrases: Iterable[str]) -> None:
        self._spaced, self._unspaced = set[str](), list[str]()
        for phrase in map(_fold, phrases):
            (self._unspaced.append if _UNSPACED.search(phrase) else self._spaced.add)(phrase.replace("_", " "))

    def opening(self, text: str) -> str:
        """The longest phrase that the text starts with, if any."""
        words = text.split(maxsplit=4)[:4]
        found = [phrase for n in range(len(words)) if (phrase := " ".join(words[: n + 1])) in self._spaced]
        return max([*found, *filter(text.startswith, self._unspaced)], key=len, default="")

    def within(self, text: str) -> bool:
        words = text.split()
        runs = (" ".join(words[start : start + n]) for start in range(len(words)) for n in (1, 2, 3, 4))
        return self.unspaced_within(text) or not self._spaced.isdisjoint(runs)

    def unspaced_within(self, text: str) -> bool:
        return not text.isascii() and any(phrase in f"{text}。" for phrase in self._unspaced)

    def ends(self, text: str) -> bool:
        return text.endswith(tuple(self._unspaced))


class Vocabulary:
    """The lists of all these languages at once, since a short message does not show which it is in."""

    def __init__(self, languages: Iterable[Language]) -> None:
        merged: dict[str, list[str]] = {name: [] for name in _LISTS}
        for language in languages:
            lists = language.lists("routing", (*_LISTS, "endings", "irregular"))
            endings = [ending.strip("_") for ending in lists.pop("endings", ["_"])]
            verbs = [verb + ending for verb in lists.get("verbs", ()) for ending in endings]
            lists["verbs"] = verbs + lists.pop("irregular", [])
            for name, entries in lists.items():
                merged[name] += entries
        self._lists = {name: Phrases(entries) for name, entries in merged.items()}

    def triage(self, text: str, verbs: Iterable[str] = ()) -> Intent:
        if len(text) > 2 * EDGE_CHARS:
            text = f"{text[:EDGE_CHARS]}\n{text[-EDGE_CHARS:]}"
        actions = (self._lists["verbs"], Phrases(verbs))
        parts = (part for start, end in sentences(text) for part in _fold(text[start:end]).split(";"))
        intents = {self._intent(part, actions) for part in parts}
        return "action" if "action" in intents else "knowledge" if "knowledge" in intents else "ambiguous"

    def confirms(self, text: str) -> bool:
        """Whether a message opens by agreeing to what came before it."""
        return bool(self._lists["confirmations"].opening(_words(_fold(text[:EDGE_CHARS]))))

    def _intent(self, sentence: str, actions: tuple[Phrases, ...]) -> Intent:
        lists, whole = self._lists, _words(sentence)
        clauses = [self._without_fillers(_words(clause)) for clause in _CLAUSE.split(sentence)]
        opening = next(filter(None, clauses), "")
        requested = lists["requests"].within(whole)
        order = max(len(verbs.opening(opening)) for verbs in actions)  # "cancel it and tell me when it is done"
        if lists["telling"].within(whole) and order <= len(lists["telling"].opening(opening)):
            return "knowledge"
        opens_question = len(lists["questions"].opening(opening)) > len(lists["requests"].opening(opening))
        if opens_question or lists["questions"].unspaced_within(whole):
            return "knowledge"
        if requested and any(verbs.within(whole) for verbs in actions):
            return "action"
        if sentence.endswith("?") or lists["asking"].ends(whole):
            return "ambiguous" if requested else "knowledge"
        if _KANA.search(whole):  # a Japanese order ends in its verb, and is among the requests
            return "ambiguous"
        return "action" if any(verbs.opening(clause) for clause in clauses for verbs in actions) else "ambiguous"

    def _without_fillers(self, clause: str) -> str:
        while filler := self._lists["fillers"].opening(clause):
            clause = clause.removeprefix(filler).lstrip()
        return clause


@cache
def built_in_languages() -> tuple[Language, ...]:
    return tuple(Language.in_folder(files(__package__) / "languages", "routing"))


def vocabulary_of(host: Host[Any]) -> Vocabulary:
    languages = (provided.item for provided in host.collect("languages"))
    return _vocabulary(tuple(language for language in languages if "routing" in language.tables))


def triage(text: str, verbs: Iterable[str] = ()) -> Intent:
    """Classify a message in a built-in language, with no model call. `verbs` are further words that ask for action."""
    return _vocabulary(built_in_languages()).triage(text, verbs)


@lru_cache(maxsize=8)
def _vocabulary(languages: tuple[Language, ...]) -> Vocabulary:
    return Vocabulary(languages)


def _words(text: str) -> str:
    return " ".join(_WORD.findall(text))
