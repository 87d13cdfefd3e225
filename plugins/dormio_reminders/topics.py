"""Whether a message brings up what a condition waits for."""

import re
from functools import cache
from pathlib import Path

from dormio.text import query_terms, terms

_ALTERNATIVES = re.compile(r"\bor\b|[,;]")
_NAME = re.compile(r"(?<=\w )[A-ZÀ-Þ]\w+")


@cache
def _framing() -> frozenset[str]:
    """The words of "next time I mention", which say nothing of the topic."""
    words = Path(__file__).with_name("framing.txt").read_text("utf-8").split()
    return frozenset(term for word in words for term in query_terms(word))


def comes_up(condition: str, words: set[str]) -> bool:
    """True if the message's terms hold half of a topic's, and one of its names if it has any.

    A condition with no topic, such as "next time we talk", is met by any message.
    """
    topics = [(part, own) for part in _ALTERNATIVES.split(condition) if (own := set(terms(part)) - _framing())]
    for part, own in topics:
        names = own.intersection(terms(" ".join(_NAME.findall(part))))
        if 2 * len(own & words) >= len(own) and (not names or names & words):
            return True
    return not topics
