"""What a check found, in words that hold no secret."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from dormio import ConfigError, environment
from dormio.errors import describe

SECRET_NAME = re.compile(r"(secret|password|passwd|token|key)$", re.IGNORECASE)
URL_PASSWORD = re.compile(r"(?<=://)[^\s/@:]*:\S+(?=@)|(?<=password=)[^\s&]+")
NO_STORE = "it needs a store that is ready"
_SHORTEST_SECRET = 8


@dataclass(frozen=True)
class Result:
    """A line of the report, under the heading `check`. A problem makes the command exit with 1."""

    check: str
    status: Literal["ok", "note", "warning", "problem", "skipped"]
    message: str
    fix: str | None = None


def cause(error: Exception) -> str:
    return "it did not answer in time" if isinstance(error, TimeoutError) else describe(error)


def variables() -> Mapping[str, str]:
    with suppress(ConfigError):  # an unreadable .env is the config check's to report
        return environment()
    return os.environ


def masked(text: str) -> str:
    """Dormio's own errors hold no secrets, but one that a plugin raises may."""
    secrets = [v for name, v in variables().items() if SECRET_NAME.search(name) and len(v) >= _SHORTEST_SECRET]
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, "[hidden]")
    return URL_PASSWORD.sub(lambda found: found[0] if found[0] == "user:password" else "[hidden]", text)
