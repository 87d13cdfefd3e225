"""The one analyser behind keyword search, so that every store gives the same answers.

A word always yields the same main term, whatever stands around it, so a short query matches a long text. A text that
is evidently Spanish, German, French or Portuguese also yields that language's stems, such as ``es:gat``.
"""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache, lru_cache
from importlib.resources import files
from itertools import filterfalse

import Stemmer

MAX_TERM_LENGTH = 40

_HAN = "\u3005\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
# Thai, Lao, Myanmar, Khmer, kana and Hangul: like Han, they put no space between a word and what follows it.
_UNSPACED = _HAN + "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u3096\u30a1-\u30fa\u30fc\uac00-\ud7a3"
_LETTER = rf"(?:[^\W_{_UNSPACED}]|[\u0300-\u036f\u0900-\u0963\u0970-\u0dff])"
_EMOJI = "\u2600-\u27bf\U0001f300-\U0001f3fa\U0001f400-\U0001faff"
# Names that a symbol sets apart from another word: C#, C++, A+ and .NET.
_MARKED = (
    r"(?<![a-z0-9+#])[a-z](?:(?:#|\+\+)(?![a-z+#])|\+(?![a-z0-9+]))"
    r"|\.(?:(?<![\w.]\.)|(?<=\b(?:asp|ado)\.)|(?<=\bvb\.))net(?![a-z])"
)
_ASCII_TOKEN = re.compile(rf"{_MARKED}|[a-z0-9]+(?:'[a-z0-9]+)?")
# These are compiled on first use: their wide ranges make that slow, and ASCII text needs none of them.
_TOKEN = rf"{_MARKED}|[{_UNSPACED}]+|{_LETTER}+(?:'{_LETTER}+)?|[{_EMOJI}]"
_IS_UNSPACED = f"[{_UNSPACED}]"
_IS_HAN = f"[{_HAN}]"
_compiled = cache(re.compile)
_IS_CYRILLIC = re.compile("[\u0400-\u04ff]")
_ACCENTS = re.compile("[\u0300-\u036f]")
# Soft hyphens, zero-width characters, and the optional vowel points of Hebrew and Arabic.
_INVISIBLE = re.compile("[\u00ad\u200c-\u200f\u2060\ufeff\u0591-\u05bd\u05c1\u05c2\u0640\u064b-\u065f]")
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
_ELISION = re.compile(r"^(?:[cdjlmnst]|qu)'(?=...|[aeéiouy])|'(?:s|m|d|re|ve|ll)$")
_COMMON_HAN = frozenset("的了是我你他她它们在和也都就吗呢吧啊这那什么私")


def _lines(name: str) -> list[list[str]]:
    text = files(__package__).joinpath("words", f"{name}.txt").read_text(encoding="utf-8")
    return [line.split() for line in text.splitlines()]


def word_list(name: str) -> frozenset[str]:
    return frozenset(word for line in _lines(name) for word in line)


_ENGLISH = word_list("english")
_OTHERS = {
    "es": word_list("spanish"),
    "de": word_list("german"),
    "fr": word_list("french"),
    "pt": word_list("portuguese"),
}
# A homograph is common in one language and means something in English ("die", "son"), so it stays searchable.
_COMMON = _ENGLISH.union(word_list("russian"), *_OTHERS.values()) - word_list("homographs")
_FOREIGN = frozenset[str]().union(*_OTHERS.values()) - _ENGLISH
_BASE_FORMS = {form: line[0] for line in _lines("irregular") for form in line[1:]}


def terms(text: str) -> list[str]:
    """The searchable terms of a text, with repeats: folded, stemmed, and without the commonest words."""
    words = _split(text)
    return _terms(words, _languages(words))


def query_terms(text: str) -> list[str]:
    """The terms to search for. Unless a query is evidently English, its words are stemmed in every language."""
    words = _split(text)
    english = not _languages(words) and sum(map(_ENGLISH.__contains__, words)) > 1
    return _terms(words, () if english else _OTHERS)


def stem(word: str) -> str:
    """One spelling for a word's forms, such as "sent" and "sending". It is the word's main term, if it has one."""
    return _main_term(word.casefold()[:MAX_TERM_LENGTH])


def marked_terms(word: str) -> list[str]:
    """The terms that a word has with any symbol or none: "c", "c#" and "c++" for each of them."""
    bare = word.strip(".#+")
    return terms(f"{bare} {bare}# {bare}+ {bare}++ .{bare}")


def is_foreign(text: str) -> bool:
    """Whether its small words are those of Spanish, German, French or Portuguese more than of English."""
    return bool(_languages(_split(text)))


def _split(text: str) -> list[str]:
    if text.isascii():
        words = _ASCII_TOKEN.findall(text.lower())
    else:
        text = _INVISIBLE.sub("", unicodedata.normalize("NFKC", text)).casefold()
        words = _compiled(_TOKEN).findall(text.replace("’", "'"))
    return [_ELISION.sub("", word) if "'" in word else word for word in words]


def _languages(words: list[str]) -> list[str]:
    """The languages other than English that the text's small words point to most."""
    if _FOREIGN.isdisjoint(words):
        return []
    votes = {code: sum(map(common.__contains__, words)) for code, common in _OTHERS.items()}
    most = max(votes.values())
    if most <= sum(map(_ENGLISH.__contains__, words)):
        return []
    return [code for code, count in votes.items() if count == most]


def _terms(words: list[str], languages: Iterable[str]) -> list[str]:
    found: list[str] = []
    spaced: list[str] = []
    for word in filterfalse(_COMMON.__contains__, words):
        if not word.isascii() and _compiled(_IS_UNSPACED).match(word):
            found += _grams(word)
        elif term := _main_term(word := word[:MAX_TERM_LENGTH]):
            found.append(term)
            spaced.append(word)
    for code in languages:
        found += filter(None, (_local_term(word, code) for word in spaced))
    return found


def _grams(run: str) -> list[str]:
    """Pairs of characters stand in for words where no space marks them; one Han character can be a word too."""
    singles = [char for char in run if char not in _COMMON_HAN and (len(run) == 1 or _compiled(_IS_HAN).match(char))]
    pairs = [run[i : i + 2] for i in range(len(run) - 1)]
    return singles + [pair for pair in pairs if not _COMMON_HAN.issuperset(pair)]


@lru_cache(maxsize=50_000)
def _main_term(word: str) -> str:
    if _IS_CYRILLIC.match(word):
        return _stem(_ACCENTS.sub("", word).replace("ё", "е"), "ru")
    word = _fold(word)
    return _stem(_BASE_FORMS.get(word, word), "en")


@lru_cache(maxsize=50_000)
def _local_term(word: str, language: str) -> str:
    word = _fold(word)
    if not (word.isascii() and word.isalpha()):
        return ""
    stem = _stem(word, language)
    if language == "de" and len(stem) > 4:
        # Snowball leaves the verb ending of "wohnt", which would then miss "wohne".
        stem = _stem(stem.removesuffix("t"), language)
    return f"{language}:{stem}"[:MAX_TERM_LENGTH]


def _fold(word: str) -> str:
    if word.isascii():
        return word
    return _ACCENTS.sub("", unicodedata.normalize("NFD", word)).translate(_PLAIN_LETTERS)


def _stem(word: str, language: str) -> str:
    # A stemmer must not be shared between threads, and one without a cache costs next to nothing to make.
    return str(Stemmer.Stemmer(language, 0).stemWord(word))[:MAX_TERM_LENGTH]
