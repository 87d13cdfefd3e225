"""The errors that Dormio raises on purpose, and how to word one so that it holds no secret or memory content."""

import unicodedata
from collections.abc import Iterable, Mapping
from difflib import get_close_matches

from pydantic import ValidationError


class DormioError(Exception):
    """Something that the caller can put right; the message says what."""


class ConfigError(DormioError):
    """A setting is unknown, invalid or missing."""


class PluginError(ConfigError):
    """A plugin was refused."""


class InputError(DormioError, ValueError):
    """An argument or a file is malformed or past a limit."""


class NotFoundError(DormioError, LookupError):
    """Nothing of that id is visible from this scope."""


class ScopeError(DormioError):
    """A write reached outside its own scope."""


class ConflictError(DormioError):
    """Someone else changed it first; read it again and retry."""


class StaleError(ConflictError):
    """An edit was made from a value that has changed since. Sending it again will not help."""


class ErasedError(DormioError):
    """The scope was erased while this work was under way, so its result is dropped."""


class StoreError(DormioError):
    """The store cannot be opened, read or written."""


class ModelError(DormioError):
    """A chat model or an embedder failed."""

    status: int | None = None
    """The HTTP status that its provider answered with, if it did."""
    retryable = True
    """Whether the same request may succeed later."""

    def __init__(self, *args: object, status: int | None = None, retryable: bool | None = None) -> None:
        super().__init__(*args)
        lasting = status is not None and 400 <= status < 500 and status not in (408, 409, 429)
        self.status, self.retryable = status, not lasting if retryable is None else retryable


class PauseError(DormioError):
    """A pause token or its answer is not acceptable."""


def check_unchanged(expected: Mapping[str, object] | None, current: Mapping[str, object]) -> None:
    """Refuse an edit unless each value that it was made from is still the current one."""
    for name, value in (expected or {}).items():
        if name not in current:
            raise InputError(f'"expected" may name only these: {", ".join(current)}')
        if current[name] != value:
            raise StaleError(f"the {name} has changed since it was read; nothing was saved")


def describe(error: BaseException) -> str:
    """An error as a log may hold it: only Dormio's own messages are known to be free of content."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error) if isinstance(error, DormioError) else type(error).__name__


def status_of(error: BaseException | None) -> int | None:
    """The HTTP status behind a provider's exception."""
    if error is None:
        return None
    statuses = (getattr(error, name, None) for name in ("status_code", "code", "status"))
    return next((s for s in statuses if isinstance(s, int) and s >= 400), None) or status_of(error.__cause__)


def suggest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """The tail of an error message that offers the nearest known word, if one is near."""
    near = get_close_matches(word, list(known), 1, cutoff)
    return invisible(word) + "".join(f'; did you mean "{match}"?' for match in near)


def invisible(text: object) -> str:
    """The tail of an error message that names the first character of a short text that no editor shows, if any."""
    for character in text if isinstance(text, str) and len(text) <= 1000 else "":
        if not character.isprintable() and character not in "\t\r\n":
            name = unicodedata.name(character, "a control character").lower()
            return f"; it holds the invisible character U+{ord(character):04X} ({name})"
    return ""


def explain(error: ValidationError) -> str:
    """Each invalid field and its fault, without the values that pydantic would quote."""
    faults = (
        (".".join(map(str, e["loc"])), e["msg"].removeprefix("Value error, ") + invisible(e["input"]))
        for e in error.errors()
    )
    return "; ".join(f'"{place}": {fault}' if place else fault for place, fault in faults)
