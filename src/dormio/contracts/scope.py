"""The tenant path, and who may see what."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any
from uuid import UUID

from pydantic_core import core_schema

from dormio.errors import InputError

MAX_BYTES = 2000

_KIND = re.compile(r"[\w.-]+")
_RAW = re.compile(r"[/\x00-\x1f\x7f\ud800-\udfff]")
# A percent sign is escaped only where it would read as an escape, so each id has exactly one spelling.
_ESCAPE = re.compile(r"%((?:25)*)(2F|[01][0-9A-F]|7F|uD[89A-F][0-9A-F]{2})")


class Scope(str):
    """A root-first path such as `org:acme/user:ana`. It is its own string, so it compares and stores as one.

    Build scopes from outside ids with `Scope.of` or `child`, which escape them.
    """

    __slots__ = ()

    def __new__(cls, path: str) -> Scope:
        if isinstance(path, Scope):
            return path
        if not isinstance(path, str):
            raise InputError(f'a scope is a Scope or a string such as "user:ana", not {type(path).__name__}')
        if len(path.encode(errors="surrogatepass")) > MAX_BYTES:
            raise InputError(f"a scope may be at most {MAX_BYTES} bytes long")
        for step in path.split("/"):
            kind, _, id = step.partition(":")
            if not _KIND.fullmatch(kind) or not id or _RAW.search(id):
                raise InputError(f'scope {path!r}: each step is written kind:id, as in "org:acme/user:ana"')
        return super().__new__(cls, path)

    @classmethod
    def of(cls, /, **steps: str | int | UUID) -> Scope:
        """`Scope.of(org="acme", user=7)` is `org:acme/user:7`."""
        return cls("/".join(_step(kind, id) for kind, id in steps.items()))

    def child(self, kind: str, id: str | int | UUID) -> Scope:
        return Scope(f"{self}/{_step(kind, id)}")

    @property
    def steps(self) -> tuple[tuple[str, str], ...]:
        """The (kind, id) pairs, root first, with the ids as they were given."""
        pairs = (step.partition(":") for step in self.split("/"))
        return tuple((kind, _ESCAPE.sub(_unescape, id)) for kind, _, id in pairs)

    @property
    def lineage(self) -> tuple[Scope, ...]:
        """The scopes that a read from here sees: every ancestor, root first, then this one."""
        return _lineage(self)

    @property
    def personal(self) -> tuple[Scope, ...]:
        """The scopes that hold this person's own word: this one, and its ancestors up to the nearest `user:`."""
        users = (depth for depth, step in enumerate(self.split("/")) if step.startswith("user:"))
        return self.lineage[max(users, default=-1) :]

    @property
    def root(self) -> Scope:
        return self.lineage[0]

    def covers(self, other: str) -> bool:
        """Whether `other` is this scope or one below it."""
        return other == self or other.startswith(f"{self}/")

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> core_schema.CoreSchema:
        return core_schema.no_info_after_validator_function(cls, core_schema.str_schema())


@lru_cache(maxsize=1024)
def _lineage(path: str) -> tuple[Scope, ...]:
    steps = path.split("/")
    return tuple(str.__new__(Scope, "/".join(steps[: depth + 1])) for depth in range(len(steps)))


def _step(kind: str, id: str | int | UUID) -> str:
    if not _KIND.fullmatch(kind):
        raise InputError(f"scope kind {kind!r} may hold only letters, digits, '_', '.' and '-'")
    if isinstance(id, bool) or not isinstance(id, str | int | UUID):
        raise InputError(f'the id of "{kind}" must be a string, an int or a UUID, not {type(id).__name__}')
    guarded = _ESCAPE.sub(r"%25\1\2", str(id))
    return f"{kind}:{_RAW.sub(_escape, guarded)}"


def _escape(match: re.Match[str]) -> str:
    code = ord(match[0])
    return f"%{code:02X}" if code < 0x80 else f"%u{code:04X}"


def _unescape(match: re.Match[str]) -> str:
    return f"%{match[1][2:]}{match[2]}" if match[1] else chr(int(match[2].lstrip("u"), 16))
