"""The numbers in a text, whether in digits or spelt out in English."""

import re
from itertools import pairwise

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen"
)
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES = {
    **{word: value for value, word in enumerate(_SMALL.split())},
    **{word: value for value, word in enumerate(_ORDINALS.split(), 1)},
    **{word: 10 * value for value, word in enumerate(_TENS.split(), 2)},
    "once": 1,
    "twice": 2,
    "dozen": 12,
}
_SCALES = {"hundred": 100, "thousand": 1000, "grand": 1000, "k": 1000, "million": 1_000_000}
_TOKEN = re.compile(r"\d{1,3}(?:,\d{3}){1,6}(?!\d)|\d{1,30}|[^\W\d_]+|[.,;:!?]")


def split_numbers(text: str) -> tuple[list[set[int]], str]:
    """Each number as the values that it may mean, and the rest of the text.

    "Twenty nineteen" may be 20 and 19, or 2019. Each side of a decimal point is a number of its own.
    """
    runs: list[list[str]] = [[]]

    def take(found: re.Match[str]) -> str:
        word = found[0].lower().replace(",", "") or ","
        if word.isdecimal() and runs[-1]:
            runs.append([])
        if word.isdecimal() or word in _VALUES or (word in _SCALES and (runs[-1] or word != "k")):
            runs[-1].append(word)
            return " "
        if runs[-1] and not (word == "and" and runs[-1][-1] in _SCALES):
            runs.append([])
        return found[0]

    rest = _TOKEN.sub(take, text)
    return [_readings(run[:12]) for run in runs if run], rest


def _readings(run: list[str]) -> set[int]:
    groups: list[int] = []
    total = current = 0
    for word in run:
        if scale := _SCALES.get(word):
            current = max(current, 1) * scale
            total, current = (total + current, 0) if scale > 100 else (total, current)
            continue
        value = int(word) if word.isdecimal() else _VALUES[word]
        room = 100 if current % 100 == 0 else 10 if current % 10 == 0 and current % 100 >= 20 else 0
        if current and value >= room:
            groups.append(total + current)
            total = current = 0
        current += value
    groups.append(total + current)
    return {*groups, *(100 * high + low for high, low in pairwise(groups))}
