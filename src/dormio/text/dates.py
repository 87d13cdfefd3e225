"""The dates that a text mentions, resolved against the time at which it was written.

Each word becomes a one-letter symbol (dates.txt), and one grammar over the symbols serves every language:

    R  "yesterday", "上周"     M m  month (m only beside a preposition or a number)   W  weekday    S  season
    U  "week"                 D E  "last", "next" (E may also follow its noun)       P  "the past"
    N n A  number in words, in digits, "a"      O  "3rd"      Y  year      Z  a date in digits      y c d  年 月 日
    G H  "ago" after or before its amount       I i  preposition, "in"     o t  "of", "the"
    K  "over the weekend"     h F  "hier", and a sign that it is French    x  any other word
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from importlib.resources import files
from typing import NamedTuple

from dormio.text.language import Language
from dormio.text.tense import Direction, Recurrence, direction, sentence_around


class Period(NamedTuple):
    """From `start` up to but not including `end`; `span` is where the text says so."""

    start: datetime
    end: datetime
    span: tuple[int, int]


class _Word(NamedTuple):
    symbol: str
    value: str
    start: int
    end: int


_OTHER = _Word("x", "", 0, 0)
"""Any word that is part of no date, so its place does not matter."""
_Days = tuple[date, date]
_CJK = "\u3005\u3040-\u30ff\u3400-\u9fff"
_TOKEN = re.compile(
    rf"[a-zA-Z\u00c0-\u024f\u0400-\u04ff]+|[{_CJK}]|[.!?,\n。-]"
    r"|\d{4}[-/]\d\d?[-/]\d\d?(?!\d)|\d\d?[./]\d\d?[./]\d{4}(?!\d)|[$€£#]?\d+(?:[.:]\d+|(?:st|nd|rd|th|er)\b|[a-zA-Z%]+)?"
)
_DIGITS = re.compile(r"(?P<Y>(?:19|20)\d\d)|(?P<n>\d{1,3})|(?P<O>\d\d?)(?:st|nd|rd|th|er)|(?P<Z>\d+[-/.]\d+[-/.]\d+)")
_YEAR = re.compile(r"(?:19|20)\d\d")
# Letters in lower case, 0 for any digit, and a space for the rest.
_PLAIN = bytes(ord(c.lower() if c.isalpha() else "0" if c.isdigit() else " ") for c in map(chr, range(128))).ljust(256)
_ANCHORS = "RhKMmWSUycd"
_MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
# The lists of a language's `dates` table, each with its symbol and value.
_MEANINGS = {
    "yesterday": "R day -1",
    "today": "R day 0",
    "tomorrow": "R day 1",
    "last": "D -1",
    "this": "D 0",
    "next": "D 1",
    "last_after_noun": "E -1",
    "next_after_noun": "E 1",
    "ago": "G -1",
    "ago_before_amount": "H -1",
    "prepositions": "I",
    **{unit: f"U {unit}" for unit in ("day", "week", "weekend", "month", "year")},
    **{month: f"M {number}" for number, month in enumerate(_MONTHS.split(), 1)},
    **{weekday: f"W {number}" for number, weekday in enumerate(_WEEKDAYS.split())},
}
_MOST_READ = 12
"""Reading a sentence takes up to a millisecond, so only this many of a text's dates get theirs read."""
# Words that tie a date to some other day, or make it one of many: "the Friday before Easter", "my last week".
_TIED_BEFORE = re.compile(
    r"\b(?:an?|one|that|any|every|each|other|first|second|third|fourth|following|same|(?:weeks?|fortnight) (?:on|from)"
    r"|my|his|her|our|their|your|cada|jeden|chaque|(?:mon|tues|wednes|thurs|fri|satur|sun)day (?:to|through)) \Z"
    r"|[每毎]\Z"
)
# With one of these, a sentence tells of a time from which "in June" may be counted.
_ANOTHER_TIME = re.compile(
    r"\b(?:(?:19|20)\d\d|(?:weeks|months|years?) ago|(?:last|next|that) (?:year|month)"
    r"|(?:each|every) (?:week|\w+day)|when i was)\b"
)
_TIED_AFTER = re.compile(
    r" (?:before (?:last|that|christmas|easter)|after (?:next|that)|of|week"
    r"|(?:morning|afternoon|evening|night)s|(?:to|through) \w+day)\b"
)


