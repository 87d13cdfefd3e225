"""Finds the sequences of tool calls that keep working."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from datetime import timedelta
from importlib.resources import files

from dormio import Record, vocabulary

MAX_STEPS = 8
PAUSE = timedelta(hours=6)
# How many of the user's messages before a sequence may hold the request for it.
LOOK_BACK = 6

Steps = tuple[str, ...]

_READS = frozenset(files(__package__).joinpath("reads.txt").read_text(encoding="utf-8").split())
# Tools with which a model only helps itself to reason are no steps of a procedure.
_SCRATCHPADS = frozenset({"think", "reflect", "scratchpad", "calculate", "calculator"})
_FAILURE = re.compile(
    r"\W*(?:\w*(?:error|exception)\b|traceback|fail(?:ed|ure)\b|denied|forbidden|unauthori[sz]ed|invalid|unable to"
    r"|could ?n[o']t|can ?not|can't|timed? ?out|(?:[\w#-]+ ){0,3}(?:not found|failed|denied)\b|no such|HTTP [45]\d\d)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Call:
    """One or more calls in a row to the same tool."""

    tool: str
    worked: bool
    acts: bool
    """It changes something, as opposed to looking something up."""
    turn: int
    last_turn: int


@dataclass
class Sitting:
    """A stretch of one conversation."""

    messages: list[Record] = field(default_factory=list)
    asked: list[Record] = field(default_factory=list)
    """The user's messages. A call's `turn` is how many of them came before it."""
    calls: list[Call] = field(default_factory=list)


@dataclass(frozen=True)
class Success:
    sitting: Sitting
    start: int
    end: int

    @property
    def places(self) -> set[tuple[int, int]]:
        return {(id(self.sitting), index) for index in range(self.start, self.end)}

    @property
    def asked(self) -> list[Record]:
        """What the user said from the previous action up to the last step."""
        calls = self.sitting.calls
        first, last = calls[self.start].turn, calls[self.end - 1].turn
        settled = max((call.last_turn for call in calls[: self.start][-MAX_STEPS:] if call.acts), default=0)
        return self.sitting.asked[max(0, first - LOOK_BACK, min(settled, first - 1)) : last]


def words_of(tool: str) -> str:
    return " ".join(re.sub(r"(?<=[a-z])(?=[A-Z])|[_.\-]", " ", tool).lower().split())


def sittings(messages: Sequence[Record], read_only: Set[str]) -> list[Sitting]:
    found: list[Sitting] = []
    current: dict[str | None, Sitting] = {}
    names: dict[str | None, str] = {}
    for message in messages:
        sitting = current.get(message.conversation)
        if sitting is None or abs(message.at - sitting.messages[-1].at) > PAUSE:
            found.append(sitting := Sitting())
            current[message.conversation] = sitting
        sitting.messages.append(message)
        names |= {call["id"]: call["name"] for call in message.metadata.get(vocabulary.TOOL_CALLS, ())}
        if vocabulary.FLAGGED.of(message):  # the reply was doubted, so what led to it is not known to have worked
            turn = len(sitting.asked)
            sitting.calls = [replace(call, worked=False) if call.last_turn == turn else call for call in sitting.calls]
        elif message.source == "user":
            sitting.asked.append(message)
        elif message.source == "tool":
            tool = vocabulary.TOOL_NAME.of(message) or names.get(vocabulary.TOOL_CALL_ID.of(message))
            if tool and tool.lower() not in _SCRATCHPADS:
                turn = len(sitting.asked)
                _note(sitting, Call(tool, _worked(message), _acts(tool, read_only), turn, turn))
    return found


def recurring(found: Sequence[Sitting], times: int, known: Set[Steps]) -> dict[Steps, list[Success]]:
    """The sequences that worked often enough, not counting where they were only part of a longer or a known one."""
    candidates: dict[Steps, list[Success]] = {}
    for sitting in found:
        for steps, success in _successes(sitting):
            candidates.setdefault(steps, []).append(success)
    explained = {place for steps in known for success in candidates.get(steps, ()) for place in success.places}
    chosen = {}
    for steps in sorted(candidates, key=lambda steps: (-len(steps), -len(candidates[steps]), steps)):
        if steps not in known and sum(not success.places <= explained for success in candidates[steps]) >= times:
            chosen[steps] = candidates[steps]
            explained.update(*(success.places for success in candidates[steps]))
    return chosen


def _note(sitting: Sitting, call: Call) -> None:
    calls = sitting.calls
    if call.worked:  # a failure that was put right does not spoil the sequence
        calls[-MAX_STEPS:] = [other for other in calls[-MAX_STEPS:] if other.worked or other.tool != call.tool]
    if calls and (calls[-1].tool, calls[-1].worked) == (call.tool, call.worked):
        call = replace(call, turn=calls.pop().turn)
    calls.append(call)


def _successes(sitting: Sitting) -> Iterator[tuple[Steps, Success]]:
    calls = sitting.calls
    for end, last in enumerate(calls, 1):
        following = calls[end] if end < len(calls) else None
        goes_on = following is not None and following.turn == last.last_turn
        spoilt = following is not None and not following.worked and (goes_on or not last.acts)
        if not last.worked or spoilt or (goes_on and not last.acts):
            continue
        steps: Steps = (last.tool,)
        for start in range(end - 2, max(-1, end - MAX_STEPS - 1), -1):
            call = calls[start]
            # An action that ended its turn ended its procedure.
            if not call.worked or call.tool in steps or (call.acts and call.last_turn != calls[start + 1].turn):
                break
            steps = (call.tool, *steps)
            # Lookups that led on to something else were part of that, and no procedure of their own.
            if last.acts or following is None or following.tool in steps or not _leads_to_action(calls, end):
                yield steps, Success(sitting, start, end)


def _leads_to_action(calls: Sequence[Call], end: int) -> bool:
    return any(call.acts for call in calls[end : end + 2])


def _acts(tool: str, read_only: Set[str]) -> bool:
    words = words_of(tool).split()
    return tool not in read_only and _READS.isdisjoint(words[:2] + words[-1:])


def _worked(result: Record) -> bool:
    """Imported results have no status, and a tool may report a failure without raising, so the text is read too."""
    if result.metadata.get(vocabulary.TOOL_STATUS, "ok") not in ("ok", "success"):
        return False
    try:
        value = json.loads(result.text)
    except (ValueError, RecursionError):
        value = result.text
    if isinstance(value, Mapping):
        failed = value.get("error") or value.get("errors") or value.get("isError")
        denied = value.get("ok") is False or value.get("success") is False
        return not (failed or denied or str(value.get("status")).lower() in ("error", "failed", "failure"))
    return not (isinstance(value, str) and _FAILURE.match(value[:200]))
