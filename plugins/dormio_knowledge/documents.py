"""Markdown, text, HTML and PDF files, as passages that cite their source."""

from __future__ import annotations

import asyncio
import os
from collections.abc import AsyncIterator, Iterator, Mapping
from pathlib import Path
from typing import Any

from dormio import Changes, Host, InputError, Portion, Query, Record, Scope, stable_id
from dormio.text import passages, text_stream
from dormio_knowledge.html import html
from dormio_knowledge.pdf import pdf
from dormio_knowledge.sections import Section, markdown

MAX_BYTES = 20_000_000
MAX_PDF_BYTES = 200_000_000

_PLAIN = (".md", ".markdown", ".mdx", ".txt", ".text", ".rst")
_HTML = (".html", ".htm", ".xhtml")
_SUFFIXES = (*_PLAIN, *_HTML, ".pdf")
_LENGTH = 600
_LONGEST_TITLE = 150


class Documents:
    """The option `name` is what a single file is cited as, and alone decides which document it replaces."""

    name = "documents"
    before = "*"

    def __init__(self, host: Host[Any]) -> None:
        self._host = host

    async def detects(self, path: Path) -> bool:
        return path.suffix.lower() in _SUFFIXES and path.is_file()

    async def read(self, path: Path, scope: Scope, options: Mapping[str, Any]) -> AsyncIterator[Portion]:
        """A whole document at once, so that its old passages go in the same commit as brings the new."""
        given = options.get("name")
        name = given or path.relative_to(options.get("folder") or path.parent).as_posix()
        origin = None if given else str(path.resolve())
        try:
            records = await asyncio.to_thread(lambda: list(_records(_sections(path), name, origin)))
        except (InputError, OSError) as error:
            raise InputError(f"{name}: {getattr(error, 'strerror', None) or error}") from None
        if not records:  # more often a failed save than a wish to lose the earlier passages
            raise InputError(f"{name}: it is empty, or has no text")
        # One label for each file name lets the store find earlier versions without reading every document.
        query = Query(label=_label(name), sources=("document",), history=True, hidden=True)
        stored = await self._host.store.find([scope], query)
        ids = {record.id for record in records}
        stale = [old for old in stored if old.id not in ids and _is_version(old, name, origin)]
        yield Portion(changes=Changes(add=records, delete=stale), progress=1.0)


def _label(name: str) -> str:
    return f"DOCUMENT:{name.rpartition('/')[2][:200]}"


def _is_version(old: Record, name: str, origin: str | None) -> bool:
    """Whether a passage is from this same file, wherever it has been moved; two READMEs on disk are two documents."""
    was = old.metadata.get("path")
    if was and origin and os.path.exists(was):
        return bool(was == origin)
    return old.metadata.get("document") == name


def _sections(file: Path) -> list[Section]:
    is_pdf = file.suffix.lower() == ".pdf"
    if file.stat().st_size > (limit := MAX_PDF_BYTES if is_pdf else MAX_BYTES):
        raise InputError(f"it is larger than the limit of {limit // 1_000_000} MB")
    if is_pdf:
        return pdf(file)
    with text_stream(file.open("rb")) as stream:
        text = stream.read()
    if text.count("\0") > 1 + len(text) // 1000:
        raise InputError("it is not text")
    return html(text) if file.suffix.lower() in _HTML else markdown(text)


def _records(sections: list[Section], name: str, origin: str | None) -> Iterator[Record]:
    seen = set()
    for section in sections:
        citation = " > ".join((name, *section.headings)) + (f", page {section.page}" if section.page else "")
        metadata = {"source": citation, "document": name} | ({"path": origin} if origin else {})
        # Each passage repeats its headings, since its own words often leave out what it is about.
        title = " > ".join(section.headings[-2:])[-_LONGEST_TITLE:]
        for start, end in passages(section.text, _LENGTH - len(title) - 1) or [(0, 0)]:
            text = f"{title}\n{section.text[start:end]}".strip()
            if text and (id := stable_id("document", citation, text)) not in seen:
                seen.add(id)
                yield Record(id=id, text=text, kind="passage", source="document", label=_label(name), metadata=metadata)
