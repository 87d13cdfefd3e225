"""Find the identifiers in a draft."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from dormio_grounding.language import UNKNOWN, Entry, Sentence, Token, lexicon_of, listed, name_words

URL = r"(?:https?://|www\.)[^\s<>\"'`()\[\]{}*|\\\u3000-\u9fff]+"
EMAIL = r"[A-Za-z0-9][A-Za-z0-9._+-]{0,63}@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+"
CODE = r"[A-Za-z0-9]+(?:[_-][A-Za-z0-9]+)*"

_CANDIDATE = re.compile(
    rf"(?P<url>{URL})|(?P<email>{EMAIL})"
    rf"|(?P<key>[A-Za-z][A-Za-z0-9_.-]{{0,63}})=[\"']?(?P<value>{CODE}(?:[.:/]{CODE})*)"
    rf"|(?P<code>{CODE})"
)
_ID = re.compile(rf"({URL})|({EMAIL}|{CODE})")
_INLINE_CODE = re.compile(r"`[^`\n]*`")
_PROGRAM = re.compile(r"[ (\[{]")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_HEX = re.compile(r"(?:0x)?(?=\d*[a-f])(?=[a-f]*\d)[0-9a-f]{7,}")
_DATE = re.compile(
    r"(?:19|20)\d\d-?[01]\d-?[0-3]\d(?:T[\d-]*Z?)?|\d\d?-\d\d?-(?:\d\d){1,2}|\d{1,4}-\d{1,4}"
    r"|(?:\d\d?-?)?(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}-?\d{0,4}|\d{4}-?[qhw]\d\d?|[qh]\d-?\d{4}",
    re.IGNORECASE,
)
_MEASURE = re.compile(r"\d+(?:[x-]\d+)*-?([a-z]*)(?:-[a-z]+)*")
_STANDARD = re.compile(r"([a-z]+)-?\d{1,5}[a-z]?(?:[-_][a-z]*\d{0,4}){0,2}")
_VERSION = re.compile(r"v\d+(?:-\w+)?")
_PREFIXED = re.compile(r"[a-z]{2,8}_(?=[a-z0-9]*[A-Z])[A-Za-z0-9]{8,}")
_DIGIT = re.compile(r"\d")
_SWITCH = re.compile(r"\d(?=[A-Za-z])|[A-Za-z](?=\d)")
# Words that may stand between a label and its value: "your number is now 4821".
_LINKS = frozenset({"is", "was", "filler", "fresh", "of"})


@dataclass(frozen=True)
class Mention:
    text: str
    start: int
    kind: str
    """`url`, `email`, `uuid`, `hex`, `value` (of a key), `code`, `number` or `ordinal` (too short to check)."""
    labelled: bool = False
    """Whether the words before it call it an identifier."""
    example: bool = False

    @property
    def key(self) -> str:
        return url_key(self.text) if self.kind == "url" else squash(self.text)


def squash(text: str) -> str:
    """One spelling for `ORD-123`, `ord_123` and `ORD123`."""
    return text.lower().replace("-", "").replace("_", "")


def url_key(url: str) -> str:
    address = url.partition("#")[0].rstrip(".,;:!?/").lower()
    return address.split("://", 1)[-1].removeprefix("www.")


def ids_in(values: Iterable[Any]) -> frozenset[str]:
    """The keys of everything in these values that could be an identifier."""
    found = set()
    for value in values:
        for url, word in _ID.findall(str(value)):
            if url:
                found.add(url_key(url))
            elif not word.isalpha() or word.isupper():
                found.update((squash(word), *re.findall(r"\d{3,}", word)))
    return frozenset(found)


def shape(key: str) -> str:
    if "@" in key or "/" in key:
        return "address"
    return "number" if key.isdigit() else "code"


def find_mentions(text: str, sentences: list[Sentence], keys: Sequence[str] = ()) -> list[Mention]:
    """Every identifier, in order. `text` has had its fenced code blanked out."""
    text = _INLINE_CODE.sub(lambda code: " " * len(code[0]) if _PROGRAM.search(code[0]) else code[0], text)
    found = {mention.start: mention for sentence in sentences for mention in _in_sentence(text, sentence)}
    if keys:
        for match in _keyed(tuple(keys)).finditer(text):
            value = match["value"]
            if match["sign"] == "=" or not _is_word(value):
                found[match.start("value")] = Mention(value, match.start("value"), "value", labelled=True)
    return [found[start] for start in sorted(found)]


@lru_cache(maxsize=64)
def _keyed(keys: tuple[str, ...]) -> re.Pattern[str]:
    names = "|".join("[ _-]?".join(map(re.escape, re.split(r"[ _-]", key))) for key in keys if key) or "(?!)"
    gap = r"[ *`\"'#]{0,6}"
    value = rf"(?P<value>{CODE}(?:[./]{CODE})*)"
    return re.compile(
        rf"(?<![A-Za-z0-9])(?:{names})(?![A-Za-z0-9]){gap}(?P<sign>[=:]|is\b|){gap}{value}", re.IGNORECASE
    )


def _is_word(value: str) -> bool:
    return value.isalpha() and not (value.isupper() and len(value) > 2)


def _in_sentence(text: str, sentence: Sentence) -> Iterator[Mention]:
    tokens, at = sentence.tokens, 0
    example = next((token.start for token in tokens if "example" in token.entry.cues), sentence.end)
    for match in _CANDIDATE.finditer(text, sentence.start, sentence.end):
        kind = match.lastgroup or ""
        word, start = match[kind], match.start(kind)
        if kind == "code" and word.isalpha() and not (word.isupper() and 5 <= len(word) <= 10):
            continue
        while at < len(tokens) and tokens[at].end <= start:
            at += 1
        label = _label(tokens[max(at - 5, 0) : at])
        if kind == "url":
            word = word.rstrip(".,;:!?")
        elif kind == "value":
            named = bool(listed("codes", "keys").intersection(name_words(match["key"])[-1:]))
            kind = "value" if named or _shape(word, "") else ""
        elif kind == "code":
            kind = "" if _is_quantity(text, start, match.end(), label) else _shape(word, label)
        if kind:
            yield Mention(word, start, kind, bool(label), example < start)


def _label(before: list[Token]) -> str:
    """`label` after words such as "reference", `thing` after words such as "order", or nothing."""
    for token in reversed(before):
        entry: Entry = token.entry
        if "label" in entry.cues or token.word == "#":
            return "label"
        if entry.thing:
            return "thing" if token is before[-1] else ""
        if entry.tag not in _LINKS and "link" not in entry.cues and token.word != ":":
            return ""
    return ""


def _is_quantity(text: str, start: int, end: int, label: str) -> bool:
    """Whether it is a price, a part of a decimal or version number, a colour, or a file's name."""
    before, after = text[max(start - 5, 0) : start], text[end : end + 9]
    if re.search(r"\d[.,:]$", before) or re.match(r"[.,:]\d|%", after):
        return text[start].isdigit() or len(text[start:end]) < 6 or after[:1] == "."
    if not text[start:end].isdigit():
        return (
            before.endswith("#")
            and not label.startswith("thing")
            and bool(re.fullmatch("[0-9A-Fa-f]{6}", text[start:end]))
        )
    neighbours = {*before.lower().split()[-1:], before[-1:], *after.lower().rstrip(".,").split()[:1], after[:1]}
    return bool(neighbours & listed("codes", "currencies"))


