"""Read a tool's result: did it fail, and what state does it report?"""

from __future__ import annotations

import ast
import json
import re
import warnings
from collections.abc import Iterator
from functools import cache
from typing import Any

from dormio_grounding.language import Lexicon, Token, listed, name_words

MAX_DEPTH = 12
PHRASE = 60
"""A longer value is a text, and not a name or a state."""
# A failure announces itself at the start; further on, "error" is the subject of a log or a ticket.
OPENING = 300
_LONGEST_LITERAL = 20_000
_NO = ("false", "0", "no")
_EXCEPTION = re.compile(r"\W{0,3}(?:[\w.]*(?:Error|Exception|Denied|NotFound|Timeout)\b(?!s)|Traceback \()")
_STATUS = re.compile(
    r"^\W{0,3}(?:[a-z]+ ){0,3}(?:HTTP(?:/[\d.]+)? ?|status(?:[ _]code)?[:=]? ?)[45]\d\d\b"
    r"|^[45]\d\d(?::| [A-Z][a-z]+\b)",
    re.IGNORECASE,
)
# `E_DOOR_OPEN`, `E42: jammed`, `ENOENT`. Only capitals tell these from words.
_CODE = re.compile(
    r"\W{0,3}(?:E_[A-Z]{2}|E-?\d{1,5}:|E(?:NO[A-Z]{3,}|ACCES|PERM|BUSY|EXIST|INVAL|TIMEDOUT|CONN[A-Z]+)\b)"
)
# A line of `ok=false, reason=jammed` is an object in other clothes.
_PAIR = re.compile(r"(?<![\w.-])([A-Za-z][\w-]{0,30})[\"']? ?(?:=>|[:=]) ?[\"']?([\w.-]+)")
# A program gives its verdict last.
_VERDICT = re.compile(
    r"(?:exit(?:ed with)?[ _]?(?:code|status)[:=]?|\b(?:returncode|rc)[:=]) ?-?[1-9]|^exit(?:ed)? [1-9]\d{0,2}$"
    r"|(?<![\d.])[1-9]\d* (?:tests? )?(?:failed|failing)\b",
    re.IGNORECASE | re.MULTILINE,
)
_QUOTED = re.compile(r"\"[^\"]*\"|(?<!\w)'[^']*'")
_HARMLESS = re.compile(
    r"\b(?:no|0|zero|without)(?: any)? (?:errors?|failures?|failed|conflicts?|skipped)"
    r"|(?:err(?:ors?)?|failed)[:=] ?(?:0|none|null|nil|false)\b"
)


def parse(text: str) -> Any:
    """JSON or a Python literal as data; anything else as it is."""
    stripped = text.strip()
    if stripped[:1] not in ("{", "[", '"'):
        return stripped
    try:
        return json.loads(stripped)
    except (ValueError, RecursionError):
        if len(stripped) > _LONGEST_LITERAL:
            return stripped
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(stripped)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return stripped


