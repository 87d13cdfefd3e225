"""What a tool is for, by its name, its description, its parameters and its declared hints."""

from __future__ import annotations

import re
from collections.abc import Mapping, Set
from functools import lru_cache
from itertools import pairwise, takewhile
from typing import Any

from dormio_grounding import results
from dormio_grounding.language import Lexicon, Token, keys, listed, thing_keys

# A description's label and its opening words: "Vehicle control: use this tool to open the roof".
_PREAMBLE = re.compile(r"(?i)^(?:[\w ,]{1,50}: )?(?:(?:use |call )?this (?:tool |function )?(?:to |will )?|used? to )?")
_LONGEST_NAME, _LONGEST_TEXT = 128, 1000


def names(kind: str) -> frozenset[str]:
    return listed("tools", "names", kind)


def actions_that_are(kind: str) -> frozenset[str]:
    return listed("tools", "actions", kind)


def related(actions: Set[str], kind: str = "related") -> frozenset[str]:
    return frozenset().union(*(listed("tools", kind, action) for action in actions))


class Tool:
    """Its `kind` is `read`, `write`, or `universal` for one that can do anything, such as a shell."""

    def __init__(self, lexicon: Lexicon, name: str, description: str, declared: str, fields: str, choices: str) -> None:
        words, told = lexicon.name(name), _in_first_person(lexicon, _PREAMBLE.sub("", description))
        kind, verbs = _purpose(words)
        told_kind, told_verbs = _purpose(told[:3])
        if told and told[0].word in names("telling"):
            told_kind, told_verbs = "read", []
        elif kind == "read" and told and told[0].entry.ask in actions_that_are("outward"):
            kind = "write"  # `GetTaxi`, described as booking one
        actions = {verb.entry.ask for verb in verbs + told_verbs} - {"", "look", "think", "do", "confirm"}
        if actions <= {"create", "add"}:
            actions |= {word.entry.noun for word in words} - {""}
        kind = kind or told_kind or "write"
        is_universal = kind == "write" and not actions and any(word.word in names("universal") for word in words)
        opening = takewhile(lambda word: word.entry.tag not in ("plain", "on", "that"), told[1:8])

        self.name, self.kind = name, declared or ("universal" if is_universal else kind)
        self.actions = frozenset(actions)
        self.verbs = keys(verbs + told[:1])
        nouns = [word for word in words if word not in verbs]
        self.nouns, self.named = keys(nouns), thing_keys(nouns)
        self.objects = self.named | keys(word for word in opening if word.entry.thing or not word.entry.ask)
        self.choices = keys(lexicon.name(choices))
        self.described = thing_keys(told[:8]) | keys(told + lexicon.name(fields))
        self.effects = frozenset(each for w in told for each in (w.entry.ask, w.entry.done, w.entry.noun))


_tool = lru_cache(maxsize=1024)(Tool)


def read_tool(lexicon: Lexicon, spec: Mapping[str, Any]) -> Tool:
    spec = {**spec, **(spec.get("function") or {})}
    hints = hints if isinstance(hints := spec.get("annotations"), dict) else {}
    declared = "read" if hints.get("readOnlyHint") is True else "write" if hints.get("destructiveHint") is True else ""
    schema: Any = next((spec[name] for name in ("parameters", "input_schema", "inputSchema") if spec.get(name)), {})
    fields = fields if isinstance(schema, dict) and isinstance(fields := schema.get("properties"), dict) else {}
    choices = [value for name, value in results.leaves(fields) if name == "enum"]
    name, description = str(spec.get("name", ""))[:_LONGEST_NAME], str(spec.get("description") or "")
    lists = (" ".join(map(str, each))[:_LONGEST_TEXT] for each in (fields, choices))
    return _tool(lexicon, name, description[:_LONGEST_TEXT], declared, *lists)


def _in_first_person(lexicon: Lexicon, description: str) -> list[Token]:
    """Descriptions say "cancels" where the word lists say "cancel"."""
    words = []
    for word in lexicon.name(description):
        plain = (each for ending in ("s", "es") for each in lexicon.name(word.word.removesuffix(ending)))
        verbs = (each for each in plain if each.entry.ask or each.word in names("read") | names("telling"))
        words.append(next(verbs, word) if word.entry.tag == "w" else word)
    return words


def _purpose(words: list[Token]) -> tuple[str, list[Token]]:
    """`read`, `write` or nothing, and the verbs that say so."""
    verbs = [word for word in words if word.entry.ask or word.word in names("read")]
    # In `order_lookup` and `issue_close` the first word only names the thing, and in `shopping_list_add` "list" does.
    plain = [word for word in verbs if word.word not in names("nounlike")]
    verb = words[-1] if words and words[-1] in plain and words[0] not in plain else next(iter(plain or verbs), None)
    if words and words[-1].word in names("report") and verb not in plain:
        return "read", []
    joined = [b for a, b in pairwise(words) if b.entry.ask and (a.word in ("and", "or") or (a is verb and b in plain))]
    checks_in = [word.word for word in words[:2]] in (["check", "in"], ["check", "out"])
    if verb is None or (verb.word in names("read") and not joined and not checks_in):
        return ("read", [verb]) if verb else ("", [])
    return "write", [verb, *joined]
