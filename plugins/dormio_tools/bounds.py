"""Which hosts and files are within a tenant's reach."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from dormio import DormioError, Scope, stable_id

_PATTERN = re.compile(r"(\*|(?:\*\.)?[\w.-]+|\[[0-9a-f:.]+\])(?::(\d{1,5}))?")
_PORTS = {"http": 80, "https": 443}


class SandboxError(DormioError):
    """A host or a path is outside this tenant's bounds."""


class Url(Protocol):
    """A URL as the HTTP client parsed it, so that the host that is checked is the host that is dialled."""

    @property
    def scheme(self) -> str: ...
    @property
    def raw_host(self) -> bytes: ...
    @property
    def port(self) -> int | None: ...


def split_pattern(pattern: str) -> tuple[str, int | None]:
    if not (match := _PATTERN.fullmatch(pattern.strip().lower())):
        raise ValueError('write a host as "api.example.com", "*.example.com" or "localhost:8080"')
    return match[1].strip("[]").rstrip(".").encode("idna").decode(), int(match[2]) if match[2] else None


def check_url(url: Url, allowed: Sequence[str]) -> None:
    if url.scheme not in _PORTS:
        raise SandboxError("only http and https URLs can be fetched")
    host, port = url.raw_host.decode().lower().rstrip("."), url.port or _PORTS[url.scheme]
    for name, wanted in map(split_pattern, allowed):
        if wanted in (None, port) and (host.endswith(name[1:]) if name.startswith("*") else host == name):
            return
    raise SandboxError(f"{host}:{port} is not in allowed_outbound_hosts")


def sandbox_root(folder: str | None, scope: Scope) -> Path:
    if folder is None:
        raise SandboxError("no files can be reached, since file_sandbox_dir is not set")
    return Path(os.path.realpath(os.path.expanduser(folder.replace("{scope}", stable_id(scope)))))


def confine(root: Path, path: str | os.PathLike[str]) -> Path:
    """The real place that a path names, with every symlink followed, if that is under `root`."""
    try:
        real = Path(os.path.realpath(root / path))
        # At a symlink loop realpath gives up and only tidies the rest, which can leave a link unfollowed.
        inside = real.is_relative_to(root) and not any(part.is_symlink() for part in (real, *real.parents))
    except (ValueError, OSError):
        raise SandboxError("that is not a valid path") from None
    if not inside:
        raise SandboxError("that path is outside file_sandbox_dir")
    return real
