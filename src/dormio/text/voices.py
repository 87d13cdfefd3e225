"""Which parts of a user's message are their own word, and not pasted, quoted, acted or supposed."""

from __future__ import annotations

import re
import tomllib
from importlib.resources import files
from itertools import pairwise

from dormio.text.wording import Clause, WordModel, clauses, probability, words

MAX_SAID = 20_000
"""Past this many characters a message is something pasted, not something said."""
FOREIGN, FOREIGN_UNMARKED = 0.5, 0.85
"""How sure the model must be of a clause that quotes, a colon or a line break set apart, and of any other."""
_NEAR = 160
_MODEL = WordModel(files(__package__) / "words" / "voices.tsv.gz")
_MAX_REMARK = 200
_WHOLE_QUESTION = 5
_CUES = {
    name: re.compile(pattern, re.IGNORECASE | re.VERBOSE)
    for name, pattern in tomllib.loads(files(__package__).joinpath("voices.toml").read_text("utf-8")).items()
}
_PARAGRAPH = re.compile(r"\n[^\S\n]*\n\s*")
_FENCED = re.compile(
    r"```.*?(?:```|\Z)|<([A-Za-z][\w-]{0,40})[^<>\n]{0,200}>.*?(?:</\1>|\Z)|^[ \t]*>[^\n]*", re.S | re.M
)
_QUOTED = re.compile(
    r"""["“„«「][^"“”«»「」]{1,2000}["”“»」]|(?<!\w)['‘](?:[^'‘’]|(?<=\w)['’](?=\w)){1,2000}['’](?!\w)"""
)


def foreign_spans(text: str) -> list[tuple[int, int]]:
    """The clauses of a user's message that do not speak for them, in order."""
    read = text[:MAX_SAID]
    fenced, quoted = [*(found.span() for found in _FENCED.finditer(read)), *_handed_over(read)], quoted_spans(read)
    is_plain = not quoted and _introduces_a_question(read)
    spans = [
        (clause.start, clause.end)
        for clause in clauses(read)
        if clause.share_within(fenced) > 0.5
        or (
            not is_plain
            and probability(*_MODEL.scores(voice_features(read, clause, quoted))) > _least_chance(read, clause, quoted)
        )
    ]
    return spans + [(MAX_SAID, len(text))] * (len(text) > MAX_SAID)


def set_apart(text: str) -> list[tuple[int, int]]:
    """What stands in paragraphs of its own beside a remark that points at it, such as "Is this any good?".

    That may be someone else's text, or the writer's own account.
    """
    return _beside(text[:MAX_SAID], _CUES["points"])


def _introduces_a_question(text: str) -> bool:
    """A paragraph, and then a whole question that does not point at it. The model takes that layout for a paste."""
    *told, question = _PARAGRAPH.split(text.strip())
    asks = question.endswith("?") and len(question.split()) >= _WHOLE_QUESTION
    return len(told) == 1 and asks and ":" not in text and not _CUES["points"].search(question)


def _handed_over(text: str) -> list[tuple[int, int]]:
    """A forwarded message, and what stands beside a request to work on a text."""
    forwarded = _CUES["forwards"].search(text)
    return _beside(text, _CUES["hands_over"]) + ([(forwarded.start(), len(text))] if forwarded else [])


def _beside(text: str, cue: re.Pattern[str]) -> list[tuple[int, int]]:
    """The rest of the text, if its first or its last paragraph is short and has the cue."""
    start, end = len(text) - len(text.lstrip()), len(text.rstrip())
    if not (breaks := list(_PARAGRAPH.finditer(text, start, end))):
        return []
    first, last = text[start : breaks[0].start()], text[breaks[-1].end() : end]
    opens, closes = (len(remark) <= _MAX_REMARK and bool(cue.search(remark)) for remark in (first, last))
    rest = (breaks[0].end() if opens else start, breaks[-1].start() if closes else end)
    return [rest if rest[0] < rest[1] else (breaks[0].end(), end)] if opens or closes else []


def _least_chance(text: str, clause: Clause, quoted: list[tuple[int, int]]) -> float:
    marked = "\n" in text.strip() or ":" in text[: clause.start] or clause.share_within(quoted) > 0.6
    return FOREIGN if marked else FOREIGN_UNMARKED


def quoted_spans(text: str) -> list[tuple[int, int]]:
    return [found.span() for found in _QUOTED.finditer(text)]


def voice_features(text: str, clause: Clause, quoted: list[tuple[int, int]]) -> set[str]:
    """Mostly what stands around the clause: "I live in Graz" reads the same whoever wrote it."""
    before, after = text[: clause.start], text[clause.end :]
    own = words(text[clause.start : clause.end])
    places = {
        "opening": words(before[:_NEAR])[:16],
        "before": words(before[-_NEAR:])[-6:],
        "closing": words(after[-_NEAR:])[-14:],
        "first": ["^", *own[:3]],
    }
    features = {
        f"{place}:{each}" for place, found in places.items() for each in (*found, *map(" ".join, pairwise(found)))
    }
    marks = {
        "quoted": clause.share_within(quoted) > 0.6,
        "after a colon": ":" in before,
        "after a break": "\n" in before,
        "after a paragraph": "\n\n" in before,
        "after a question": "?" in before,
        "before a break": "\n" in after,
        "before a paragraph": "\n\n" in after,
        "asks": clause.asks(text),
        "starts": not before.strip(),
        "ends": not after.strip(),
    }
    present = [name for name, holds in marks.items() if holds]
    return features | set(own) | {f"{one}+{other}" for one in present for other in present if one <= other}
