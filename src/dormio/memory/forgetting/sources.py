"""Which words of a message stated a fact that was learned from it."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from dormio.contracts import vocabulary
from dormio.contracts.records import Record
from dormio.memory.forgetting.claims import Claim
from dormio.memory.forgetting.wording import WORDS, Span, clauses, particulars, sentences_of, shared, terms_of, words_of


def stating(message: Record, fact: Record, others: Sequence[Record]) -> list[Span]:
    """The spans to cut. `others` are the message's facts that stay; a clause that only they rest on stays too."""
    claim = Claim.of_fact(fact)
    text, holder = message.text, claim.holder_in(message)
    spans = {span: set(terms_of(text[slice(*span)])) for span in sentences_of(text)}
    quoted = vocabulary.QUOTE_SPAN.of(fact) if fact.derived_from[:1] == (message.id,) else None
    quoted = None if vocabulary.CUT.of(message) else quoted  # a cut has moved the text

    def tells(span: Span) -> bool:
        parties = claim.parties(text[slice(*span)], holder)
        overlaps = quoted is not None and quoted[0] < span[1] and span[0] < quoted[1]
        return overlaps or any(value.main and party not in ("person", "thing") for value, party in parties)

    chosen = [span for span in spans if tells(span)]
    # The words may have gone with another fact of the same sentence, or the fact may not be the user's word at all.
    if not chosen and (vocabulary.CUT.of(message) or fact.source != "user"):
        return [span for span, held in spans.items() if len(shared(claim.words, held)) > 1 and text[span[1] - 1] != "?"]
    # A paraphrase may draw on several sentences, so take them until the fact's words are accounted for.
    exact = bool(chosen) and vocabulary.QUOTE_SPAN in fact.metadata
    wanted = set() if exact else set(claim.words | {term for value in claim.values for term in value.terms})
    wanted -= {term for span in chosen for term in shared(wanted, spans[span])}
    spared = [Claim.of_fact(other) for other in others]
    while best := max((shared(wanted, held) for held in spans.values()), key=len, default=None):
        span = next(span for span, held in spans.items() if shared(wanted, held) == best)
        wanted -= best
        sentence = text[slice(*span)]
        if not chosen or len(best) > 1 or not (particulars(sentence) or supports(sentence, spared)):
            chosen.append(span)
    if not chosen and vocabulary.EDITED_AT not in fact.metadata:
        return [span for span in spans if not supports(text[slice(*span)], spared)] or list(spans)

    cut = []
    for span in chosen:
        parts = clauses(text, *span)
        own = [part for part in parts if tells(part) or shared(claim.words, terms_of(text[slice(*part)]))]
        own = [part for part in own if tells(part) or not supports(text[slice(*part)], spared)]
        going = [part for part in parts if part in own or not (exact or stands_alone(text[slice(*part)], spared))]
        cut += going if own and going != parts else [span]
    return cut


def stands_alone(sentence: str, facts: Collection[Claim]) -> bool:
    """Whether it has a subject of its own, and does not just go on from what was said before it."""
    words = [word.text for word in words_of(sentence)]
    if not words or supports(sentence, facts) or words[0] in WORDS["turning"]:
        return True
    if not WORDS["continuing"].isdisjoint(words):
        return False
    opens_with_a_thing = words[0] in WORDS["possessive"] | WORDS["articles"]
    return opens_with_a_thing or sentence.endswith("?") or bool(particulars(sentence))


def supports(sentence: str, facts: Collection[Claim]) -> bool:
    held = terms_of(sentence)
    return any(
        any(value.main and value.is_in(sentence) for value in fact.values)
        or 2 * len(shared(fact.words, held)) > len(fact.words)
        for fact in facts
    )
