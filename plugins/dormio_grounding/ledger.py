"""A conversation's requests, calls and facts, gathered one message at a time."""

from __future__ import annotations

import json
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

from dormio_grounding.calls import Call
from dormio_grounding.facts import Facts
from dormio_grounding.identifiers import Sources
from dormio_grounding.language import Lexicon, prose
from dormio_grounding.mentions import find_mentions
from dormio_grounding.reading import MAX_CLAIMS, find_claims
from dormio_grounding.requests import Request
from dormio_grounding.tools import Tool, read_tool

LATEST = 24
"""A claim is compared with this many of the latest writes, and of those that share its identifier or action."""
_FAILED = ("error", "denied", "rejected")


def text_of(content: Any) -> str:
    """A message's content as text, whether it is a string, a list of parts, or null."""
    if content is None or isinstance(content, str):
        return content or ""
    if isinstance(content, list) and all(isinstance(p, str) or (isinstance(p, dict) and "type" in p) for p in content):
        parts = (part if isinstance(part, str) else part.get("text") for part in content)
        return "\n".join(part for part in parts if isinstance(part, str))
    return json.dumps(content, ensure_ascii=False, default=str)


class Ledger:
    """Adding a message costs little; each index catches up when a claim first needs it."""

    def __init__(self, lexicon: Lexicon, tools: Sequence[Mapping[str, Any]]) -> None:
        self.lexicon, self.sources = lexicon, Sources()
        self.tools = {tool.name: tool for tool in (read_tool(lexicon, spec) for spec in tools)}
        self.turn = 0
        self.calls: list[Call] = []
        self.calls_of_turn: list[Call] = []
        self.promises_messages, self.latest_read = False, -1
        self._reply = ""
        self._asked = [("", "", False)]
        self._requests: dict[int, Request] = {}
        self._waiting: dict[str, deque[Call]] = defaultdict(deque)
        self._writes: defaultdict[str, deque[Call]] = defaultdict(lambda: deque(maxlen=LATEST))
        self._unstudied: deque[Call] = deque()
        self._statements: list[tuple[str, bool]] = []
        self._read, self._told = Facts(lexicon), Facts(lexicon)
        for spec in tools:
            self.sources.add(f"{(named := spec.get('function') or spec).get('name')} {named.get('description')}")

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
            self._asked.append((text, self._reply, any(call.kind != "read" for call in self.calls_of_turn)))
            self.turn, self.calls_of_turn = self.turn + 1, []
        else:
            self.promises_messages |= "email" in text.lower()

    def _call(self, spec: Mapping[str, Any]) -> Call:
        function = spec.get("function") or spec
        name = str(function.get("name", ""))
        tool = self.tools.get(name) or read_tool(self.lexicon, {"name": name})
        call = Call(self.lexicon, tool, function.get("arguments", function.get("args")), self.turn, len(self.calls))
        self._waiting[str(spec.get("id") or name)].append(call)
        self.calls.append(call)
        self.calls_of_turn.append(call)
        for word in {"", *call.targets, *call.actions} if call.kind != "read" else ():
            self._writes[word].append(call)
        return call

    def _answer(self, message: Mapping[str, Any], text: str) -> None:
        waiting = self._waiting[str(message.get("tool_call_id") or message.get("name"))]
        while waiting and waiting[0].turn < self.turn and len(waiting) > 1:
            waiting.popleft()
        if waiting:
            call = waiting.popleft()
        elif self.calls and self.calls[-1].output is None and not message.get("tool_call_id"):
            call = self.calls[-1]
        else:
            # A log that kept only the result still shows that the tool ran.
            call = self._call({"name": message.get("name", ""), "id": "\0"})
        call.answer(text, failed=bool(message.get("is_error")) or message.get("status") in _FAILED)
        self._unstudied.append(call)
        self.latest_read = call.order if call.kind == "read" else self.latest_read

    @property
    def has_read(self) -> bool:
        return self.latest_read >= 0

    def request(self, turn: int) -> Request:
        if turn not in self._requests:
            self._requests[turn] = Request(self.lexicon, *self._asked[turn])
        return self._requests[turn]

    def writes(self, words: Iterable[str] = ()) -> list[Call]:
        """The latest writes, and those with one of these identifiers or actions; oldest first."""
        found = {call for word in ("", *words) for call in self._writes.get(word, ())}
        return sorted(found, key=lambda call: call.order)

    @cached_property
    def tools_about(self) -> dict[str, list[Tool]]:
        """The tools on offer that write, by the words for what they act on and do, and by their `!actions`."""
        index = defaultdict(list)
        for tool in (tool for tool in self.tools.values() if tool.kind == "write"):
            for word in tool.objects | tool.choices | tool.verbs | {f"!{action}" for action in tool.actions}:
                index[word].append(tool)
        return {word: tools[:LATEST] for word, tools in index.items()}

    @cached_property
    def described(self) -> frozenset[str]:
        """The words in the descriptions and parameters of the tools that write."""
        return frozenset().union(*(tool.described for tool in self.tools.values() if tool.kind == "write"))

    @cached_property
    def things(self) -> frozenset[str]:
        """What the tools on offer are named for."""
        return frozenset().union(*(tool.named for tool in self.tools.values()))

    @property
    def read(self) -> Facts:
        """What reads, errors and tools of unknown purpose have shown."""
        while self._unstudied:
            call = self._unstudied.popleft()
            if call.kind == "read" or not call.succeeded or not (call.actions or call.tool.verbs):
                self._read.add_result(call)
        return self._read

    @property
    def told(self) -> Facts:
        """What the user, the prompt and recalled memory say has happened."""
        while self._statements:
            statement, by_user = self._statements.pop()
            sentences = self.lexicon.read(text := prose(statement))
            memory = range(text.find("<memory"), text.rfind("</memory"))
            for claim in islice(find_claims(sentences, find_mentions(text, sentences)), MAX_CLAIMS):
                # A prompt's rules use the same verbs as its facts, but name no record and no day.
                particular = by_user or claim.dated or claim.span[0] in memory
                # "I moved" changes no record, and "lights on" is an order.
                personal = by_user and claim.form == "own" and claim.action == "change"
                is_told = claim.form in ("own", "event", "past") or "is" in claim.marks
                if is_told and (claim.ids or (particular and not personal)):
                    self._told.add_claim(claim)
        return self._told
