"""Documents, as passages that cite their source."""

from __future__ import annotations

import asyncio
import os
import re
from collections.abc import AsyncIterator, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath
from typing import Any

from dormio import Changes, ConflictError, Host, InputError, Portion, Query, Record, Scope, stable_id, vocabulary
from dormio.text import passages
from dormio_knowledge.sections import Section

MAX_PASSAGES = 100_000
AT_ONCE = 2

_SMALL = 200_000
"""A text file of up to this many bytes is read sooner than a process starts."""
_LENGTH = 600
_LONGEST_TITLE = 150
_WORD = re.compile(r"[^\W_]+")
_SAYS_NOTHING = re.compile(r"readme|index|untitled(?: \d+)?|upload|note-[0-9a-f]{8}", re.IGNORECASE)
# Not the event loop's own threads, which recall needs.
_THREADS = ThreadPoolExecutor(AT_ONCE, "dormio-documents")


class Documents:
    """The option `name` is what a single file is cited as, and alone decides which document it replaces.

    With `replace=False`, a file that would remove an earlier one's passages is a `ConflictError`.
    """

    name = "documents"
    before = "*"

    def __init__(self, host: Host[Any]) -> None:
        self._host = host
        self._children = asyncio.Semaphore(AT_ONCE)

    async def detects(self, path: Path) -> bool:
        from dormio_knowledge.formats import PACKED, TEXTS

        return path.suffix.lower() in (*TEXTS, *PACKED) and path.is_file()

    async def read(self, path: Path, scope: Scope, options: Mapping[str, Any]) -> AsyncIterator[Portion]:
        """A whole document at once, so that its old passages go in the same commit as brings the new."""
        given = options.get("name")
        name = given or path.relative_to(options.get("folder") or path.parent).as_posix()
        origin = None if given else str(path.resolve())
        try:
            sections = await self._sections(path, options.get("encoding"))
            records = await asyncio.wrap_future(_THREADS.submit(list, _records(sections, name, origin)))
        except (InputError, OSError) as error:
            raise InputError(f"{name}: {getattr(error, 'strerror', None) or error}") from None
        # An empty file is more often a failed save than a wish to lose the earlier passages.
        if not records and options.get("folder"):
            yield Portion(skipped={"an empty file": 1}, progress=1.0)
            return
        if not records:
            raise InputError(f"{name}: it is empty, or has no text")
        # One label for each file name lets the store find earlier versions without reading every document.
        query = Query(label=_label(name), sources=("document",), history=True, hidden=True)
        stored = await self._host.store.find([scope], query)
        ids = {record.id for record in records}
        stale = [old for old in stored if old.id not in ids and _is_version(old, name, origin)]
        if stale and not options.get("replace", True):
            raise ConflictError(f"a different document named {name} is stored already")
        scans = sum(bool(section.page and not section.text) for section in sections)
        skipped = {f"pages of {name} that are only pictures, and need OCR": scans}
        yield Portion(changes=Changes(add=records, delete=stale), skipped=skipped, progress=1.0)

    async def _sections(self, path: Path, encoding: str | None) -> list[Section]:
        from dormio_knowledge.child import read_in_child
        from dormio_knowledge.formats import PACKED, read_sections

        if path.suffix.lower() in PACKED or path.stat().st_size > _SMALL:
            async with self._children:
                return await read_in_child(path, encoding)
        return await asyncio.wrap_future(_THREADS.submit(read_sections, path, encoding))


def _label(name: str) -> str:
    return f"DOCUMENT:{name.rpartition('/')[2][:200]}"


def _is_version(old: Record, name: str, origin: str | None) -> bool:
    """Whether a passage is from this same file, wherever it has been moved; two READMEs on disk are two documents."""
    was = old.metadata.get("path")
    if was and origin and os.path.exists(was):
        return bool(was == origin)
    return vocabulary.DOCUMENT.of(old) == name


def _records(sections: list[Section], name: str, origin: str | None) -> Iterator[Record]:
    seen: set[str] = set()
    for section in filter(lambda section: section.text or section.headings, sections):
        citation = " > ".join((name, *section.headings)) + (f", page {section.page}" if section.page else "")
        metadata = {
            vocabulary.DOCUMENT_SOURCE: citation,
            vocabulary.DOCUMENT: name,
            **({"path": origin} if origin else {}),
        }
        title = _title(name, section)
        for start, end in passages(section.text, _LENGTH - len(title) - 1) or [(0, 0)]:
            text = f"{title}\n{section.text[start:end]}".strip()
            if text and (id := stable_id("document", citation, text)) not in seen:
                seen.add(id)
                if len(seen) > MAX_PASSAGES:
                    raise InputError(f"it has more than the limit of {MAX_PASSAGES:,} passages")
                yield Record(id=id, text=text, kind="passage", source="document", label=_label(name), metadata=metadata)


def _title(name: str, section: Section) -> str:
    """Each passage repeats its file's name and its headings, since its own words often leave out what it is about."""
    title = " > ".join(section.headings[-2:])[-_LONGEST_TITLE:]
    topic = PurePosixPath(name).stem.replace("_", " ")[:_LONGEST_TITLE]
    said = f"{title} {section.text}" if len(title) + len(section.text) < _LENGTH else title
    if _SAYS_NOTHING.fullmatch(topic) or {*_WORD.findall(topic.lower())} <= {*_WORD.findall(said.lower())}:
        return title
    return f"{topic} > {title}" if title else topic
