"""Which reader a document's suffix calls for."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from dormio import InputError
from dormio.text import text_stream
from dormio.text.binary import without_binary
from dormio_knowledge.html import html
from dormio_knowledge.markdown import markdown
from dormio_knowledge.pdf import pdf
from dormio_knowledge.sections import MAX_TEXT, Section
from dormio_knowledge.table import table
from dormio_knowledge.word import word

MAX_BYTES = 200_000_000

TEXTS: dict[str, Callable[[str], list[Section]]] = {
    **dict.fromkeys((".md", ".markdown", ".mdx", ".txt", ".text", ".rst"), markdown),
    **dict.fromkeys((".html", ".htm", ".xhtml"), html),
    **dict.fromkeys((".csv", ".tsv"), table),
}
PACKED: dict[str, Callable[[Path], list[Section]]] = {".pdf": pdf, ".docx": word}
"""Their size says little of what it takes to read them."""


def read_sections(file: Path, encoding: str | None) -> list[Section]:
    if file.stat().st_size > MAX_BYTES:
        raise InputError(f"it is larger than the limit of {MAX_BYTES // 1_000_000} MB")
    if read_packed := PACKED.get(file.suffix.lower()):
        return [section._replace(text=without_binary(section.text)) for section in read_packed(file)]
    with text_stream(file.open("rb"), encoding) as stream:
        try:
            text = without_binary(stream.read()).removeprefix("\ufeff")
        except UnicodeError:
            raise InputError(f"it is not in the encoding {encoding}") from None
    if len(text) > MAX_TEXT:
        raise InputError(f"its text is longer than the limit of {MAX_TEXT:,} characters")
    if text.count("\0") > 1 + len(text) // 1000:
        raise InputError("it is not text")
    return TEXTS.get(file.suffix.lower(), markdown)(text)