def find_dates(text: str, now: datetime, *, sure: bool = False, languages: Sequence[Language] = ()) -> list[Period]:
    """The periods that a text names, in order. Days begin at midnight in the time zone of `now`.

    Which "Friday" or "June" is meant follows from the tense and sense of its sentence. Where they do not show it, it
    is taken for the latest one; or with `sure` it is left out, as are habits and phrases that people mean in two ways.
    The `dates` tables of `languages` add to the built-in words.
    """
    lexicon = _lexicon(tuple(language for language in languages if "dates" in language.tables))
    if not _may_hold_a_date(text, lexicon):
        return []
    words = list(_words(text, lexicon))
    symbols = "".join(word.symbol for word in words)
    symbols = symbols.replace("h", "R" if "F" in symbols else "x")
    periods = []
    for count, match in enumerate(_GRAMMAR.finditer(symbols)):
        first, stop = match.span(match.lastindex or 0)
        phrase = _Phrase(text if count < _MOST_READ else "", words[first:stop], now.date(), sure)
        resolve = _RULES[(match.lastindex or 0) - 1][1]
        try:
            start, end = resolve(phrase)
        except (ValueError, OverflowError):  # 30 February, a year that no calendar has, or a doubt
            continue
        periods.append(Period(_midnight(start, now), _midnight(end, now), phrase.span))
    return periods


def _may_hold_a_date(text: str, lexicon: _Lexicon) -> bool:
    """Most texts are plain ASCII with no digit, and splitting those is far quicker than a regular expression."""
    if text.isascii() and "0" not in (plain := text.encode().translate(_PLAIN).decode()):
        return not lexicon.anchors.isdisjoint(plain.split())
    return not lexicon.anchors.isdisjoint(_TOKEN.findall(text.lower())) or bool(_YEAR.search(text))


def _midnight(day: date, now: datetime) -> datetime:
    return datetime.combine(day, time(), now.tzinfo)


class _Lexicon(NamedTuple):
    phrases: dict[str, list[tuple[list[str], str, str]]]
    """By first token: each phrase's tokens, symbol and value, longest first."""
    anchors: frozenset[str]
    """A text with none of these tokens, and no year, holds no date."""


@lru_cache(maxsize=8)
def _lexicon(languages: tuple[Language, ...]) -> _Lexicon:
    entries = []
    for line in files("dormio.text").joinpath("dates.txt").read_text("utf-8").splitlines():
        if not line.startswith("#"):
            meaning, _, listed = line.partition(": ")
            entries += [(_TOKEN.findall(phrase), meaning[0], meaning[2:]) for phrase in listed.split(", ")]
    for language in languages:
        for name, added in language.lists("dates", _MEANINGS).items():
            tokens = filter(None, (_TOKEN.findall(phrase.lower()) for phrase in added))
            entries += [(each, _MEANINGS[name][0], _MEANINGS[name][2:]) for each in tokens]
    phrases: dict[str, list[tuple[list[str], str, str]]] = {}
    for entry in sorted(entries, key=lambda entry: -len(entry[0])):
        phrases.setdefault(entry[0][0], []).append(entry)
    anchors = frozenset(max(reversed(tokens), key=len) for tokens, symbol, _ in entries if symbol in _ANCHORS)
    return _Lexicon(phrases, anchors)


def _words(text: str, lexicon: _Lexicon) -> Iterator[_Word]:
    matches = list(_TOKEN.finditer(text))
    tokens = [match[0].lower() for match in matches]
    taken = 0
    for index, token in enumerate(tokens):
        if index < taken:
            continue
        if token.isalpha() and token not in lexicon.phrases:
            yield _OTHER
            continue
        symbol, value, taken = "x", "", index + 1
        for phrase, meaning, given in lexicon.phrases.get(token, ()):
            if tokens[index : index + len(phrase)] == phrase:
                symbol, value, taken = meaning, given, index + len(phrase)
                break
        else:
            if token in ".!?\n。,":
                symbol = "," if token == "," else "."
            elif token[0].isdigit() and (digits := _DIGITS.fullmatch(token)) and digits.lastgroup:
                symbol, value = digits.lastgroup, digits[digits.lastgroup]
        if symbol == "m" and matches[index][0][0].isupper():
            symbol = "M" if value == "5" else "m"  # "May" is a month more often than "may" is
        yield _Word(symbol, value, matches[index].start(), matches[taken - 1].end())


