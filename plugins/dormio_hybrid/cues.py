"""Wording that tells what a query is after. The lists are in `languages`."""

from collections.abc import Sequence
from datetime import datetime

from dormio.text import Language, Period, find_dates
from dormio.text.analysis import CUES, Analyser

_OF_QUERIES = ("asks_when", "asks_name", "asks_past", "asks_former", "asks_assistant", "asks_about_self", "month")


class Cues:
    def __init__(self, languages: Sequence[Language]) -> None:
        self._patterns = Language.patterns(languages, "hybrid", _OF_QUERIES + CUES)
        self._languages = [language for language in languages if "dates" in language.tables]
        tables = [language.lists("hybrid", _OF_QUERIES + CUES) for language in languages]
        added = {name: [entry for table in tables for entry in table.get(name, ())] for name in CUES}
        self.analyser = Analyser(added, self._languages) if self._languages or any(added.values()) else None
        """For records, if a plugin's language reads more in them than their stored analyses hold."""

    def dates(self, text: str, now: datetime) -> list[Period]:
        return find_dates(text, now, languages=self._languages)

    def found(self, name: str, text: str) -> bool:
        return self._patterns[name].search(text) is not None
