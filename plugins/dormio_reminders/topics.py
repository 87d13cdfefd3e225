"""Whether a message brings up what a condition waits for."""

import re
from functools import cache
from pathlib import Path

from dormio.text import query_terms, terms

_ALTERNATIVES = re.compile(r"\bor\b|[,;]")
_NAME = re.compile(r"(?<=\w )[A-ZÀ-Þ]\w+")
_WORD = re.compile(r"\w\w+")
# "May I ask" and "Will you" begin with a capital and name nothing.
_ASKING = r"(?! (?:I|you|he|she|it|we|they|the|an?|my|this|that)\b)"
_BEFORE_A_NOUN = "(?:in|of|for|about|until|since|next|last)"


@cache
def _framing() -> frozenset[str]:
    """The words of "next time I mention", which say nothing of the topic."""
    words = Path(__file__).with_name("framing.txt").read_text("utf-8").split()
    return frozenset(term for word in words for term in query_terms(word))


def comes_up(condition: str, message: str, words: set[str]) -> bool:
    """True if the message, whose terms are `words`, holds half of a topic's, and one of its names if it has any.

    A condition with no topic, such as "next time we talk", is met by any message.
    """
    has_topic = False
    for part in _ALTERNATIVES.split(condition):
        is_one_word = len(part.split()) == 1 and part.isascii()
        spelled = _spelled(part, is_one_word)
        framing = frozenset() if is_one_word and part == condition else _framing()
        own = set(terms(part)) - framing - set(terms(" ".join(spelled)))
        said = own & words | {word for word in spelled if _is_named(word, message)}
        names = own.intersection(terms(" ".join(_NAME.findall(part)))) | spelled
        if topic := own | spelled:
            has_topic = True
            if 2 * len(said) >= len(topic) and (not names or names & said):
                return True
    return not has_topic


def _spelled(part: str, is_one_word: bool) -> set[str]:
    """The names, such as "IT" and "May", that only their capitals tell from the commonest words."""
    written = _WORD.findall(part)
    if part.isupper() and len(written) > 2:
        return set()
    named = written if is_one_word else [*_NAME.findall(part), *filter(str.isupper, written)]
    return {word for word in named if not terms(word) or word.casefold() == "may"}


def _is_named(word: str, message: str) -> bool:
    in_capitals = not (message.isupper() and " " in message.strip()) and re.search(rf"\b{word.upper()}\b", message)
    if in_capitals or word.isupper() or len(word) < 3:
        return bool(in_capitals)
    titled = word.title()
    return bool(re.search(rf"(?<=[\w,] ){titled}\b|\b{titled}\b{_ASKING}|\b(?i:{_BEFORE_A_NOUN} {word})\b", message))