class _Phrase(NamedTuple):
    text: str
    """All that it stands in; empty if that is not to be read."""
    words: list[_Word]
    today: date
    sure: bool

    @property
    def span(self) -> tuple[int, int]:
        return self.words[0].start, self.words[-1].end

    def lies(self, recurs: Recurrence = "weekday") -> Direction | None:
        """Whether its sentence puts it behind or ahead."""
        if not self.text:
            return None
        before, after = sentence_around(self.text, self.span)
        return (
            None
            if _ANOTHER_TIME.search(f"{before} {after}")
            else direction(before, self.text[slice(*self.span)], after, recurs)
        )

    def doubt_if(self, doubtful: object) -> None:
        if self.sure and doubtful:
            raise ValueError("the words do not show which is meant")

    def doubt_if_tied(self) -> None:
        if self.sure and self.text:
            before, after = sentence_around(self.text, self.span)
            is_narrated = before.endswith("the ") and self.value("D") and self.lies() == "past"  # "the next week"
            self.doubt_if(_TIED_BEFORE.search(before) or _TIED_AFTER.match(after) or is_narrated)

    def value(self, symbols: str) -> str:
        return next((word.value for word in self.words if word.symbol in symbols), "")

    def number(self, symbols: str, default: int = 0) -> int:
        return int(self.value(symbols) or default)

    def year(self) -> int | None:
        """The year that the phrase gives, in digits or as "last year"."""
        if relative := self.value("Rh"):
            unit, offset = relative.split()
            return self.today.year + int(offset) if unit == "year" else None
        if self.value("U") == "year":
            return self.today.year + self.number("DE")
        return self.number("Y") or None

    def choose(self, occurrence: Callable[[int], _Days], recurs: Recurrence) -> _Days:
        """One occurrence of something that recurs, where `occurrence(0)` is this year's or this week's."""
        nearby = []
        for offset in range(-2, 3):
            try:
                nearby.append(occurrence(offset))
            except ValueError:  # 29 February
                continue
        self.doubt_if_tied()
        said = self.value("DE")
        if said == "-1":
            return max(days for days in nearby if days[1] <= self.today)
        if said == "1":
            return min(days for days in nearby if days[0] > self.today)
        lies = self.lies(recurs)
        if lies == "future":
            return min(days for days in nearby if days[1] > self.today)
        if said == "0" and not lies and recurs == "weekday":
            self.doubt_if(occurrence(0)[1] <= self.today)
            return occurrence(0)
        if said == "0" and not lies:
            return min(nearby, key=lambda days: max(days[0] - self.today, self.today - days[1]))
        self.doubt_if(not lies)
        return max(days for days in nearby if days[0] <= self.today)

    def yearly(self, occurrence: Callable[[int], _Days], recurs: Recurrence = "season") -> _Days:
        year = self.year()
        return occurrence(year) if year else self.choose(lambda offset: occurrence(self.today.year + offset), recurs)


def _days(start: date, count: int = 1) -> _Days:
    return start, start + timedelta(count)


