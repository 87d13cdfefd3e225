"""The readable text of a web page."""

import re
from html.parser import HTMLParser

from dormio import InputError
from dormio_knowledge.sections import Heading, Section, sections

_UNREAD = {"script", "style", "title", "nav", "noscript", "template", "svg", "iframe", "select", "button"}
_PARAGRAPHS = {"p", "div", "section", "article", "main", "header", "footer", "aside", "blockquote", "pre", "table"}
_LINES = {"br", "hr", "li", "tr", "dt", "dd", "ul", "ol", "figcaption", "caption", "summary"}
_MOST_UNCLOSED = 200
_HEADINGS = {f"h{level}": level for level in range(1, 7)}


def html(text: str) -> list[Section]:
    page = _Page()
    page.feed(text)
    if page.rawdata.count("<") > _MOST_UNCLOSED:  # the parser would search the rest again for each of them
        raise InputError(f"line {page.getpos()[0]}: a tag, quotation mark or comment is never closed")
    page.close()
    page.end_line()
    return list(sections(page.blocks))


class _Page(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.blocks: list[Heading | str] = []
        self._words: list[str] = []
        self._level = 0
        self._preformatted = False
        self._in_cell = False
        self._unread: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in _UNREAD:
            self._unread.append(tag)
        elif self._unread:
            return
        elif tag in ("td", "th"):
            self._words += [" | "] if any(map(str.strip, self._words)) else []
            self._in_cell = True
        elif tag == "p" and self._in_cell:  # Word puts each cell's text in paragraphs
            self._words.append(" ")
        elif tag in _HEADINGS or tag in _PARAGRAPHS or (tag in _LINES and not self._level):
            self.end_line()
            self._level, self._preformatted = _HEADINGS.get(tag, 0), tag == "pre"
            self._words = ["- "] if tag == "li" else []
        elif tag == "br":
            self._words.append(" ")

    def handle_endtag(self, tag: str) -> None:
        if self._unread:
            if tag == self._unread[-1]:
                self._unread.pop()
        elif tag in _HEADINGS or (tag in _PARAGRAPHS and not (tag == "p" and self._in_cell)):
            self.end_line()
            self._in_cell = self._in_cell and tag != "table"
            self._level, self._preformatted = 0, False
            self.blocks.append("")

    def handle_data(self, data: str) -> None:
        if not self._unread:
            self._words.append(data)

    def end_line(self) -> None:
        line, self._words = "".join(self._words), []
        line = line if self._preformatted else re.sub(r"\s+", " ", line).strip()
        if line.strip("- "):
            self.blocks.append(Heading(self._level, line.rstrip("¶ ")) if self._level else line)
