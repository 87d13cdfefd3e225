"""Markdown and plain text: the properties in the front matter, and the text under its headings."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from dormio_knowledge.sections import Heading, Section, sections

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_FRONT_MATTER = re.compile(
    r"\A\s*---[ \t]*\n((?:(?:#.*)?\n){0,9}[^\n:#]{1,80}:(?:.*\n){1,1000}?)(?:---|\.\.\.)[ \t]*$", re.M
)
_DEEPEST = 20
_WIKI_LINK = re.compile(r"\[\[([^\[\]\n]+)\]\]")


def markdown(text: str) -> list[Section]:
    front = _FRONT_MATTER.match(text)
    properties = _properties(front[1]) if front else ""
    body = list(sections(_blocks(text[front.end() :] if front else text)))
    return [Section((), properties), *body] if properties else body


@cache
def _parser() -> MarkdownIt:
    from markdown_it import MarkdownIt

    return MarkdownIt().disable(["inline", "text_join", "html_block", "reference"])


def _blocks(text: str) -> Iterator[Heading | str]:
    """The lines as they were written, with each heading in the place of its own."""
    lines, done = text.split("\n"), 0
    tokens = _parser().parse(text.replace("#\u00a0", "# "))
    for index, token in enumerate(tokens):
        if token.type != "heading_open" or token.level or not token.map:
            continue
        title, (start, end) = tokens[index + 1].content, token.map
        # In plain text, dashes under a whole paragraph, or a lone one under a line, underline nothing.
        if title and "\n" not in title and len(lines[end - 1].strip()) > 2:
            yield from lines[done:start]
            yield Heading(int(token.tag[1]), title)
            done = end
    yield from lines[done:]


def _properties(source: str) -> str:
    """A line for each property that has a value, or the lines as they stand if they are not plain YAML."""
    import yaml

    try:
        # YAML would take the tags in `tags: #home #roof` for a comment.
        found = [] if re.search(r"[ \t]#", source) else list(_values_by_name(source))
    except yaml.YAMLError:
        found = []
    lines = (f"{name}: {', '.join(values)}" for name, values in found if values)
    return _WIKI_LINK.sub(r"\1", "\n".join(lines) if found else source.strip())


def _values_by_name(source: str) -> Iterator[tuple[str, list[str]]]:
    """Read from the parser's events, which keep each value as it was typed and expand no alias."""
    import yaml

    depth, words = 0, list[str]()
    for event in yaml.parse(source, yaml.SafeLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > _DEEPEST or (depth == 1 and isinstance(event, yaml.SequenceStartEvent)):
            raise yaml.YAMLError
        is_name = not words
        words += [event.value.strip()] if isinstance(event, yaml.ScalarEvent) else []
        if depth == 1 and not is_name:
            yield words[0], [word for word in words[1:] if word not in ("", "null", "~")]
            words = []