def _months(year: int, month: int, count: int = 1) -> _Days:
    first, last = year * 12 + month - 1, year * 12 + month - 1 + count
    return date(first // 12, first % 12 + 1, 1), date(last // 12, last % 12 + 1, 1)


def _shifted(today: date, unit: str, offset: int) -> _Days:
    """The calendar day, week, weekend, month or year that is `offset` of them from today's."""
    if unit == "day":
        return _days(today + timedelta(offset))
    if unit == "month":
        return _months(today.year, today.month + offset)
    if unit == "year":
        return _months(today.year + offset, 1, 12)
    monday = today + timedelta(7 * offset - today.weekday())
    return _days(monday, 7) if unit == "week" else _days(monday + timedelta(5), 2)


def _relative(phrase: _Phrase) -> _Days:
    unit, offset = phrase.value("Rh").split()
    return _shifted(phrase.today, unit, int(offset))


def _adjacent(phrase: _Phrase) -> _Days:
    if phrase.value("U") == "day":
        raise ValueError('"my last day" is not yesterday')
    if phrase.value("U") == "weekend" and phrase.value("DE") == "0":
        return _weekend(phrase)
    phrase.doubt_if_tied()
    return _shifted(phrase.today, phrase.value("U"), phrase.number("DE"))


def _weekend(phrase: _Phrase) -> _Days:
    return phrase.choose(lambda offset: _shifted(phrase.today, "weekend", offset), "weekday")


def _counted(phrase: _Phrase) -> _Days:
    unit, offset = phrase.value("Uyd"), phrase.number("NnA", 1) * phrase.number("GH", 1)
    # "I finished it in three days" tells how long it took.
    phrase.doubt_if(phrase.words[0].symbol == "i" and phrase.lies() == "past")
    if unit == "week":
        return _days(phrase.today + timedelta(7 * offset - 3), 7)
    return _shifted(phrase.today, unit, offset)


def _rolling(phrase: _Phrase) -> _Days:
    unit = phrase.value("U")
    if unit == "weekend":
        return _shifted(phrase.today, unit, -1)
    length = phrase.number("Nn", 1) * {"day": 1, "week": 7, "month": 31, "year": 366}[unit]
    return _days(phrase.today if phrase.value("D") == "1" else phrase.today - timedelta(length), length + 1)


def _weekday(phrase: _Phrase) -> _Days:
    day = phrase.today + timedelta(phrase.number("W") - phrase.today.weekday())
    if relative := phrase.value("R"):
        unit, weeks = relative.split()
        return _days(day + timedelta(7 * int(weeks))) if unit == "week" else _relative(phrase)
    if unit := phrase.value("U"):
        if unit not in ("week", "weekend"):
            raise ValueError('"Friday next month" names no day')
        return _days(day + timedelta(7 * phrase.number("DE")))
    # Said on a Tuesday, "next Thursday" is two days off for some people, and nine for others.
    phrase.doubt_if(phrase.value("D") == "1" and day > phrase.today)
    phrase.doubt_if(day == phrase.today and not phrase.value("DE"))
    return phrase.choose(lambda offset: _days(day + timedelta(7 * offset)), "weekday")


def _weekday_and_day(phrase: _Phrase) -> _Days:
    """The one "Thursday the 7th" that is within a month of today."""
    days = (phrase.today + timedelta(offset) for offset in range(-31, 32))
    [day] = (day for day in days if (day.weekday(), day.day) == (phrase.number("W"), phrase.number("O")))
    return _days(day)


def _weekday_by_number(phrase: _Phrase) -> _Days:
    """上周五 is the fifth day of last week."""
    start, end = _relative(phrase)
    if (end - start).days != 7 or phrase.number("N") > 6:
        return start, end
    return _days(start + timedelta(phrase.number("N") - 1))


def _day_of_month(phrase: _Phrase) -> _Days:
    return phrase.yearly(lambda year: _days(date(year, phrase.number("Mm"), phrase.number("nO"))), "day")


def _month(phrase: _Phrase) -> _Days:
    return phrase.yearly(lambda year: _months(year, phrase.number("Mm")))


def _season(phrase: _Phrase) -> _Days:
    return phrase.yearly(lambda year: _months(year, phrase.number("S"), 3))


def _year(phrase: _Phrase) -> _Days:
    return _months(phrase.number("Y"), 1, 12)


def _numbered_month(phrase: _Phrase) -> _Days:
    month, *day = (int(word.value) for word in phrase.words if word.symbol in "Nn")
    return phrase.yearly(lambda year: _days(date(year, month, *day)) if day else _whole_month(year, month))


def _whole_month(year: int, month: int) -> _Days:
    return date(year, month, 1), _months(year, month)[1]


def _in_digits(phrase: _Phrase) -> _Days:
    written = phrase.value("Z")
    first, second, third = map(int, re.split(r"[-/.]", written))
    if first > 31:
        return _days(date(first, second, third))
    if "." in written or first > 12 or first == second:
        return _days(date(third, second, first))
    if second > 12:
        return _days(date(third, first, second))
    raise ValueError("01/02/2024 may be in January or in February")


_OF_YEAR = r"(?:[,o]?Y|o?DU)"
_RULES: list[tuple[str, Callable[[_Phrase], _Days]]] = [
    (r"(Z)", _in_digits),
    (r"((?:Yy|Ro?)?[Nn]c(?:[Nn]d)?)", _numbered_month),
    (rf"(?:W,?t?)?((?:[nO]\.?o?M|Oo?m){_OF_YEAR}?|n\.?o?m{_OF_YEAR}|(?<=[Ii])nm)", _day_of_month),
    (rf"(?:W,?)?(M(?:t?O|n(?!U)){_OF_YEAR}?|m\.?(?:O{_OF_YEAR}?|n{_OF_YEAR})|(?<=[Ii])mn)", _day_of_month),
    (rf"(?:[DP]Uo)?([Mm]{_OF_YEAR}|DM|(?<=[Iio])M|(?<=[Ii])m|ME)", _month),
    (r"(?:[DP]Uo)(M)", _month),
    (rf"(S{_OF_YEAR}|[DE]S|SE|Ro?S|(?:(?<=[Ii])|(?<=[Ii]t))S)", _season),
    (r"(W,?t?O)", _weekday_and_day),
    (r"(Wo?DU(?!o)|DU,?I?W|Ro?W|[DE]W|WE?)", _weekday),
    (r"(RN)(?![UcydNn])", _weekday_by_number),
    (r"(R)", _relative),
    (r"(K)", _weekend),
    (r"([NnA]o?[Uyd]G|(?<![Nn])UG|H[NnA]U|i[Nn]U(?!G))", _counted),
    (r"((?:P[Nn]?|D[Nn])U)(?![oG])", _rolling),
    (r"([DE]U(?!o[tMm])|UE)", _adjacent),
    (r"(Yy|(?<=[Iio])Y(?!U)|(?<=[Ii])YU)", _year),
]
_GRAMMAR = re.compile("(?=[^xF.,])(?:" + "|".join(pattern for pattern, _ in _RULES) + ")")
