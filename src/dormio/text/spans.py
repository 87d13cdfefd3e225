"""Sentences and passages, as (start, end) offsets into a text."""

import re
from collections.abc import Iterator

PASSAGE_LENGTH = 600
"""The most characters in a passage: about what a small embedder reads well at once."""

_BOUNDARY = re.compile(r"""[.!?…]["'”’»)\]*]{0,3}(?=\s)|[。！？](?![。！？])[」』”）]?|\n""")
_ABBREVIATION = re.compile(
    r"(?:\b(?:Mr|Mrs|Ms|Dr|Prof|Sr|Sra|Jr|St|Mme|vs|approx|e\.g|i\.e|z\.B)|\b[A-HJ-Z]|(?:\A|\n)[ \t]*\d{1,2})\.\Z"
)


def sentences(text: str) -> list[tuple[int, int]]:
    """The spans of a text's sentences and lines, which together cover all of it but the space between them."""
    spans: list[tuple[int, int]] = []
    start = 0
    for boundary in _BOUNDARY.finditer(text):
        end = boundary.end()
        if boundary.group() == "." and _ABBREVIATION.search(text, max(0, end - 10), end):
            continue
        spans += _trimmed(text, start, end)
        start = end
    return spans + _trimmed(text, start, len(text))


def passages(text: str, length: int = PASSAGE_LENGTH) -> list[tuple[int, int]]:
    """Spans of at most `length` characters that cover a text, parted at paragraphs or sentences where possible."""
    if length < 1:
        raise ValueError("a passage's length must be at least 1")
    if len(text) <= length:
        return _trimmed(text, 0, len(text))
    spans: list[tuple[int, int]] = []
    for sentence in sentences(text):
        for start, end in _pieces(text, *sentence, length):
            if spans and _continues(text, spans[-1], start, end, length):
                spans[-1] = (spans[-1][0], end)
            else:
                spans.append((start, end))
    return spans


def _continues(text: str, passage: tuple[int, int], start: int, end: int, length: int) -> bool:
    new_paragraph = text.count("\n", passage[1], start) > 1
    half_full = passage[1] - passage[0] >= length // 2
    return end - passage[0] <= length and not (new_paragraph and half_full)


def _pieces(text: str, start: int, end: int, length: int) -> Iterator[tuple[int, int]]:
    """Part an overlong sentence, at spaces if it has any."""
    while end - start > length:
        space = text.rfind(" ", start + length // 2 + 1, start + length + 1)
        stop = space if space > 0 else start + length
        yield from _trimmed(text, start, stop)
        start = stop
    yield from _trimmed(text, start, end)


def _trimmed(text: str, start: int, end: int) -> list[tuple[int, int]]:
    part = text[start:end].lstrip()
    start = end - len(part)
    return [(start, start + len(part.rstrip()))] if part else []
