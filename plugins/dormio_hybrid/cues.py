"""Wording that tells what a query is after, or what a message holds. The lists are in `languages`."""

from collections.abc import Sequence
from datetime import datetime

from dormio.text import Language, Period, find_dates

_OF_QUERIES = ("asks_when", "asks_name", "asks_past", "asks_former", "asks_assistant", "asks_about_self", "month")
_OF_MESSAGES = ("first_person", "vague_time", "unmarked_question", "opens_question", "gives_reason")


class Cues:
    def __init__(self, languages: Sequence[Language]) -> None:
        self._patterns = Language.patterns(languages, "hybrid", _OF_QUERIES + _OF_MESSAGES)
        self._languages = [language for language in languages if "dates" in language.tables]

    def dates(self, text: str, now: datetime) -> list[Period]:
        return find_dates(text, now, languages=self._languages)

    def found(self, name: str, text: str) -> bool:
        return self._patterns[name].search(text) is not None

    def place(self, name: str, text: str) -> int | None:
        """Where the cue first stands."""
        return found.start() if (found := self._patterns[name].search(text)) else None
