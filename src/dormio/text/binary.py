"""Bytes that were written out as base64 are not text."""

import re

_DIGIT = "[A-Za-z0-9+/]"
_LAST_LINE = rf"(?:{_DIGIT}{{1,76}}+={{1,2}}|{_DIGIT}{{16,76}}+(?![^\r\n)\"']))"
_WRAPPED = rf"(?:\r?\n[ \t]*+(?:{_DIGIT}{{60,}}+={{0,2}}|{_LAST_LINE}))*+"
_DATA_URL = re.compile(rf"data:([\w.+/-]{{0,100}})(?:;[\w.=+-]{{1,100}}){{0,4}};base64,[\w+/=%-]++{_WRAPPED}", re.ASCII)
# Bare base64 is one long run, or lines of the widths that PEM and MIME use.
_BARE = re.compile(
    rf"(?<!{_DIGIT})(?:{_DIGIT}{{1000,}}+={{0,2}}|(?:(?:{_DIGIT}{{76}}|{_DIGIT}{{64}})\r?\n){{12,}}+{_LAST_LINE}?)"
)
_CLASSES = [re.compile(pattern) for pattern in ("[G-Z]", "[g-z]", "[0-9]")]


def note_for(media_type: str) -> str:
    """What stands in the place of an attachment: `[image]`, `[audio]`, `[video]` or `[file]`."""
    return next((f"[{medium}]" for medium in ("image", "audio", "video") if medium in media_type.lower()), "[file]")


def without_binary(text: str) -> str:
    """The text with a short note in the place of each data URL and each long run of base64."""
    if ";base64," in text:
        text = _DATA_URL.sub(lambda url: note_for(url[1]), text)
    return _BARE.sub(_note_if_random, text) if len(text) > 12 * 64 else text


def _note_if_random(run: re.Match[str]) -> str:
    """A long number, a hex dump or a gene sequence is left as it is."""
    return "[binary data]" if all(each.search(run[0]) for each in _CLASSES) else run[0]
