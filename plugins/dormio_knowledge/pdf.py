"""The text of a PDF, page by page, under the headings of its outline or else those set in larger type."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from math import hypot
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dormio import InputError
from dormio_knowledge.sections import Heading, Section, sections

if TYPE_CHECKING:
    from pypdf import PageObject

MAX_PAGES = 5000
_LARGER = 1.15


def pdf(path: Path) -> list[Section]:
    from pypdf import PdfReader

    try:
        reader = PdfReader(path)
        if reader.is_encrypted and not reader.decrypt(""):
            raise InputError("the PDF needs a password")
        if len(reader.pages) > MAX_PAGES:
            raise InputError(f"the PDF has more than {MAX_PAGES:,} pages")
        pages = [_read(page) for page in reader.pages]
        outline = {_plain(title): level for title, level in _outline(reader.outline)}
    except InputError:
        raise
    except Exception:  # pypdf raises errors of every kind on a damaged file
        raise InputError("the PDF is damaged") from None
    if not any(text.strip() for text, _ in pages):
        raise InputError("the PDF has no text; if it is a scan, run it through OCR first")
    return list(_by_page([text for text, _ in pages], outline or _large_type([runs for _, runs in pages])))


def _by_page(pages: list[str], levels: dict[str, int]) -> Iterator[Section]:
    trail: list[Heading] = []
    for number, text in enumerate(pages, 1):
        lines = [line.strip() for line in text.splitlines()]
        blocks = [Heading(levels[_plain(line)], line) if _plain(line) in levels else line for line in lines]
        yield from (section._replace(page=number) for section in sections([*trail, *blocks]) if section.text)
        for block in blocks:
            if isinstance(block, Heading):
                trail = [*(heading for heading in trail if heading.level < block.level), block]


def _read(page: PageObject) -> tuple[str, list[tuple[str, int]]]:
    """A page's text, and each of its runs with the size of its type."""
    runs = []

    def note(text: str, page_matrix: list[float], text_matrix: list[float], font: Any, size: float) -> None:
        if text.strip():
            runs.append((text, round(size * hypot(*text_matrix[2:4]) * hypot(*page_matrix[2:4]))))

    return page.extract_text(visitor_text=note), runs


def _outline(entries: list[Any], level: int = 1) -> Iterator[tuple[str, int]]:
    for entry in entries:
        if isinstance(entry, list):
            yield from _outline(entry, level + 1)
        elif _plain(entry.title or ""):
            yield entry.title, level


def _large_type(pages: list[list[tuple[str, int]]]) -> dict[str, int]:
    runs = [run for page in pages for run in page]
    characters: Counter[int] = Counter()
    for text, size in runs:
        characters[size] += len(text)
    body = max(characters, key=characters.__getitem__, default=0)
    larger = sorted((size for size in characters if size > body * _LARGER), reverse=True)
    return {_plain(text): larger.index(size) + 1 for text, size in runs if size in larger}


def _plain(title: str) -> str:
    return " ".join(title.casefold().split())
