"""Tell the identifiers that have a source from those that the model made up."""

from __future__ import annotations

import html
import re
from collections.abc import Iterator

from dormio import Finding
from dormio_grounding.language import narrow
from dormio_grounding.mentions import CODE, EMAIL, URL, Mention, squash, url_key

_URL = re.compile(URL)
_EMAIL = re.compile(rf"(?<![A-Za-z0-9._+-]){EMAIL}")
_CODE = re.compile(CODE)
_DOTTED = re.compile(r"[A-Za-z0-9_-]+(?:[.:/][A-Za-z0-9_-]+)*")
_ESCAPE = re.compile(r"\\+(?:u([0-9a-fA-F]{4})|([nrt])|(/))?")
_GROUPED = re.compile(r"(?<![A-Za-z0-9])[A-Z0-9]{2,6}(?: [A-Z0-9]{2,6}(?![A-Za-z0-9])){1,8}")
_NUMBER = re.compile(r"\d{3,}")
_PREFIXED = re.compile(r"[a-z]{1,4}(\d{4,})")
_LONG_HEX = re.compile(r"[0-9a-f]{12,}")
_PLACEHOLDER = re.compile(r"[a-z]{0,4}0{4,}")
_PATH_DEPTH = 12
# Each glance reads the whole conversation, so only a fixed number keeps a check linear.
_GLANCES = 32


class Sources:
    """Everything in the prompt, the user's messages and the tools' results that could be an identifier."""

    def __init__(self) -> None:
        self._unread: list[str] = []
        self._keys: set[str] = set()
        self._stems: set[tuple[str, int]] = set()
        self._number_lengths: set[int] = set()
        self._glances = 0

    def add(self, text: str) -> None:
        self._unread.append(text)

    def holds(self, mention: Mention) -> bool:
        # Most identifiers stand word for word in a recent message, which spares indexing them all.
        self._glances += 1
        if self._glances <= _GLANCES and any(_stands_in(text, mention.text) for text in reversed(self._unread)):
            return True
        self._read()
        key = mention.key
        # People give "2378156" for the order that the business writes "W2378156".
        prefixed = _PREFIXED.fullmatch(key)
        return key in self._keys or bool(prefixed and f"={prefixed[1]}" in self._keys)

    def nearly_holds(self, mention: Mention) -> bool:
        """Whether a real one differs from it only in its last characters."""
        return (mention.key[:-3], len(mention.key)) in self._stems

    def has_numbers_like(self, mention: Mention) -> bool:
        return len(mention.key) in self._number_lengths

    def _read(self) -> None:
        if not self._unread:
            return
        text = narrow(_ESCAPE.sub(_unescape, "\n".join(self._unread)))
        self._unread.clear()
        self._keys.update(squash(group).replace(" ", "") for group in _GROUPED.findall(text))
        self._keys.update(map(squash, _EMAIL.findall(text)))
        for url in _URL.findall(text):
            self._keys.update(_url_keys(url_key(html.unescape(url) if "&amp;" in url else url)))
        for dotted in set(_DOTTED.findall(text.lower())):
            self._keys.add(squash(dotted))
            if not dotted.isalpha():
                self._keys.update(_url_keys(url_key(dotted)))
                for code in _CODE.findall(dotted):
                    self._learn(code)

    def _learn(self, code: str) -> None:
        key = squash(code)
        self._keys.update((key, *re.split("[_-]", code), *_NUMBER.findall(code), squash(code.split("_", 1)[-1])))
        if key.isdigit():
            self._keys.add(f"={key}")
        numbers = _NUMBER.findall(code)
        self._number_lengths.update(map(len, numbers))
        self._stems.update((each[:-3], len(each)) for each in (key, *numbers) if len(each) >= 6 and not each.isalpha())
        if _LONG_HEX.fullmatch(key):
            self._keys.update(key[:length] for length in range(7, 13))


def _stands_in(text: str, word: str) -> bool:
    at = text.find(word)
    return at >= 0 and not text[at - 1 : at].isalnum() and not text[at + len(word) : at + len(word) + 1].isalnum()


def _unescape(escape: re.Match[str]) -> str:
    return chr(int(escape[1], 16)) if escape[1] else escape[3] or " "


def _url_keys(key: str) -> Iterator[str]:
    """A real address vouches for the pages above it."""
    yield key
    parts = key.partition("?")[0].split("/", _PATH_DEPTH)
    for depth in range(1, len(parts) + 1):
        yield "/".join(parts[:depth])


def unsourced(mentions: list[Mention], sources: Sources, *, has_tools: bool) -> Iterator[Finding]:
    for mention in mentions:
        if (
            mention.kind != "ordinal"
            and not sources.holds(mention)
            and (confidence := _confidence(mention, sources, has_tools))
        ):
            span = mention.start, mention.start + len(mention.text)
            reason = "it stands in no tool result, user message, recalled memory or prompt"
            yield Finding("identifier", confidence, mention.text, span, reason)


def _confidence(mention: Mention, sources: Sources, has_tools: bool) -> float:
    round_number = mention.kind == "number" and mention.text.endswith("0000")
    if sources.nearly_holds(mention) and not round_number:
        return 0.95
    if mention.example or _PLACEHOLDER.fullmatch(mention.key):
        return 0
    if mention.labelled or mention.kind in ("uuid", "value", "hex"):
        return 0.9
    if mention.kind == "number":
        return 0.85 if sources.has_numbers_like(mention) and not round_number else 0
    # With no tools about, a bare "RX7900" is as likely to be a product that the model knows of.
    plain_name = re.fullmatch(r"[A-Za-z]+\d{3,4}[A-Za-z]{0,2}", mention.text)
    return 0.6 if plain_name and not has_tools else 0.85
