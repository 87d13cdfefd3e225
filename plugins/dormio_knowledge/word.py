"""A Word document: its body with tables and footnotes, and what stands at the top and bottom of its pages."""

from __future__ import annotations

import re
import zipfile
from pathlib import Path
from xml.etree import ElementTree

from dormio import InputError
from dormio_knowledge.html import html
from dormio_knowledge.sections import Section

MAX_XML = 50_000_000

_STYLES = "p[style-name='Title'] => h1:fresh"
_MARGIN = re.compile(r"word/(?:header|footer)\d*\.xml")


def word(path: Path) -> list[Section]:
    import mammoth

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist() if part.filename.endswith(".xml")) > MAX_XML:
                raise InputError(f"its text unpacks to more than the limit of {MAX_XML // 1_000_000} MB")
            margins = _margins(archive)
        with path.open("rb") as file:
            page = mammoth.convert_to_html(file, style_map=_STYLES, convert_image=lambda image: []).value
    except (InputError, MemoryError):
        raise
    except Exception:  # mammoth raises errors of every kind on a damaged file
        raise InputError("the Word file is damaged or needs a password; save it as PDF, or again as DOCX") from None
    return html(page) + ([Section((), margins)] if margins else [])


def _margins(archive: zipfile.ZipFile) -> str:
    parts = (
        ElementTree.fromstring(archive.read(name)) for name in sorted(archive.namelist()) if _MARGIN.fullmatch(name)
    )
    paragraphs = (paragraph for part in parts for paragraph in part.iterfind(".//{*}p"))
    lines = ("".join(run.text or " " for run in each.iter() if run.tag.endswith(("}t", "}tab"))) for each in paragraphs)
    return "\n".join(dict.fromkeys(line.strip() for line in lines if re.search(r"[^\W\d]", line)))
