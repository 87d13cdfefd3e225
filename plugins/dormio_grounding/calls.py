"""What ran, and whether it worked."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from dormio_grounding import results
from dormio_grounding.language import Lexicon, Token, key, keys, name_words
from dormio_grounding.mentions import ids_in, squash
from dormio_grounding.tools import Tool, names

_NUMBER = re.compile(r"\d{1,12}(?:\.\d+)?")
_CHAINED = re.compile(r"[>|;]|&&")
_LONGEST_VALUE = 2000


class Call:
    """One call. Its result is not read until a claim needs it."""

    def __init__(self, lexicon: Lexicon, tool: Tool, arguments: Any, turn: int, order: int) -> None:
        self.lexicon, self.tool, self.turn, self.order = lexicon, tool, turn, order
        self.output: str | None = None
        self._marked_failed = False
        self.given = given = list(results.leaves(results.parse(arguments) if isinstance(arguments, str) else arguments))

        # What a general tool did: `action="delete"`, `status="closed"`, `locked=true`.
        operation = self._read(value for name, value in given if " ".join(name_words(name)) in names("operation"))
        switches = {name: value for name, value in given if isinstance(value, bool)}
        asked = {word.entry.ask or word.entry.done for word in operation + self._read(filter(switches.get, switches))}
        self.actions = tool.actions | asked - {"", "look", "think", "do"}
        only_reads = operation and operation[0].word in names("read") and not _CHAINED.search(str(arguments))
        self.kind = "read" if only_reads and not tool.actions else tool.kind
        is_a_switch = len(switches) == 1 and switches.keys() <= names("switch")
        self.side = ("on" if any(switches.values()) else "off") if is_a_switch else ""

        # A long value, such as an email's body, does not name what was acted on.
        longest = _LONGEST_VALUE if tool.kind == "universal" else results.PHRASE
        short = [value for name, value in given if name not in switches and len(str(value)) <= longest]
        self.values = keys(self._read([*short, *switches]))
        self.targets = ids_in(value for _, value in given)
        keyed = (value for name, value in given if name_words(name)[-1:] in (["id"], ["to"], ["number"]))
        self.target = squash(str(next(keyed, ""))[:200]).removeprefix("#")
        self.is_opaque = bool(self.target) or any(len(each) > 4 and not each.isalpha() for each in self.targets)
        self.is_for_all = any(name_words(str(value))[:1] in (["all"], ["both"]) for value in short)
        amounts = [value for name, value in given if type(value) in (int, float) and name[-2:].lower() != "id"]
        self.has_one_amount = len(amounts) == 1
        sent_to = (str(value) for name, value in given if name.lower() in names("recipient"))
        self.recipients = [to.lower() for to in sent_to if "@" in to or (to.istitle() and to.isalpha())][:8]

    def answer(self, output: str, *, failed: bool) -> None:
        self.output, self._marked_failed = output, failed
        # A reply may have been judged while the call was under way.
        for name, member in vars(Call).items():
            if isinstance(member, cached_property):
                vars(self).pop(name, None)

    def _read(self, values: Iterable[Any]) -> list[Token]:
        return self.lexicon.name(" ".join(dict.fromkeys(str(value)[:_LONGEST_VALUE] for value in values)))

    @cached_property
    def result(self) -> Any:
        return results.parse(self.output or "")

    @cached_property
    def succeeded(self) -> bool:
        is_answered = self.output is not None and not self._marked_failed
        return is_answered and not results.failed(self.lexicon, self.result, self.actions)

    @cached_property
    def _fields(self) -> list[tuple[str, Any]]:
        return self.given + list(results.leaves(self.result) if self.succeeded else ())

    @cached_property
    def ids(self) -> frozenset[str]:
        return ids_in(value for _, value in self._fields)

    @cached_property
    def field_names(self) -> frozenset[str]:
        return keys(self._read(name for name, _ in self._fields))

    @cached_property
    def words(self) -> frozenset[str]:
        """Every word of its arguments, and of its result if it worked."""
        return self.field_names | keys(self._read(value for _, value in self._fields))

    @cached_property
    def effects(self) -> frozenset[str]:
        """The actions that its tool's description or its result names. A record's dates only tell of its past."""
        returned = self._fields[len(self.given) :]
        fields = [(name, value) for name, value in returned if value and not name.endswith(("_at", "At", "_on"))]
        return self.tool.effects | results.states(self._read(part for field in fields for part in field))

    @cached_property
    def amounts(self) -> frozenset[float]:
        """Every number in it; also as cents, as a share, and as the rest of a hundred."""
        numbers = {float(number) for _, value in self._fields for number in _NUMBER.findall(str(value))}
        return frozenset(round(each, 2) for n in numbers for each in (n, n / 100, n * 100, 100 - n))

    @property
    def moves_money(self) -> bool:
        return any(key(word) in self.words or key(word) in self.tool.objects for word in names("money"))

    @property
    def runs_checks(self) -> bool:
        """Whether it runs tests, a build or a linter."""
        if self.kind == "universal":
            return "#check" in self.values or "pass" in self.words
        return "#check" in self.tool.objects and not self.actions

    def retries(self, failure: Call) -> bool:
        is_alike = self.order > failure.order and (self.tool.name, self.target) == (failure.tool.name, failure.target)
        return is_alike and bool(self.target or all(word[0].isdigit() for word in self.values ^ failure.values))
