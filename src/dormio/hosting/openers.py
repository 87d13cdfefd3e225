"""From the `store`, `embedder` or `model` setting to the thing that it names."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from dormio.contracts.protocols import Opener
from dormio.errors import ConfigError

_PAST_SCHEME = re.compile(r"[^\w+.-].*", re.DOTALL)


def open_setting(openers: Sequence[Opener[Any]], name: str, setting: object, *, optional: bool = False) -> Any:
    for opener in reversed(openers):
        if opener.accepts(setting):
            return opener.open(setting)
    if optional:
        return None
    # Only the scheme is quoted: the rest of a URL may hold a password.
    given = f'"{_PAST_SCHEME.sub("", setting)[:40]}"' if isinstance(setting, str) else type(setting).__name__
    known = ", ".join(opener.name for opener in openers) or "none"
    form = "; write it as provider:name" * (name == "model" and ":" not in str(setting))
    raise ConfigError(f"no enabled plugin provides the {name} {given}{form}; enabled: {known}")
