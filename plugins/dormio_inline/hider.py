"""Take memory blocks and echoed markers out of a stream, with the same result however it is cut.

Text is let through only once no continuation could change what it is. From anything that may open a block on, that
means waiting for the end of the reply.
"""

from __future__ import annotations

import re
from functools import cache

from dormio import LAYERS
from dormio_inline.dialects import ACTIONS
from dormio_inline.envelope import json_end

MAX_OPENINGS = 20
"""How many false openings a reply may have before the untagged forms are no longer looked for."""

# A form is a list of patterns, each of which also matches every start of its own matches. So a stream that stops
# part of the way through a form can be told from one that has left it.
_GAP = r"\s{0,80}"
_FENCE = [*"```", r"[a-z]{0,8}", _GAP]
_NAMES = ("MEMORY_EXTRACT", "GRAPH_OPERATIONS")
_OPS = [r"\{", _GAP, *'"ops"']
_WORD = [r"(?=[#*G])[#*]{0,3}", r"(?:(?<=#) )?", *"GRAPH_OPERATIONS", r"[*:]{0,4}", _GAP]
_TAGS = [[*f"<{name}>"] for name in _NAMES]
_WORDS = [[*_WORD, r"(?:\{|\Z)"], [*_WORD, *_FENCE, r"\{"]]
_CLOSERS = [[*f"</{name}>"] for name in _NAMES]
_MARKERS = [
    *([r"(?<![\w\])])\[", *layer, r"(?::[^\]\n]{0,40})?", r"\](?![(\[])", " ?"] for layer in LAYERS),
    *([*tag, r"\n?"] for tag in ("<memory>", "</memory>", "</earlier>")),
    [*"<earlier note=", r"[^>\n]{0,200}", ">", r"\n?"],
    [r"\bf", *"act ", r"(?:[\w:]{1,80} ?)?", r"\(", *"from ", r"\w{1,20}", r"\)", ":", " ?"],
    [r"\(", *"outdated: this has since changed", r"\)"],
]
_CLOSER = re.compile(rf"</(?:{'|'.join(_NAMES)})>", re.IGNORECASE)
_TAIL = re.compile(rf"\s*(?:```)?\s*({_CLOSER.pattern})?", re.IGNORECASE)
_LEAD = re.compile(r"\s*(?:```\w*\s*)?")
_FENCE_END = re.compile(r"\s*```")


def _starts(forms: list[list[str]]) -> str:
    """A pattern for any start of any of the forms."""
    return "|".join("(?:".join(form) + ")?" * (len(form) - 1) for form in forms)


@cache
def _scanner(*, in_code: bool, untagged: bool, final: bool) -> re.Pattern[str]:
    forms = {"tag": _TAGS, "closer": _CLOSERS}
    if not in_code:
        forms["tag"] = [*_TAGS, *(_FENCE + tag for tag in _TAGS)]
        forms["marker"] = _MARKERS
        if untagged:
            forms["word"] = [*_WORDS, *(_FENCE + word for word in _WORDS)]
            forms["bare"] = [_OPS, _FENCE + _OPS]
    groups = [f"(?P<{name}>{'|'.join(map(''.join, each))})" for name, each in forms.items()]
    if final:
        groups.append(rf"(?P<cut_tag>(?-i:(?=</?[A-Z]{{3}})(?:{_starts([*_TAGS, *_CLOSERS])}))\Z)")
    else:
        groups.insert(0, rf"(?P<undecided>(?:{'|'.join(map(_starts, forms.values()))}|`+)\Z)")
    return re.compile(r"(?=[`<\[{(#*fG\n])(?:" + "|".join([*groups, r"(?P<ticks>`+)|(?P<newline>\n)"]) + ")", re.I)


