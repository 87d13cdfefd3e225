"""Searching log files and grouping their errors."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

MAX_FILES = 50
TAIL_BYTES = 5_000_000
MAX_LINE_CHARS = 500

_FATAL = re.compile(r"\b(fatal|panic|critical|emerg)\b", re.IGNORECASE)
_ERROR = re.compile(r"(?i:\berror\b)|\b[A-Z]\w*(Error|Exception)\b")
_CALM = re.compile(r"\b(TRACE|DEBUG|INFO|NOTICE)\b|level\"?[=:] ?\"?(trace|debug|info)\b")
_VARIABLE = re.compile(r"\b(?=[0-9a-f-]*\d)[0-9a-f-]{8,}\b|\d+", re.IGNORECASE)
_SECRET = re.compile(
    r"""((?:password|passwd|secret|token|api[_-]?key|authorization)["']?\s*[=:]\s*(?:(?:bearer|basic)\s+)?|bearer\s+)"""
    r"""(?:"[^"]*"|'[^']*'|[^\s,;&]+)|(://[^\s:/@]*:)[^\s@]+(?=@)""",
    re.IGNORECASE,
)


def search(patterns: Sequence[str], text: str, limit: int) -> dict[str, Any]:
    wanted = text.casefold()
    # Matched again once masked, or a secret could be spelt out by searching for it letter by letter.
    found = [(file, _masked(line)) for file, line in _lines(patterns) if wanted in line.casefold()]
    found = [(file, line) for file, line in found if wanted in line.casefold()]
    return {"matches": len(found), "latest": [f"{file}: {line[:MAX_LINE_CHARS]}" for file, line in found[-limit:]]}


def triage(patterns: Sequence[str], limit: int) -> dict[str, Any]:
    groups: dict[str, dict[str, Any]] = {}
    for file, line in _lines(patterns):
        marker, calm = _FATAL.search(line) or _ERROR.search(line), _CALM.search(line)
        if marker and not (calm and calm.start() < marker.start()):
            line = _masked(line)[:MAX_LINE_CHARS]
            new = {"severity": "fatal" if marker.re is _FATAL else "error", "count": 0, "first": f"{file}: {line}"}
            group = groups.setdefault(_VARIABLE.sub("#", line), new)
            group.update(count=group["count"] + 1, last=f"{file}: {line}")
    ordered = sorted(groups.values(), key=lambda group: (group["severity"] != "fatal", -group["count"]))
    return {"errors": sum(group["count"] for group in ordered), "kinds": len(ordered), "top": ordered[:limit]}


def _masked(line: str) -> str:
    return _SECRET.sub(lambda match: f"{match[1] or match[2]}[hidden]", line)


def _lines(patterns: Sequence[str]) -> Iterator[tuple[str, str]]:
    """The lines at the end of the newest files, oldest first."""
    paths = {Path(name) for pattern in patterns for name in glob.glob(os.path.expanduser(pattern), recursive=True)}
    if not (files := sorted(filter(Path.is_file, paths), key=lambda path: (path.stat().st_mtime, path))):
        raise FileNotFoundError('no file matches the "logs" setting')
    for path in files[-MAX_FILES:]:
        with path.open("rb") as file:
            if file.seek(max(0, path.stat().st_size - TAIL_BYTES)):
                file.readline()
            for line in file.read(TAIL_BYTES).decode("utf-8-sig", "replace").splitlines():
                yield path.name, line