def _shape(word: str, label: str) -> str:
    lower = word.lower()
    if _UUID.fullmatch(word):
        return "uuid"
    if word.isdigit():
        if re.fullmatch(r"(?:19|20)\d\d", word) or (_DATE.fullmatch(word) and label != "label"):
            return ""
        if len(word) >= {"label": 3, "thing": 4, "": 7}[label] and not (
            label == "thing" and word.endswith("00") and len(word) < 6
        ):
            return "number"
        return "ordinal" if label else ""
    if not _DIGIT.search(word):
        is_listed = any(each.entry is not UNKNOWN for each in lexicon_of().name(lower))
        ordinary = is_listed or lower.endswith(("ed", "ing", "able", "tion"))
        return "code" if label and word.isalpha() and word.isupper() and not ordinary else ""
    if _DATE.fullmatch(word) or _VERSION.fullmatch(lower):
        return ""
    if (measure := _MEASURE.fullmatch(lower)) and (measure[1] in listed("codes", "units") or not word.isupper()):
        if not measure[1]:
            return "number" if label and "x" not in lower else ""
        if not _HEX.fullmatch(lower):
            return ""
    standard = _STANDARD.fullmatch(lower)
    if standard and standard[1] in listed("codes", "standards") and not label:
        return ""
    if _HEX.fullmatch(lower) and (word.islower() or len(word) > 11):
        return "hex"
    return "code" if _is_code(word, label) else ""


def _is_code(word: str, label: str) -> bool:
    digits = len(_DIGIT.findall(word))
    if label or _PREFIXED.fullmatch(word):
        return len(word) >= 4
    if word.isupper():
        return len(word) >= 6 or (len(word) == 5 and digits >= 3)
    return len(word) >= 6 and (digits >= 4 or len(_SWITCH.findall(word)) >= 3 or (digits >= 3 and "_" in word))
