"""Cut a sentence into the clauses that it asserts, and mark the words that may be their verbs."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from dormio_grounding.language import UNKNOWN, Entry, Grammar, Sentence, Token

WINDOW = 40
"""How many words are read on either side of a verb, and how many items of a list. It bounds the work for a claim."""
SILENT = frozenset({"filler", "fresh", "earlier", "habit", "all", "dated", "agent"})
FINITE = frozenset({"have", "ihave", "been", "was", "is", "itis", "did", "ok"})

_QUOTED = re.compile(
    r"[(\[][^()\[\]]{1,200}[)\]]|(?<!\w)[\"“](?=\S)[^\"“”]{1,400}(?:[\"”]|$)|(?<!\w)([`'])[^`']{1,80}\1(?!\w)|\b\w+_\w+"
)
_NAME, _EDGE = Entry(cues={"name"}), Token("", 0, 0, Entry(""))


class Part(NamedTuple):
    """The words between two commas or conjunctions, and the one that comes before them."""

    joint: Token
    tokens: list[Token]


@dataclass
class Clause:
    parts: list[Part]
    """The last has the verb. Any before it are the start of a list of subjects."""
    objects: list[Part] = field(default_factory=list)
    """The verbless parts that follow it."""

    @property
    def tokens(self) -> list[Token]:
        return [token for part in self.parts for token in (part.joint, *part.tokens)][1:]


def tags(tokens: list[Token]) -> list[str]:
    return [token.entry.tag for token in tokens]


def clauses(sentence: Sentence) -> list[Clause]:
    found, verbless = [Clause([])], list[Part]()
    for part in asserted(sentence):
        if part.joint.entry.tag == "but":
            found[-1].objects, verbless = verbless, []
            found.append(Clause([Part(part.joint, [])]))
        if not _has_verb(part.tokens, sentence.grammar):
            verbless.append(part)
            continue
        opening = part.tokens[0].entry
        is_a_list = "and" in (each.joint.entry.tag for each in (*verbless[1:], part))
        # "I closed the door, the window and the blind is down" goes on with its objects.
        goes_on = bool(verbless) and verbless[0].joint.entry.tag == "comma" and "me" in tags(found[-1].tokens[:2])
        has_subject = opening.tag in ("me", "it", "itis", "ihave", "iam") or opening.done
        is_theirs = not has_subject and (opening.tag in {*FINITE, "that"} or (is_a_list and not goes_on))
        found[-1].objects = [] if is_theirs else verbless
        found.append(Clause([*(verbless[-WINDOW:] if is_theirs else ()), part]))
        verbless = []
    found[-1].objects = verbless
    return found[1:]


def asserted(sentence: Sentence) -> list[Part]:
    """Of a question, only what leads up to it: "I've sent it, is there anything else?"."""
    parts = [Part(_EDGE, [])]
    for token in _in_context(sentence):
        if token.entry.tag in ("comma", "and", "but"):
            parts.append(Part(token, []))
        else:
            parts[-1].tokens.append(token)
    parts = [part for part in parts if part.tokens]
    if not sentence.is_question:
        return parts
    is_inverted = sentence.grammar.spaced and sentence.tokens[0].entry.tag in ("ask", "have", "was", "is", "modal")
    last_break = max((at for at, part in enumerate(parts) if part.joint.entry.tag in ("comma", "but")), default=0)
    return [] if is_inverted or sentence.text.startswith("¿") else parts[:last_break]


def _in_context(sentence: Sentence) -> Iterator[Token]:
    """Quoted words neither claim nor deny, "your claim" is a noun, and the "s" of "it's on" is a verb."""
    edges = [sentence.start + edge for match in _QUOTED.finditer(sentence.text) for edge in match.span()]
    row = [_EDGE, *sentence.tokens, _EDGE]
    for before, token, after in zip(row, row[1:], row[2:], strict=False):
        entry, is_possessive = token.entry, before.entry.tag in ("the", "your") and "or_is" not in before.entry.cues
        follows_a_name = before.entry is UNKNOWN or is_possessive
        if bisect_right(edges, token.start) % 2:
            entry = _NAME if entry.tag == "w" else Entry("filler")
        elif "also_a_noun" in entry.cues and follows_a_name:
            entry = entry if entry.done and after.entry.tag == "plain" else _NAME
        elif "or_is" in entry.cues and (after.entry.tag != "w" or _may_be_verb(after, sentence.grammar)):
            entry = Entry("is")
        yield token._replace(entry=entry)


def _may_be_verb(token: Token, grammar: Grammar) -> bool:
    entry = token.entry
    if entry.done or entry.did or entry.outcome or "state" in entry.cues:
        return True
    by_ending = grammar.participle.fullmatch(token.word) or grammar.progressive.fullmatch(token.word)
    return entry.tag == "w" and not (entry.noun or entry.thing or "name" in entry.cues) and bool(by_ending)


def verbs(tokens: list[Token], grammar: Grammar) -> Iterator[int]:
    """Where a clause's verb may stand."""
    heard = [at for at, token in enumerate(tokens) if token.entry.tag not in SILENT]
    for before, at in zip([-1, *heard], heard, strict=False):
        token, previous = tokens[at], tokens[before].entry.tag if before >= 0 else ""
        # "The cancelled order" and 您的预订 name things. A Japanese honorific opens verbs and nouns alike.
        names_a_thing = previous in ("the", "your", "of") and "chain" not in grammar.forms
        is_a_particle = "state" in token.entry.cues and not token.entry.done and " " not in token.word
        is_a_gerund = grammar.progressive.fullmatch(token.word) and not (token.entry.doing and before < 0)
        needs_is = ((is_a_particle and at != heard[-1]) or is_a_gerund) and previous not in ("is", "itis", "iam", "was")
        is_a_verb = _may_be_verb(token, grammar) and not (names_a_thing or needs_is)
        if is_a_verb or (previous == "managed" and token.entry.ask):
            yield at


def _has_verb(tokens: list[Token], grammar: Grammar) -> bool:
    row = tags(tokens)
    has_copula = bool({"is", "itis", "iam", "modal"} & set(row)) or "fresh" in row[1:-1]
    return has_copula or next(verbs(tokens, grammar), None) is not None
