"""The names in a statement and how it relates them, by rule: capitalised words, and a verb between two of them."""

import calendar
import re
from collections.abc import Container
from functools import cache
from itertools import pairwise
from pathlib import Path

from dormio.text import terms

MAX_NAME_WORDS = 5
MAX_RELATION_WORDS = 5

_WORD = re.compile(r"[^\W_]+(?:[-&.][^\W_]+)*")
_DATES = frozenset((*calendar.day_name, *calendar.month_name))
_ARTICLES = ("a", "an", "the")


@cache
def _verbs() -> frozenset[str]:
    return frozenset(Path(__file__).with_name("verbs.txt").read_text("utf-8").split())


def names_in(statement: str, known: Container[str] = ()) -> list[str]:
    """`known` holds casefolded names, which count even where any word would have a capital."""
    return [statement[start:end] for start, end in _spans(statement, known)]


def relations_in(statement: str, known: Container[str] = ()) -> list[tuple[str, str, str]]:
    """Such as `("Ana", "WORKS_AT", "Acme")`."""
    found = []
    for (start, end), (next_start, next_end) in pairwise(_spans(statement, known)):
        words = [word for word in statement[end:next_start].split() if word not in _ARTICLES]
        if 0 < len(words) <= MAX_RELATION_WORDS and words[0] in _verbs() and all(map(str.isalpha, words)):
            found.append((statement[start:end], "_".join(words).upper(), statement[next_start:next_end]))
    return found


def _spans(statement: str, known: Container[str]) -> list[tuple[int, int]]:
    words = list(_WORD.finditer(statement))
    runs: list[list[int]] = []
    for index, word in enumerate(words):
        if not word[0][0].isupper() or word[0] in _DATES or not terms(word[0]):
            continue
        if runs and runs[-1][-1] == index - 1 and statement[words[index - 1].end() : word.start()] == " ":
            runs[-1].append(index)
        else:
            runs.append([index])

    spans = []
    for run in runs:
        following = words[run[-1] + 1][0] if run[-1] + 1 < len(words) else ""
        name = statement[words[run[0]].start() : words[run[-1]].end()]
        opens = run[0] == 0 or statement[: words[run[0]].start()].rstrip().endswith((":", "]"))
        acts = following in _verbs() and (len(run) > 1 or bool(terms(following)) or len(runs) > 1)
        acts |= len(run) > 1 and following.endswith("ed")
        if opens and not acts and name.casefold() not in known:
            run = run[1:]  # the capital of "Call Ana" says nothing
        if 0 < len(run) <= MAX_NAME_WORDS:
            spans.append((words[run[0]].start(), words[run[-1]].end()))
    return spans