def leaves(value: Any, key: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Each plain value, with the key that it stands under."""
    if not isinstance(value, dict | list | tuple):
        yield key, value
    elif depth < MAX_DEPTH:
        children = value.items() if isinstance(value, dict) else ((key, item) for item in value)
        for name, child in children:
            yield from leaves(child, str(name), depth + 1)


def failed(lexicon: Lexicon, result: Any, wanted: frozenset[str], depth: int = 0) -> bool:
    """Whether a result says that the call did not work. `wanted` are the actions that the call was for."""
    if isinstance(result, str):
        inner = parse(result) if depth and result[:1] == "{" else result
        if isinstance(inner, str):
            return _failed_text(lexicon, inner, wanted)
        return failed(lexicon, inner, wanted, depth + 1)
    if depth > 4:
        return False
    if isinstance(result, list | tuple):
        return bool(result) and all(failed(lexicon, item, wanted, depth + 1) for item in result)
    if isinstance(result, dict):
        return _failed_object(lexicon, {_snake(str(key)): value for key, value in result.items()}, wanted, depth)
    return result is False


def _snake(key: str) -> str:
    return " ".join(name_words(key))


def _failed_object(lexicon: Lexicon, fields: dict[str, Any], wanted: frozenset[str], depth: int) -> bool:
    def under(kind: str) -> list[Any]:
        return [fields[key] for key in listed("tools", "results", kind) if key in fields]

    own = [value for key, value in fields.items() if " " not in key and wanted & states(lexicon.name(key))]
    flags = under("flags") + own
    if any(str(flag).lower() in _NO for flag in flags):
        return True
    if any(value and value not in ("none", "None", "null", "0") for value in under("errors")):
        return True
    if any(code not in (None, 0, "0") for code in under("exits")):
        return True
    for status in under("statuses"):
        if str(status).isdigit() and 400 <= int(str(status)[:4]) < 600:
            return True
        is_a_phrase = isinstance(status, str) and len(status) < PHRASE
        if is_a_phrase and (_CODE.match(status) or _failed_text(lexicon, status.replace("_", " "), wanted)):
            return True
    if any(flag is True for flag in flags) or len(fields) > 4:
        return False
    return any(failed(lexicon, value, wanted, depth + 1) for value in under("wrappers") + under("messages"))


@cache
def _failure_words() -> re.Pattern[str]:
    words = sorted(listed("tools", "results", "failed"), key=len, reverse=True)
    either = "|".join(re.escape(word).replace(r"\ ", "[ '’_]") for word in words)
    return re.compile(rf"(?<![a-z])(?:{either})(?![a-z])")


def _has_failed_pair(text: str) -> bool:
    flags, statuses = (listed("tools", "results", kind) for kind in ("flags", "statuses"))
    pairs = ((name.lower(), value) for name, value in _PAIR.findall(text))
    # "Done: 0 left" and "OK: no changes" are headings, so only "false" counts.
    return any(
        value.lower() == "false" if name in flags else name in statuses and _CODE.match(value) for name, value in pairs
    )


def _failed_text(lexicon: Lexicon, text: str, wanted: frozenset[str]) -> bool:
    def tells_of_it(words: str) -> bool:
        return any(word.entry.done in wanted for word in lexicon.name(words))

    opening = text[:OPENING]
    if any(sign.match(opening) for sign in (_EXCEPTION, _STATUS, _CODE)) or _has_failed_pair(opening):
        return True
    if _VERDICT.search(f"{opening}\n{text[-OPENING:]}"):
        return True
    if opening[:1] not in ("{", "["):
        opening = _QUOTED.sub(" ", opening)
    opening = _HARMLESS.sub(" ", opening.lower())
    if opening == "false" or (re.search(r"\balready\b", opening) and tells_of_it(opening)):
        return True
    if not (failure := _failure_words().search(opening)):
        denial = re.search(r"\b(?:not|nothing|no)\b((?: \w+){1,3})", opening)
        return denial is not None and tells_of_it(denial[1])
    # "Ticket created: login failed" is a success, and so is "rejected" from a tool that rejects.
    lead = opening[: failure.start()]
    succeeded = not listed("tools", "results", "succeeded").isdisjoint(name_words(lead))
    return not (succeeded or tells_of_it(failure[0]) or (lead.isascii() and tells_of_it(lead)))


def states(words: list[Token]) -> frozenset[str]:
    """The actions that some words report as done: "cancelled", "return requested"."""
    found = set()
    for at, word in enumerate(words):
        if not any(each.entry.tag == "not" or each.word == "be" for each in words[max(at - 2, 0) : at]):
            found.add("" if "also_a_noun" in word.entry.cues else word.entry.done)
            found.update(each for each in ("do", "ship", "refund") if word.word in listed("tools", "states", each))
    if "do" in found and len(words) <= 3:
        found |= {word.entry.noun for word in words}
    return frozenset(found - {"", "think"})
