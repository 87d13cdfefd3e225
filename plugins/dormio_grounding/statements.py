"""Cut a reply into the things that it states, whether or not they have a verb."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dormio_grounding.claims import Claim
from dormio_grounding.clauses import WINDOW, asserted
from dormio_grounding.language import Entry, Sentence, Token, keys

_LABEL = 4  # words, as in "Seat heating: level 2"


class Statement(NamedTuple):
    sentence: Sentence
    tokens: list[Token]
    claim: Claim
    """As the grammar read it, or else as a state of all that it names."""
    is_parsed: bool
    words: frozenset[str]
    kinds: dict[str, str]
    """The kind of thing that each word names, where it is listed: "AC" is `#cooling`."""

    @property
    def span(self) -> tuple[int, int]:
        return self.tokens[0].start, self.tokens[-1].end


def statements(sentences: Sequence[Sentence], claims: Sequence[Claim]) -> Iterator[Statement]:
    for sentence in sentences:
        for part in _parts(sentence) if _is_stated(sentence) else ():
            tokens = part[:WINDOW]
            start, end = tokens[0].start, tokens[-1].end
            parsed = next((claim for claim in claims if start <= (claim.head or claim.tokens)[0].start < end), None)
            claim = parsed or _state_of(tokens)
            kinds = {word: f"#{each.entry.thing}" for each in tokens if each.entry.thing for word in keys([each])}
            words = frozenset(word for word in keys(tokens) if word[0] != "#")
            yield Statement(sentence, tokens, claim, parsed is not None, words, kinds)


def _is_stated(sentence: Sentence) -> bool:
    """Whether it is no quotation, heading or condition."""
    opening = sentence.tokens[0].entry
    is_a_heading = sentence.tokens[-1].word == ":" and len(sentence.tokens) <= _LABEL
    return not (sentence.margin == "quote" or is_a_heading or opening.tag == "if" or "meanwhile" in opening.cues)


def _state_of(tokens: Sequence[Token]) -> Claim:
    """As if "is" stood in it. A particle says "on" or "off" only at the end: "fan on", and not "on the list"."""
    sides = (each.entry.side for each in tokens if each is tokens[-1] or "state" not in each.entry.cues)
    claim = Claim(Token("", tokens[0].start, tokens[0].start, Entry("is")), "state", tokens, tokens)
    claim.side = next(filter(None, sides), "")
    return claim


def _parts(sentence: Sentence) -> list[list[Token]]:
    """A label stays with its value, and "with the fan at 2" is a part of its own."""
    parts: list[list[Token]] = []
    for joint, tokens in asserted(sentence):
        if joint.word == ":" and parts and len(parts[-1]) <= _LABEL:
            parts[-1] += tokens
        else:
            at = next((at for at, token in enumerate(tokens[:-2]) if "features" in token.entry.cues), len(tokens))
            parts += filter(None, (tokens[:at], tokens[at + 1 :]))
    return parts
