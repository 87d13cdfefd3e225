"""Read a tool's result: did it fail, and what state does it report?"""

from __future__ import annotations

import ast
import json
import re
import warnings
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any

from dormio_grounding.language import UNKNOWN, entries, listed, name_words, table, vocabulary

MAX_DEPTH = 12
# A failure announces itself at the start; further on, "error" is the subject of a log or a ticket.
OPENING = 300
_LONGEST_LITERAL = 20_000
_EXCEPTION = re.compile(r"\W{0,3}(?:[\w.]*(?:Error|Exception|Denied|NotFound|Timeout)\b(?!s)|Traceback \()")
_STATUS = re.compile(
    r"^\W{0,3}(?:HTTP\S* |status(?: code)?:? ?)[45]\d\d\b|^[45]\d\d(?::| [A-Z][a-z]+\b)"
    r"|exit(?:ed with)? (?:code|status):? ?[1-9]",
    re.IGNORECASE,
)
_QUOTED = re.compile(r"\"[^\"]*\"|(?<!\w)'[^']*'")
_HARMLESS = re.compile(
    r"\b(?:no|0|zero|without)(?: any)? (?:errors?|failures?|failed|conflicts?|skipped)"
    r"|(?:errors?|failed)[:=] ?(?:0|none|null|false)\b"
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


def failed(result: Any, wanted: frozenset[str] = frozenset(), depth: int = 0) -> bool:
    """Whether a result says that the call did not work. `wanted` are the actions that the call was for."""
    if isinstance(result, str):
        inner = parse(result) if depth and result[:1] == "{" else result
        return _failed_text(inner, wanted) if isinstance(inner, str) else failed(inner, wanted, depth + 1)
    if depth > 4:
        return False
    if isinstance(result, list | tuple):
        return bool(result) and all(failed(item, wanted, depth + 1) for item in result)
    if isinstance(result, dict):
        return _failed_object({_snake(str(key)): value for key, value in result.items()}, wanted, depth)
    return result is False


def _snake(key: str) -> str:
    return " ".join(name_words(key))


def _failed_object(fields: dict[str, Any], wanted: frozenset[str], depth: int) -> bool:
    def under(kind: str) -> list[Any]:
        return [fields[key] for key in listed("tools", "results", kind) if key in fields]

    flags = under("flags") + [value for key, value in fields.items() if _done(key) in wanted]
    if any(flag is False or flag in (0, "false") for flag in flags):
        return True
    if any(value and value not in ("none", "None", "null", "0") for value in under("errors")):
        return True
    if any(fields.get(key) not in (None, 0) for key in ("exit code", "returncode", "return code")):
        return True
    for status in under("statuses"):
        if str(status).isdigit() and 400 <= int(str(status)[:4]) < 600:
            return True
        if isinstance(status, str) and len(status) < 60 and _failed_text(status.replace("_", " "), wanted):
            return True
    if any(flag is True for flag in flags) or len(fields) > 4:
        return False
    return any(failed(value, wanted, depth + 1) for value in under("wrappers") + under("messages"))


def _done(word: str) -> str:
    """The action of a participle. The "set" of "tool set" is none."""
    entry = vocabulary().get(word, UNKNOWN)
    return "" if "also_a_noun" in entry.cues else entry.done


@cache
def _failure_words() -> re.Pattern[str]:
    words = sorted(listed("tools", "results", "failed"), key=len, reverse=True)
    either = "|".join(re.escape(word).replace(r"\ ", "[ '’_]") for word in words)
    return re.compile(rf"(?<![a-z])(?:{either})(?![a-z])")


def _failed_text(text: str, wanted: frozenset[str]) -> bool:
    opening = text[:OPENING]
    if _EXCEPTION.match(opening) or _STATUS.search(opening) or opening.lower() == "false":
        return True
    if opening[:1] not in ("{", "["):
        opening = _QUOTED.sub(" ", opening)
    opening = _HARMLESS.sub(" ", opening.lower())
    if re.search(r"\balready\b", opening) and not wanted.isdisjoint(states(opening)):
        return True
    failure = _failure_words().search(opening)
    if not failure:
        denial = re.search(r"\b(?:not|nothing|no)\b((?: \w+){1,3})", opening)
        return bool(denial) and not wanted.isdisjoint(entry.done for entry in entries(denial[1] if denial else ""))
    if _done(failure[0]) in wanted:
        return False
    # "Ticket created: login failed" is a success.
    lead = opening[: failure.start()]
    succeeded = not listed("tools", "results", "succeeded").isdisjoint(name_words(lead))
    return not (succeeded or (lead.isascii() and not wanted.isdisjoint(entry.done for entry in entries(lead))))


@cache
def _state_words() -> dict[str, str]:
    return {word: action for action in table("tools")["states"] for word in listed("tools", "states", action)}


@lru_cache(maxsize=4096)
def _states_of_name(name: str) -> frozenset[str]:
    return states(name)


def states(text: str) -> frozenset[str]:
    """The actions that a text reports as done: "cancelled", "return requested"."""
    words = name_words(text)
    found = set()
    for at, word in enumerate(words):
        if {"not", "no", "be", "never", "nicht", "não", "pas"}.isdisjoint(words[max(at - 2, 0) : at]):
            if word[0] < "\u3040":
                found |= {_done(word), _state_words().get(word, "")}
            elif not {"未", "不"} & set(word):
                found |= {entry.done for entry in entries(word)}
    if "do" in found and len(words) <= 3:
        found |= {entry.noun for entry in entries(text)}
    return frozenset(found - {"", "think"})


def field_states(key: str, value: Any) -> frozenset[str]:
    """What one field reports: `"status": "cancelled"`, `"locked": true` or `"refunded_at": "…"`."""
    found = states(value) if isinstance(value, str) and not value[:1].isdigit() else frozenset()
    if value and value not in ("no", "false", "none"):
        found |= _states_of_name(key[:64])
    return found
