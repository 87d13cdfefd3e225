"""A document's text, parted at its headings."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n(?:[\w-]+:.*\n)(?:.*\n){0,100}?(?:---|\.\.\.)[ \t]*(?:\n|\Z)")
_HEADING = re.compile(r" {0,3}(#{1,6})[ \t\u00a0]+(\S.*)")
_UNDERLINE = re.compile(r" {0,3}(?:={3,}|-{3,})\s*")
_FENCE = re.compile(r"\s*(`{3,}(?!.*`)|~{3,})")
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


def markdown(text: str) -> list[Section]:
    return list(sections(_markdown_blocks(_FRONT_MATTER.sub("", text).split("\n"))))


def _markdown_blocks(lines: list[str]) -> Iterator[Heading | str]:
    fence, underlined = "", False
    for previous, line, following in zip(["", *lines], lines, [*lines[1:], ""], strict=False):
        if underlined:
            underlined = False
        elif fence:
            fence = "" if line.strip().startswith(fence) and not line.strip().strip(fence[0]) else fence
            yield line
        elif opening := _FENCE.match(line):
            fence = opening[1]
            yield line
        elif heading := _HEADING.fullmatch(line):
            title = heading[2].strip()
            unclosed = title.rstrip("#")  # "## Refunds ##" loses its closing marks, and "Using C#" keeps its own
            yield Heading(len(heading[1]), unclosed.strip() if unclosed.endswith(" ") else title)
        elif line.strip() and not previous.strip() and _UNDERLINE.fullmatch(following):
            underlined = True
            yield Heading(1 if "=" in following else 2, line.strip())
        else:
            yield line