class Hider:
    def __init__(self, question: str) -> None:
        """A `question` about such operations may well be answered with some, so then only tags mark a block."""
        self.blocks: list[str] = []
        self._openings = 0 if ACTIONS.search(question) else MAX_OPENINGS
        self._asks_for_json = bool(re.search(r"(?i)\b(?:ops|json)\b", question))
        self._text = " "  # one character that has been dealt with, for patterns that look behind, then the rest
        self._fenced = self._inline = self._begun = self._just_hid = False
        self._space = ""
        self._shown: list[str] = []

    def feed(self, piece: str, *, final: bool = False) -> str:
        """What can be shown now."""
        text, position = self._text + piece, 1
        while True:
            scanner = _scanner(in_code=self._fenced or self._inline, untagged=self._openings > 0, final=final)
            found = scanner.search(text, position)
            end = found.start() if found else len(text)
            self._show(text[position:end])
            position = end
            if not found or (not final and found.lastgroup in ("undecided", "tag", "word", "bare")):
                break
            position = self._take(found)
        self._text = text[position - 1 :]
        shown, self._shown = "".join(self._shown), []
        return shown + (self._space if final and not self._just_hid else "")

    def _take(self, found: re.Match[str]) -> int:
        """Deal with what was found, and return where to go on."""
        kind, end = found.lastgroup, found.end()
        if kind == "ticks":
            self._count_ticks(found[0])
        elif kind == "newline":
            self._inline = False
            self._show("\n")
        elif kind in ("tag", "closer") and self._inline and found.string[found.start() - 1] == "`":
            self._show(found[0])
        elif kind in ("closer", "marker", "cut_tag"):
            self._just_hid = True
        elif after := self._tagged(found) if kind == "tag" else self._untagged(found):
            self._just_hid, end = True, after
        else:
            self._openings -= 1
            passed = "```" if found[0].startswith("```") else found[0][0]
            (self._count_ticks if passed == "```" else self._show)(passed)
            end = found.start() + len(passed)
        return end

    def _tagged(self, found: re.Match[str]) -> int:
        text = found.string
        start = _after(_LEAD, text, found.end())
        is_json = text.startswith(("{", "["), start)
        closer = _CLOSER.search(text, (is_json and json_end(text, start)) or start) or _CLOSER.search(text, start)
        if not (closer or is_json) and re.match(r"[ ,.;]+\w", text[found.end() : found.end() + 4]):
            return found.end()  # the tag is only mentioned
        self.blocks.append(text[start : closer.start() if closer else len(text)])
        end = closer.end() if closer else len(text)
        return _after(_FENCE_END, text, end) if found[0].startswith("```") else end

    def _untagged(self, found: re.Match[str]) -> int | None:
        """Where the block ends, if this is one: it is announced, or it ends the reply and holds known operations."""
        text = found.string
        start = text.find("{", found.start())
        if start < 0:
            return len(text) if found[0].isupper() else None
        end = json_end(text, start)
        body, after = text[start:end], _after(_TAIL, text, end or len(text))
        if found.lastgroup == "bare" and not _CLOSER.search(text, end or start, after):
            says_nothing = len("".join(body.split())) <= (len('{"ops":[]}') if end else 40)
            is_ours = ACTIONS.search(body) or (says_nothing and self._begun and not self._asks_for_json)
            if text[after:].strip() or not is_ours:
                return None
        self.blocks.append(body)
        return after

    def _count_ticks(self, ticks: str) -> None:
        if len(ticks) >= 3:
            self._fenced, self._inline = not self._fenced, False
        elif not self._fenced:
            self._inline = not self._inline
        self._show(ticks)

    def _show(self, text: str) -> None:
        """White space waits for the next word, so that none is left dangling by what is hidden."""
        if not (words := text.rstrip()):
            self._space += text
        else:
            spaced = self._space + words
            self._shown.append(spaced.lstrip() if self._just_hid and not self._begun else spaced)
            self._space, self._begun, self._just_hid = text[len(words) :], True, False


def _after(pattern: re.Pattern[str], text: str, position: int) -> int:
    return found.end() if (found := pattern.match(text, position)) else position
