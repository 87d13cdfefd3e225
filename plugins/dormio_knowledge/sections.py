"""A document's text, parted at its headings."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

MAX_TEXT = 20_000_000
"""The most characters in one document."""

_LONGEST_TITLE = 200


class Heading(NamedTuple):
    level: int
    title: str


class Section(NamedTuple):
    headings: tuple[str, ...]
    """Outermost first."""
    text: str
    page: int | None = None


def sections(blocks: Iterable[Heading | str]) -> Iterator[Section]:
    """Gather lines under the headings that stand above them. A heading with nothing under it is its own text."""
    trail: list[Heading] = []
    lines: list[str] = []
    for block in (*blocks, Heading(0, "")):
        if isinstance(block, str):
            lines.append(block.rstrip())
            continue
        text = re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip("\n")
        if text or (trail and block.level <= trail[-1].level):
            yield Section(tuple(heading.title for heading in trail), text)
        trail, lines = [*(heading for heading in trail if heading.level < block.level), block], []
        if len(block.title) > _LONGEST_TITLE:
            trail, lines = trail[:-1], [block.title]
