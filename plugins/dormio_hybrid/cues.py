"""The patterns of cues.toml."""

import re
import tomllib
from functools import cache
from importlib.resources import files


@cache
def _patterns() -> dict[str, re.Pattern[str]]:
    written = tomllib.loads(files(__package__).joinpath("cues.toml").read_text(encoding="utf-8"))
    return {name: re.compile(pattern, re.IGNORECASE) for name, pattern in written.items()}


def has_cue(name: str, text: str) -> bool:
    return _patterns()[name].search(text) is not None
