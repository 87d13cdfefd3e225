"""The text of a PDF, page by page, under the headings of its outline or else those set in larger type."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from math import hypot
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dormio import InputError
from dormio_knowledge.forms import filled_in
from dormio_knowledge.sections import MAX_TEXT, Heading, Section, sections

if TYPE_CHECKING:
    from pypdf import PageObject, PdfReader

MAX_PAGES = 5000
MAX_UNPACKED = 300_000_000
"""The most bytes of drawing instructions in all pages together."""

_LARGER = 1.15
_WORD = re.compile(r"\w+(?:-\w+)*")
_BROKEN_WORD = re.compile(r"\b([^\W\d]{2,40})([-\u2010\xad]) ?\n ?([^\W\d]{2,40})")

Runs = list[tuple[str, int]]
"""Runs of text, each with the size of its type."""


def pdf(path: Path) -> list[Section]:
    """A page that is only a picture is a section with no text."""
    from pypdf import PdfReader
    from pypdf.errors import LimitReachedError

    try:
        reader = PdfReader(path)
        _admit(reader)
        texts, runs = zip(*_pages(reader), strict=True)
        scans = [n for n, page in enumerate(reader.pages, 1) if not texts[n - 1].strip() and page.images.keys()]
        outline = {_plain(title): level for title, level in _outline(reader.outline)}
    except (InputError, MemoryError):
        raise
    except LimitReachedError:
        raise InputError("a part of the PDF unpacks to more than any real page does") from None
    except Exception:  # pypdf raises errors of every kind on a damaged file
        raise InputError("the PDF is damaged") from None
    if not any(map(str.strip, texts)):
        raise InputError("the PDF has no text; if it is a scan, run it through OCR first")
    found = _by_page(_unbroken(list(texts)), outline or _large_type(list(runs)))
    return [*found, *(Section((), "", number) for number in scans)]


def _admit(reader: PdfReader) -> None:
    if reader.is_encrypted and not reader.decrypt(""):
        raise InputError("the PDF needs a password")
    if reader.root_object.get("/NeedsRendering") == True:  # noqa: E712 (pypdf's false is truthy)
        raise InputError("the PDF is an XFA form, whose pages are drawn when it is opened; print it to a PDF first")
    if len(reader.pages) > MAX_PAGES:
        raise InputError(f"the PDF has more than {MAX_PAGES:,} pages")
    unpacked = 0
    for page in reader.pages:
        contents = page.get_contents()
        unpacked += 0 if contents is None else len(contents.get_data())
        if unpacked > MAX_UNPACKED:
            raise InputError(f"the PDF's pages unpack to more than the limit of {MAX_UNPACKED // 1_000_000} MB")


def _pages(reader: PdfReader) -> Iterator[tuple[str, Runs]]:
    length = 0
    for page in reader.pages:
        text, runs = _read(page)
        text = "\n".join([text, *filled_in(page)])
        if (length := length + len(text)) > MAX_TEXT:
            raise InputError(f"its text is longer than the limit of {MAX_TEXT:,} characters")
        yield text, runs


def _unbroken(pages: list[str]) -> list[str]:
    """Join the words that a line's end divided. The rest of the document says which have a hyphen of their own."""
    words = {word for page in pages for word in _WORD.findall(_BROKEN_WORD.sub(" ", page).lower())}

    def join(broken: re.Match[str]) -> str:
        head, mark, tail = broken.groups()
        is_compound = f"{head}-{tail}".lower() in words or (tail[0].isupper() and not tail.isupper())
        is_compound = is_compound or (min(len(head), len(tail)) > 3 and {head.lower(), tail.lower()} <= words)
        keeps_hyphen = is_compound and mark != "\xad" and (head + tail).lower() not in words
        return f"{head}-{tail}" if keeps_hyphen else head + tail

    return [_BROKEN_WORD.sub(join, page).replace("\xad", "") for page in pages]


def _by_page(pages: list[str], levels: dict[str, int]) -> Iterator[Section]:
    trail: list[Heading] = []
    for number, text in enumerate(pages, 1):
        lines = [line.strip() for line in text.splitlines()]
        blocks = [Heading(levels[_plain(line)], line) if _plain(line) in levels else line for line in lines]
        yield from (section._replace(page=number) for section in sections([*trail, *blocks]) if section.text)
        for block in blocks:
            if isinstance(block, Heading):
                trail = [*(heading for heading in trail if heading.level < block.level), block]


def _read(page: PageObject) -> tuple[str, Runs]:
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


def _large_type(pages: list[Runs]) -> dict[str, int]:
    runs = [run for page in pages for run in page]
    characters: Counter[int] = Counter()
    for text, size in runs:
        characters[size] += len(text)
    body = max(characters, key=characters.__getitem__, default=0)
    larger = sorted((size for size in characters if size > body * _LARGER), reverse=True)
    return {_plain(text): larger.index(size) + 1 for text, size in runs if size in larger}


def _plain(title: str) -> str:
    return " ".join(title.casefold().split())
