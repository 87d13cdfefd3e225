"""Find credentials in text and in JSON-like values, and put a mark in their place."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from typing import Any

from dormio_redaction.personal import PersonalData

_MARK = "[redacted"
CREDENTIAL = f"{_MARK} credential]"
_CREDENTIAL_NAME = re.compile(
    r"(?i)(?:pass(?:word|wd|phrase|code)|(?:api|secret|private|access)[ _-]?key|(?:^|[_ :-])(?:pwd|cvv|cvc)"
    r"|(?:access|auth|refresh|api|bearer|session)[ _-]?token|(?:client|api|app)[ _-]?secret|^authorization)\Z"
)
_PLACEHOLDER = re.compile(r"\[redacted|[*•x.]+\Z|<.*>\Z|\$\{|\$[A-Z_]+\Z|\{.*\}\Z|%s\Z|(?:os|self|process|config)\.\w")
_DESCRIBES = re.compile(r"[a-z-]+(?:ed|ing|ly|able|ive|less)|[a-z]+n['’]t|\d{1,2}")
_CLAUSE_END = re.compile(r"\s*(?:\Z|[\n.,;!)])| (?:and|but|so|if|for|btw|please)\b| [-–—]| \w+:")


@dataclass(frozen=True)
class Pattern:
    kind: str
    source: str | re.Pattern[str]
    hints: tuple[str, ...] = ()
    check: Callable[[re.Match[str]], bool] | None = None

    @cached_property
    def regex(self) -> re.Pattern[str]:
        return re.compile(self.source)

    def mark(self, match: re.Match[str]) -> str:
        start, end = match.span("secret" if "secret" in self.regex.groupindex else 0)
        if start == end or match.string.startswith(_MARK, start) or (self.check and not self.check(match)):
            return match[0]
        return f"{match.string[match.start() : start]}{_MARK} {self.kind}]{match.string[end : match.end()]}"


class Redactor:
    """The built-in patterns, and `extra` ones by the name that their mark will carry."""

    def __init__(self, extra: Mapping[str, re.Pattern[str]], personal: PersonalData | None = None) -> None:
        self._personal = personal
        self._extra = [Pattern(kind, regex) for kind, regex in extra.items()]

    def text(self, text: str) -> str:
        text = self._personal.accounts(text) if self._personal else text
        for pattern in self._patterns(set(filter(text.lower().__contains__, _built_in()[1]))):
            text = pattern.regex.sub(pattern.mark, text)
        return self._personal.others(text) if self._personal else text

    def spares_all(self, texts: Sequence[str]) -> bool:
        """Whether these texts surely hold nothing to replace. It is far quicker than trying each."""
        if self._personal:
            return False
        hints = set(filter("\n".join(texts).lower().__contains__, _built_in()[1]))
        lowered = [(text, text.lower()) for text in texts]
        for pattern in self._patterns(hints):
            own = hints.intersection(pattern.hints)
            suspects = [text for hint in own for text, lower in lowered if hint in lower] if own else texts
            if any(map(pattern.regex.search, suspects)):
                return False
        return True

    def _patterns(self, hints: Set[str]) -> list[Pattern]:
        """Those that are worth running on a text that holds these hints."""
        hinted = [pattern for pattern in _built_in()[0] if not pattern.hints or not hints.isdisjoint(pattern.hints)]
        return hinted + self._extra

    def named(self, name: str, text: str) -> str:
        """Text filed under a name. Under one such as `wifi_password`, a lone word is the credential itself."""
        if _CREDENTIAL_NAME.search(name) and len(text.split()) == 1 and not _PLACEHOLDER.match(text):
            return CREDENTIAL
        return self.text(text)

    def value(self, value: Any, name: str = "") -> Any:
        if isinstance(value, str):
            return self.named(name, value)
        if isinstance(value, Mapping):
            return {self.value(key): self.value(item, str(key)) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.value(item, name) for item in value]
        if type(value) is int and (value >= 10**14 or _CREDENTIAL_NAME.search(name)):
            redacted = self.named(name, str(value))
            return redacted if _MARK in redacted else value
        return value


@cache
def _built_in() -> tuple[list[Pattern], frozenset[str]]:
    listed = tomllib.loads(files(__package__).joinpath("patterns.toml").read_text("utf-8"))["patterns"]
    patterns = [Pattern(p["kind"], p["regex"], tuple(p["hints"]), _CHECKS[p.get("check")]) for p in listed]
    return patterns, frozenset(hint for pattern in patterns for hint in pattern.hints)


@cache
def _ordinary_words() -> frozenset[str]:
    return frozenset(files(__package__).joinpath("ordinary.txt").read_text("utf-8").split())


def _ordinary(word: str) -> bool:
    word = word.lower().strip("!:*")
    return word in _ordinary_words() or bool(_DESCRIBES.fullmatch(word))


def _real(match: re.Match[str]) -> bool:
    return not _PLACEHOLDER.match(match["secret"])


def _mixed(match: re.Match[str]) -> bool:
    """Not a word of any language: it has a digit, or a symbol within it."""
    return _real(match) and bool(re.search(r"\d|[@#$%^&*!+=_]\w", match["secret"]))


def _random(match: re.Match[str]) -> bool:
    """It looks generated, where an identifier such as `sk-learn-pipeline` does not."""
    secret = match["secret"] if "secret" in match.re.groupindex else match[0]
    if _PLACEHOLDER.match(secret) or _ordinary(secret):
        return False
    case_changes = len(re.findall(r"[a-z][A-Z]", secret))
    has_digit_and_letter = re.search(r"\d", secret) and re.search(r"[A-Za-z]", secret)
    return bool(has_digit_and_letter or case_changes > 4 or re.search(r"[A-Za-z]{24}", secret))


def _assigned(match: re.Match[str]) -> bool:
    secret = match["secret"]
    if not _real(match) or re.match(r"[\w.]+[(\[]|=", secret):  # code, such as password = input()
        return False
    if match["sign"] == ":" and secret.isascii() and secret.isalpha():  # it may be prose: "Reset password: click here"
        return _spoken(match)
    return bool(match["quote"]) or not _ordinary(secret)


def _spoken(match: re.Match[str]) -> bool:
    """Tell "my password is swordfish" from "my password is too short" and "my password is driving me mad"."""
    if match["quote"]:
        return _real(match)
    if _ordinary(match["secret"]) or not _real(match):
        return False
    return _mixed(match) or bool(_CLAUSE_END.match(match.string, match.end()))


def _phrase(match: re.Match[str]) -> bool:
    first, *rest = match["secret"].split()
    return not _DESCRIBES.fullmatch(first) and sum(map(_ordinary, rest)) == 0 and first not in ("a", "the", "not")


def _card(match: re.Match[str]) -> bool:
    digits = [int(character) for character in reversed(match[0]) if character.isdigit()]
    if len(digits) < 15 and match[0][0] not in "34":
        return False
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0


_CHECKS = {
    None: None,
    "real": _real,
    "mixed": _mixed,
    "random": _random,
    "assigned": _assigned,
    "spoken": _spoken,
    "phrase": _phrase,
    "card": _card,
}
