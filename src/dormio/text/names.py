"""Proper names, found by their capitals."""

import gzip
import re
from collections.abc import Container, Iterator
from functools import cache
from importlib.resources import files

from dormio.text.analyser import is_foreign, terms, word_list

MAX_NAME_WORDS = 5

_WORD = r"[^\W\d_][\w&]*(?:(?:[-.]|['’](?!(?:s|m|d|ll|re|ve)\b))[^\W_]+)*"
# Code and addresses are matched so that the capitals in them are passed over.
_CAPITALISED = re.compile(rf"```.*?(?:```|\Z)|://\S+|@\S+|(?<![\w'’])(?![a-z])(?P<word>{_WORD})(?![\w@])", re.DOTALL)
_MID_SENTENCE = re.compile(r"(?:[^\W_]|[,&]|\b(?:Mrs?|Ms|Mx|Dr|Prof)\.)[ \t]*\(?\Z")
_NEXT_WORD = re.compile(r"['’]s\b|,? (\w+)")
_NOT_NAMES = word_list("not_names") | word_list("english")
_MONTH_OR_NAME = frozenset({"jan", "mar", "april", "may", "jun", "june", "august"})
_BEFORE_A_MONTH = re.compile(r"(?i)(?:\d\w{0,2}|\b(?:in|of|since|until|till|by|from|last|next|this|early|late|mid)) \Z")
_AFTER_A_MONTH = re.compile(r"\.? \d| I\b")

_Span = tuple[int, int]


def find_names(text: str, known: Container[str] = ()) -> list[_Span]:
    """The spans of the names in a text: runs of capitalised words, less days, months, greetings and the like.

    Any word has a capital at the start of a sentence. There it counts only if it is `known` (which holds casefolded
    names), or if it is no English word and yet stands in English.
    """
    names = []
    for run in _runs(text):
        (start, first_end), end = run[0], run[-1][1]
        is_known = text[start:end].casefold() in known or text[start:first_end].casefold() in known
        if not (is_known or _MID_SENTENCE.search(text, max(0, start - 12), start) or _opens_with_name(text, run)):
            run = run[1:]  # the capital of "Call Ana" says nothing
        if 0 < len(run) <= MAX_NAME_WORDS:
            names.append((run[0][0], end))
    return names


def is_known_word(word: str) -> bool:
    """Whether it is an ordinary English word or a well-known name, which anyone might say."""
    folded = word.casefold()
    return folded in _listed("ordinary") or folded in _listed("known_names") or folded in _NOT_NAMES


def is_ordinary_word(word: str) -> bool:
    """Whether it is an English word that is seldom a name."""
    return word.casefold() in _listed("ordinary")


def _runs(text: str) -> Iterator[list[_Span]]:
    """Each run of capitalised words that could be parts of a name."""
    run: list[_Span] = []
    for match in _CAPITALISED.finditer(text):
        if match["word"] and _could_name(match):
            if run and text[run[-1][1] : match.start()] != " ":
                yield run
                run = []
            run.append(match.span())
    if run:
        yield run


def _could_name(match: re.Match[str]) -> bool:
    text, word, (start, end) = match.string, match["word"], match.span()
    if word.casefold() in _MONTH_OR_NAME:
        return not (_BEFORE_A_MONTH.search(text, max(0, start - 8), start) or _AFTER_A_MONTH.match(text, end))
    if len(word) < 2 or not word[0].isupper() or word.casefold().replace("’", "'") in _NOT_NAMES:
        return False
    # Another language's small word may begin a name: "São Paulo", "Las Vegas".
    return bool(terms(word)) or text[end : end + 2].istitle()


def _opens_with_name(text: str, run: list[_Span]) -> bool:
    (start, end), ordinary = run[0], _listed("ordinary")
    if ordinary.issuperset(re.split(r"[-.'’]", text[start:end].casefold())) or is_foreign(text[start : end + 100]):
        return False
    following = _NEXT_WORD.match(text, end)
    return len(run) > 1 or bool(following and (following[1] is None or following[1].casefold() in ordinary))


@cache
def _listed(name: str) -> frozenset[str]:
    """tests/bench/ordinary_words.py makes the lists."""
    packed = files(__package__).joinpath("words", f"{name}.txt.gz").read_bytes()
    return frozenset(gzip.decompress(packed).decode().split())
