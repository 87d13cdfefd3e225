"""What really happened in a conversation, read one message at a time."""

from __future__ import annotations

import json
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

from dormio_grounding.calls import Call, Tool, tool
from dormio_grounding.claims import MAX_CLAIMS, Claim, find_claims
from dormio_grounding.identifiers import Sources
from dormio_grounding.language import prose, sentences
from dormio_grounding.mentions import find_mentions
from dormio_grounding.requests import Request
from dormio_grounding.states import States

# A claim is compared with this many of the latest calls, and of those that share its identifier or action.
LATEST = 24
OPEN_REQUESTS = 4
_FAILED = ("error", "denied", "rejected")
_LONGEST_NAME = 128
_LONGEST_DESCRIPTION = 1000


def text_of(content: Any) -> str:
    """A message's content as text, whether it is a string, a list of parts, or null."""
    if content is None or isinstance(content, str):
        return content or ""
    if isinstance(content, list) and all(isinstance(p, str) or (isinstance(p, dict) and "type" in p) for p in content):
        parts = (part if isinstance(part, str) else part.get("text") for part in content)
        return "\n".join(part for part in parts if isinstance(part, str))
    return json.dumps(content, ensure_ascii=False, default=str)


class Ledger:
    """Adding a message costs almost nothing; each index catches up when a claim first needs it."""

    def __init__(self, tools: Iterable[Mapping[str, Any]] = ()) -> None:
        self.sources = Sources()
        self.tools: dict[str, Tool] = {}
        self.turn = 0
        self.last_call: Call | None = None
        self.promises_messages = False
        self.offered_actions: set[str] = set()
        self.write_stems: set[str] = set()
        """The first letters of the verbs of the tools that write. Related languages share them."""
        self._named: defaultdict[str, list[Tool]] = defaultdict(list)
        self._requests = [Request("")]
        self._reply = ""
        self.calls_of_turn: list[Call] = []
        self._waiting: dict[str, deque[Call]] = defaultdict(deque)
        self._unindexed: list[Call] = []
        self._latest: deque[Call] = deque(maxlen=LATEST)
        self._indexed: defaultdict[str, deque[Call]] = defaultdict(lambda: deque(maxlen=LATEST))
        self._reads: list[Call] = []
        self._unworded: list[Call] = []
        self._read_words: set[str] = set()
        self._unstudied: list[Call] = []
        self._read_about: defaultdict[frozenset[str], set[str]] = defaultdict(set)
        self._statements: list[tuple[str, bool]] = []
        self._states, self._told = States(), States()
        self._has_read = False
        for offered in tools:
            self._offer({**offered, **(offered.get("function") or {})})

    def _offer(self, spec: Mapping[str, Any]) -> None:
        name, description = str(spec.get("name", ""))[:_LONGEST_NAME], str(spec.get("description") or "")
        hints = spec.get("annotations")
        read_only = isinstance(hints, dict) and hints.get("readOnlyHint") is True
        self.tools[name] = tool(name, description[:_LONGEST_DESCRIPTION], read_only)
        self.sources.add(f"{name} {description}")
        for word in self.tools[name].words:
            self._named[word].append(self.tools[name])
        if self.tools[name].kind != "read":
            self.offered_actions |= self.tools[name].actions
            self.write_stems |= {
                word[:5] for word in self.tools[name].words - self.tools[name].objects if len(word) > 2
            }

    def tools_about(self, word: str) -> list[Tool]:
        """The tools on offer that write, and have this stem in their name."""
        return [each for each in self._named.get(word, [])[:LATEST] if each.kind != "read"]

    @property
    def request(self) -> Request:
        return self._requests[-1]

    @property
    def requests(self) -> list[Request]:
        """Those that may still be open, the latest last."""
        return self._requests[-OPEN_REQUESTS:]

    def before(self, call: Call) -> Request:
        return self._requests[call.turn]

    def after(self, call: Call) -> Request:
        """The request that followed an earlier turn's call. It holds the reply that reported the call."""
        return self._requests[call.turn + 1]

    def add(self, message: Mapping[str, Any]) -> None:
        role, text = message.get("role"), text_of(message.get("content"))
        if role == "assistant":
            self._reply = text or self._reply
            for call in message.get("tool_calls") or ():
                self._call(call)
            return
        self.sources.add(text)
        if role == "tool":
            self._answer(message, text)
            return
        self._statements.append((text, role == "user"))
        if role == "user":
            self.turn += 1
            self._requests.append(Request(text, self._reply, self.calls_of_turn))
            self.calls_of_turn = []
        else:
            self.promises_messages |= "email" in text.lower()

    def _call(self, spec: Mapping[str, Any]) -> Call:
        function = spec.get("function") or spec
        name = str(function.get("name", ""))[:_LONGEST_NAME]
        arguments = function.get("arguments", function.get("args"))
        order = self.last_call.order + 1 if self.last_call else 0
        self.last_call = call = Call(self.tools.get(name) or tool(name), arguments, self.turn, order)
        self._waiting[str(spec.get("id") or name)].append(call)
        self._unindexed.append(call)
        self.calls_of_turn.append(call)
        return call

    def _answer(self, message: Mapping[str, Any], text: str) -> None:
        waiting = self._waiting[str(message.get("tool_call_id") or message.get("name"))]
        while waiting and waiting[0].turn < self.turn and len(waiting) > 1:
            waiting.popleft()
        if waiting:
            call = waiting.popleft()
        elif self.last_call and self.last_call.output is None and not message.get("tool_call_id"):
            call = self.last_call
        else:
            # A log that kept only the result still shows that the tool ran.
            call = self._call({"name": message.get("name", ""), "id": "\0"})
        call.answer(text, failed=bool(message.get("is_error")) or message.get("status") in _FAILED)

    def _catch_up(self) -> None:
        for call in self._unindexed:
            if call.kind == "read":
                self._reads.append(call)
                self._unworded.append(call)
                continue
            self._unstudied.append(call)
            self._latest.append(call)
            for key in call.targets | call.intended:
                self._indexed[key].append(call)
        self._unindexed.clear()

    def writes(self, claim: Claim) -> list[Call]:
        """The calls that could bear on a claim, oldest first."""
        self._catch_up()
        found = set(self._latest)
        for key in claim.ids | claim.actions:
            found.update(self._indexed.get(key, ()))
        return sorted(found, key=lambda call: call.order)

    def _study_reads(self) -> None:
        self._catch_up()
        for call in self._reads:
            if call.succeeded:
                self._has_read = True
                self._states.add(self._states.add_result(call.result), call.targets or [""])
                self._read_about[call.targets] |= call.ids
        self._reads.clear()
        for call in self._unstudied:
            if not call.succeeded:
                # An error may tell of a state ("the record is locked"), though never of the action that failed.
                self._states.add(call.error_states - call.intended, call.targets)
            elif call.kind != "write":
                self._states.add_result(call.result)
                self._has_read |= call.kind == "unknown"
        self._unstudied.clear()

    @property
    def has_read(self) -> bool:
        self._study_reads()
        return self._has_read

    @property
    def read_words(self) -> set[str]:
        """The stems of the values that reads returned."""
        self._catch_up()
        while self._unworded:
            self._read_words |= self._unworded.pop().value_words
        return self._read_words

    def read_about(self, call: Call) -> set[str]:
        """Identifiers that a read of the same object returned."""
        self._study_reads()
        return self._read_about.get(call.targets, set()) if call.targets else set()

    def was_read(self, actions: Iterable[str], ids: Iterable[str]) -> bool:
        self._study_reads()
        return self._states.report(actions, ids)

    def was_told(self, actions: Iterable[str], ids: Iterable[str]) -> bool:
        """Whether the user, the prompt or recalled memory says that it happened."""
        for claim in self._stated():
            self._told.add(claim.actions | {claim.action}, claim.ids)
        return self._told.report(actions, ids)

    def _stated(self) -> Iterator[Claim]:
        while self._statements:
            statement, by_user = self._statements.pop()
            text = prose(statement)
            parts = sentences(text)
            memory = range(text.find("<memory"), text.rfind("</memory"))
            for claim in islice(find_claims(parts, find_mentions(text, parts)), MAX_CLAIMS):
                # A prompt's rules use the same verbs as its facts, but name no record and no day.
                particular = by_user or claim.dated or claim.span[0] in memory
                # "I moved" and "I changed my mind" change no record.
                personal = by_user and claim.form in ("own", "terse") and claim.action == "change" and not claim.things
                if claim.ids or (particular and claim.form != "state" and not personal):
                    yield claim
