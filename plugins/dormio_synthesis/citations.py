"""Which bracketed numbers in an answer are citations, and which of those are true."""

import re
from collections.abc import Container

_MARK = re.compile(r"\[(\d{1,3}(?:, ?\d{1,3})*)\]")
_CODE_OR_MARKS = re.compile(
    rf"```.*?```|`[^`\n]+`|(?P<before> ?|(?<![\w)])[\w)]+)(?P<marks>(?:{_MARK.pattern})+)", re.DOTALL | re.ASCII
)


def checked(text: str, shown: Container[int], quotable: str) -> tuple[str, list[int]]:
    """The text without citations of what the model was not shown, and the numbers that it truly cites.

    Code is left alone, and so is `a[0]` or `[10, 20]`, which the model may have quoted from `quotable`.
    """
    cited: list[int] = []

    def true_part(mark: re.Match[str]) -> str:
        real = [number for number in _numbers(mark[0]) if number in shown]
        cited.extend(real)
        return f"[{', '.join(map(str, real))}]" if real else ""

    def check(match: re.Match[str]) -> str:
        if not (marks := match["marks"]):
            return match[0]
        word, known = match["before"].strip(), [number in shown for number in _numbers(marks)]
        is_quoted = word + marks in quotable and (word or not all(known))
        if is_quoted or (word and not any(known)):
            return match[0]
        kept = _MARK.sub(true_part, marks)
        return match["before"] + kept if kept else ""

    return _CODE_OR_MARKS.sub(check, text).strip(), cited


def _numbers(marks: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", marks)]
