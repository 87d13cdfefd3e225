"""What a tool is for, and what one call of it did."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any

from dormio_grounding import results
from dormio_grounding.language import entries, listed, name_words, root, vocabulary
from dormio_grounding.mentions import CODE, EMAIL, URL, squash, url_key

_ID = re.compile(rf"({URL})|({EMAIL}|{CODE})")
_AMOUNT = re.compile(r"\d+(?:\.\d+)?")
_GENERIC = frozenset({"create", "do", "add", "confirm"})


def names(kind: str) -> frozenset[str]:
    return listed("tools", "names", kind)


@dataclass(frozen=True)
class Tool:
    name: str
    kind: str
    """`read`, `write`, `universal` (a shell, say) or `unknown`."""
    actions: frozenset[str]
    words: frozenset[str]
    """The stems of its name."""
    objects: frozenset[str]
    """Those that are not its verb."""
    things: frozenset[str]
    description: str


@lru_cache(maxsize=1024)
def tool(name: str, description: str = "", read_only: bool = False) -> Tool:
    words = name_words(name)
    kind, actions, verb = _purpose(words)
    verb = verb or next(iter(words), "")
    opening = name_words(description[:200])[:8]
    if kind == "unknown" or actions <= {"do"}:
        # Descriptions open with a verb: "Cancels an order".
        plain = [word if word in vocabulary() or word in names("read") else word.removesuffix("s") for word in opening]
        told, more, _ = _purpose(plain)
        kind, actions = (told if kind == "unknown" else kind), actions | more
    return Tool(
        name=name,
        kind="read" if read_only else kind,
        actions=actions,
        words=frozenset(map(root, words)),
        objects=frozenset(root(word) for word in words if word != verb),
        things=frozenset(entry.thing for word in words if word != verb for entry in entries(word)) - {""},
        description=description,
    )


def _purpose(words: list[str]) -> tuple[str, frozenset[str], str]:
    """The kind of tool, its actions, and the word that says so."""
    asks = {word: next((entry.ask for entry in entries(word) if entry.ask), "") for word in words}
    verbs = [word for word in words if asks[word] or word in names("read")]
    plain = [word for word in verbs if word not in names("nounlike")]
    verb = next(iter(verbs), "")
    if verb in names("nounlike") and (words[-1] in names("report") or (plain and plain[0] in names("read"))):
        return "read", frozenset(), verb
    if verb in names("nounlike") and plain and (plain[0] == words[-1] or verb != words[0]):
        verb = plain[0]
    joined = [b for a, b in pairwise(words) if a in ("and", "or") and asks[b]]
    if verb in names("read") and not joined and words[:2] not in (["check", "in"], ["check", "out"]):
        return "read", frozenset(), verb
    actions = {asks.get(word, "") for word in (verb, *joined)} - {"", "look", "think"}
    actions |= {"create"} if verb == "set" and words[-1] in names("made") else set()
    if actions <= _GENERIC:
        if (
            not names("universal").isdisjoint(words)
            and actions <= {"do"}
            and not any(e.noun for e in entries(" ".join(words)))
        ):
            return "universal", frozenset(), verb
        if not actions and words and words[-1] in names("report"):
            return "read", frozenset(), verb
        if actions:
            actions |= {entry.noun for entry in entries(" ".join(words))} - {""}
    return ("write" if actions else "unknown"), frozenset(actions), verb


def ids_in(values: Iterable[Any]) -> frozenset[str]:
    """The keys of everything in these values that could be an identifier."""
    found = set()
    for value in values:
        for url, word in _ID.findall(str(value)):
            if url:
                found.add(url_key(url))
            elif not word.isalpha() or word.isupper():
                found.update((squash(word), *re.findall(r"\d{3,}", word)))
    return frozenset(found)


def shape(key: str) -> str:
    if "@" in key or "/" in key:
        return "address"
    return "number" if key.isdigit() else "code"


def _stems(pairs: Iterable[tuple[str, Any]]) -> frozenset[str]:
    return frozenset(map(root, set(name_words(" ".join(f"{key} {value}" for key, value in pairs)))))


@dataclass(eq=False)
class Call:
    """One call. Nothing is parsed until a claim needs it."""

    tool: Tool
    arguments: Any
    turn: int
    order: int
    output: str | None = None
    """None while there is no result."""
    marked_failed: bool = False

    def answer(self, output: str, *, failed: bool) -> None:
        # A reply may have been judged while the call was under way.
        for name in vars(self).keys() - {field.name for field in fields(self)}:
            delattr(self, name)
        self.output, self.marked_failed = output, failed

    @cached_property
    def result(self) -> Any:
        return results.parse(self.output or "")

    @cached_property
    def given(self) -> list[tuple[str, Any]]:
        parsed = results.parse(self.arguments) if isinstance(self.arguments, str) else self.arguments
        return list(results.leaves(parsed))

    @cached_property
    def returned(self) -> list[tuple[str, Any]]:
        return list(results.leaves(self.result))

    @cached_property
    def _operations(self) -> list[str]:
        return [str(value)[:200] for key, value in self.given if " ".join(name_words(key)) in names("operation")]

    @cached_property
    def kind(self) -> str:
        if self.tool.kind in ("universal", "unknown"):
            openings = [word for operation in self._operations for word in name_words(operation)[:1]]
            if openings and openings[0] in names("read"):
                return "read"
            if self.tool.kind == "unknown" and self.intended:
                return "write"
        return self.tool.kind

    @cached_property
    def intended(self) -> frozenset[str]:
        """Its tool's actions, and those that its arguments ask for: `status="closed"`, `locked=true`."""
        found = {entry.ask or entry.done for operation in self._operations for entry in entries(operation)[:2]}
        for key, value in self.given:
            if isinstance(value, bool):
                switched = {entry.done or entry.ask for entry in entries(key)} | results.states(key)
                switched |= {"unblock"} if key.lower() in names("switch") else set()
                opposite = {"block": "unblock", "unblock": "block"}
                found |= switched if value else {opposite.get(action, "") for action in switched}
        found.update(action for operation in self._operations for action in results.states(operation))
        return self.tool.actions | found - {"", "look", "think"}

    @cached_property
    def succeeded(self) -> bool:
        return self.output is not None and not self.marked_failed and not results.failed(self.result, self.intended)

    @cached_property
    def error_states(self) -> frozenset[str]:
        """What a failure's text tells of the record: "it is locked"."""
        return results.states((self.output or "")[: results.OPENING])

    @cached_property
    def reported(self) -> frozenset[str]:
        """Actions that its result names as done. A record's dates are left out: they tell of its past."""
        pairs = ((key, value) for key, value in self.returned if not key.endswith(("_at", "At", "_on", "_date")))
        return frozenset().union(*(results.field_states(key, value) for key, value in pairs))

    @cached_property
    def targets(self) -> frozenset[str]:
        return ids_in(value for _, value in self.given)

    @cached_property
    def target(self) -> str:
        """The first identifier among its arguments, which is nearly always the object acted on."""
        keyed = (value for key, value in self.given if name_words(key)[-1:] in (["id"], ["to"], ["number"]))
        return squash(str(next(keyed, ""))[:200]).removeprefix("#")

    @cached_property
    def recipients(self) -> list[str]:
        return [str(value)[:200] for key, value in self.given if key.lower() in names("recipient")][:8]

    @cached_property
    def ids(self) -> frozenset[str]:
        return self.targets | ids_in(value for _, value in self.returned)

    @cached_property
    def shapes(self) -> frozenset[str]:
        return frozenset(map(shape, self.targets or self.ids))

    @cached_property
    def asked_words(self) -> frozenset[str]:
        return self.tool.words | _stems(self.given)

    @cached_property
    def words(self) -> frozenset[str]:
        return self.asked_words | _stems(self.returned)

    @cached_property
    def value_words(self) -> frozenset[str]:
        """The stems of its values that are not also those of its keys: "lamp", but not "price"."""
        pairs = self.given + self.returned
        return _stems(("", value) for _, value in pairs) - _stems((key, "") for key, _ in pairs)

    @cached_property
    def things(self) -> frozenset[str]:
        text = " ".join(f"{key} {value}" for key, value in self.given + self.returned)
        return self.tool.things | {entry.thing for entry in entries(f"{text} {self.tool.description}")}

    @cached_property
    def moves_money(self) -> bool:
        return not self.words.isdisjoint(map(root, names("money"))) or "refund" in self.tool.description.lower()

    @cached_property
    def amounts(self) -> frozenset[float]:
        """Every number in it, if it was given an amount; also as whole units, since amounts are often in cents."""
        if not any("amount" in key.lower() for key, _ in self.given):
            return frozenset()
        found = {float(n[:18]) for _, value in self.given + self.returned for n in _AMOUNT.findall(str(value))}
        return frozenset(found | {number / 100 for number in found})
