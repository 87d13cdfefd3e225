"""A table saved as CSV or TSV: each row by itself, with every value under its column's name."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby, islice, zip_longest

from dormio import InputError
from dormio_knowledge.sections import Section

MAX_ROWS = 50_000

_SEPARATORS = "\t;,|"
_DECLARED = re.compile(r'\s*"?sep=(.)"?[,;\t]*\n', re.IGNORECASE)
_SAMPLE = 200
_LONG_ROW = 400
_YEAR = re.compile(r"(?:19|20)\d\d")
_VALUE = re.compile(r"[-+$€£(]?\d[\d\s.,:/%)-]*[€£]?|[^\s@]+@\S+|https?://\S+")


def table(text: str) -> list[Section]:
    declared = _DECLARED.match(text)
    text = "\n" + text[declared.end() :] if declared else text
    rows = list(islice(_rows(text, declared[1] if declared else _separator(text)), MAX_ROWS + 1))
    if len(rows) > MAX_ROWS:
        raise InputError(f"it has more than the limit of {MAX_ROWS:,} rows")
    start = _first_of_table(rows[:_SAMPLE])
    above = "\n".join(_labelled([], row) for row in rows[:start])
    has_header = len(rows) > start + 1 and _is_header(rows[start])
    header = [" ".join(name.split()).rstrip(":") for name in rows[start]] if has_header else []
    body = (row for row in rows[start + has_header :] if not (has_header and row == rows[start]))
    return [*([Section((), above)] if above else []), *(_section(header, row) for row in body)]


def _rows(text: str, separator: str) -> Iterator[list[str]]:
    """The rows that hold anything, without the empty cells at their ends."""
    reader, line = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True), 1
    try:
        for row in reader:
            cells, line = [cell.strip() for cell in row], reader.line_num + 1
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield cells
    except csv.Error as error:
        fault = (
            "a cell is too long" if "limit" in str(error) else "a quotation mark is not closed at the end of its cell"
        )
        raise InputError(f"line {line}: {fault}") from None


def _separator(text: str) -> str:
    """The one that parts the most rows in succession, and most alike. Commas lose a tie: they also stand in numbers."""

    def agreement(separator: str) -> int:
        widths: list[int] = []
        with suppress(csv.Error):
            rows = csv.reader(io.StringIO(text[:200_000]), delimiter=separator, skipinitialspace=True)
            widths += (len(row) for row in islice(filter(None, rows), _SAMPLE))
        runs = (list(run) for parted, run in groupby(widths, lambda width: width > 1) if parted)
        return max((len(run) + max(Counter(run).values()) for run in runs), default=0)

    best = max(_SEPARATORS, key=agreement)
    return best if agreement(best) else ","


def _first_of_table(rows: list[list[str]]) -> int:
    """Titles and notes above a table are narrower than its rows, or mostly empty."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    usual = max(widths, key=lambda width: (widths[width] * width, width), default=1)
    margin = min((next(column for column, cell in enumerate(row) if cell) for row in rows if len(row) > 1), default=0)
    fits = (len(row) >= 0.75 * usual and 2 * sum(map(bool, row)) >= usual - margin + (usual > 2) for row in rows)
    return next((index for index, fit in enumerate(fits) if fit), 0)


def _is_header(row: list[str]) -> bool:
    """Columns are named in words, or for years. A single column is a plain list."""
    return len(row) > 1 and not any(_VALUE.fullmatch(cell) and not _YEAR.fullmatch(cell) for cell in row)


def _labelled(header: list[str], row: list[str]) -> str:
    cells = zip_longest(header, row, fillvalue="")
    return " | ".join(f"{name}: {cell}" if name else cell for name, cell in cells if cell)


def _section(header: list[str], row: list[str]) -> Section:
    """A row that takes several passages is headed by its first cell, so that each says whose it is."""
    text = _labelled(header, row)
    return Section((" ".join(next(filter(None, row)).split())[:60],) if len(text) > _LONG_ROW else (), text)
