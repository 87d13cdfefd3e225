"""What was filled in on a page of a PDF. It lies over the page, and is no part of the page's own text."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pypdf import PageObject

_PASSWORD = 1 << 13


def filled_in(page: PageObject) -> list[str]:
    """A line for each field that has a value, and for each text that was typed onto the page."""
    return list(dict.fromkeys(_lines(page)))


def _lines(page: PageObject) -> Iterator[str]:
    for reference in page.annotations or ():
        annotation = reference.get_object()
        kind = annotation.get("/Subtype") if isinstance(annotation, dict) else None
        if kind == "/FreeText" and (typed := _shown(annotation.get("/Contents"))):
            yield typed
        elif kind == "/Widget" and not int(annotation.get_inherited("/Ff", 0)) & _PASSWORD:
            label = _shown(annotation.get_inherited("/TU")) or _shown(annotation.get_inherited("/T"))
            if value := _shown(annotation.get_inherited("/V")):
                yield f"{label.rstrip(':')}: {value}" if label else value


def _shown(value: Any) -> str:
    from pypdf.generic import NameObject, StreamObject

    value = value and value.get_object()
    if isinstance(value, NameObject):  # a box or a button
        return "" if value == "/Off" else value[1:]
    if isinstance(value, StreamObject):
        return value.get_data().decode("utf-16" if value.get_data().startswith(b"\xfe\xff") else "latin-1").strip()
    if isinstance(value, list):
        return ", ".join(filter(None, map(_shown, value)))
    return str(value).strip() if isinstance(value, str | int | float) else ""
