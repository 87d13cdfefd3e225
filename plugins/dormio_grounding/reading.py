"""Find the claims in a text.

A clause becomes a row of word classes, with `_` for its verb, and the language's patterns say whether that row is a
claim: "I have cancelled it" reads `me have _ it`. The verb need not be a listed one.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile

from dormio_grounding.claims import Claim
from dormio_grounding.clauses import FINITE, SILENT, WINDOW, Clause, clauses, tags, verbs
from dormio_grounding.language import UNKNOWN, Grammar, Sentence, Token, keys
from dormio_grounding.mentions import Mention

MAX_CLAIMS = 1000

_INTERJECTION = 16  # characters, as in "Sure thing, door locked"; after more, "locked at noon" only describes
_DOUBT = frozenset({"not", "modal", "if"})
_PREPOSITION = frozenset({"plain", "on", "that", "agent"})
# In "the items that you did not want have been returned" and "the pan with no lid", the "not" only describes.
_DESCRIBING = re.compile(r"(?:the|your) .*?(?:it (?:ask |w )?(?:not|modal)|(?:plain|and) not)(?: w){0,2}(?= have| was)")


def find_claims(sentences: list[Sentence], mentions: list[Mention]) -> Iterator[Claim]:
    starts, named = [mention.start for mention in mentions], {mention.start for mention in mentions}
    heading: Claim | None = None
    for index, sentence in enumerate(sentences):
        found = [] if sentence.margin == "quote" else list(_in_sentence(sentence, named))
        introduces = bool(found) and sentence.tokens[-1].word == ":"
        if sentence.margin != "item":
            heading = found[-1] if introduces and found[-1].is_news else None
        elif heading and not found and sentence.tokens[0].start in named:
            # "These have been cancelled:" is about the identifier that opens each item below.
            found = [Claim(heading.verb, heading.form, sentence.tokens[:1], ())]
        below = takewhile(lambda each: each.margin or each.text[-1] not in ".!?", sentences[index + 1 : index + WINDOW])
        listed = [_details(each, each.tokens[:WINDOW]) for each in below] if introduces else []
        for claim in found:
            claim.mentions = mentions[slice(*(bisect_left(starts, edge) for edge in claim.span))][:WINDOW]
            claim.ids = frozenset(mention.key for mention in claim.mentions if mention.kind != "ordinal")
            claim.details = _details(sentence, claim.tokens).union(*listed)
            yield claim


def _details(sentence: Sentence, tokens: Sequence[Token]) -> frozenset[str]:
    unlisted = (token for token in tokens if token.entry is UNKNOWN and token.start > sentence.tokens[0].start)
    return keys(token for token in unlisted if not sentence.text[token.start - sentence.start].islower())


def _in_sentence(sentence: Sentence, named: set[int]) -> Iterator[Claim]:
    has_condition = "if" in tags(sentence.tokens) or "meanwhile" in sentence.tokens[0].entry.cues
    previous = latest = None
    doubts: set[str] = set()
    is_aside = refuses = False
    for clause in clauses(sentence):
        tokens, joint = clause.tokens, clause.parts[0].joint.entry
        if not tokens:  # "but", "so", "because"
            previous, doubts, is_aside = None, set(), "reason" in joint.cues
            continue
        # A reason or a consequence ends at ", and".
        joined_at = clause.parts[0].joint.start - sentence.start
        is_aside &= not (joint.tag == "and" and sentence.text[joined_at - 2 : joined_at] == ", ")
        refuses |= any("refusal" in token.entry.cues for token in tokens)
        # "It will be cancelled and refunded" and "if it is open and the fan is on" carry their doubt along.
        if doubts and joint.tag == "and" and ("if" in doubts or FINITE.isdisjoint(tags(tokens))):
            continue
        claim, doubts = _claim(tokens, named, sentence.grammar, previous, latest), set(tags(tokens)) & _DOUBT
        if claim and not claim.is_news and claim.form != "past":
            is_a_rule = has_condition or "habit" in claim.marks
            if is_a_rule or _is_a_label(claim, sentence, follows_claim=bool(latest and latest.has_verb)):
                claim = None
        for each in _one_for_each_thing(claim, clause) if claim else ():
            is_work = each.form == "own" or (each.fresh and (each.action or each.side or each.numbers))
            each.aside = (is_aside or refuses) and not is_work
            yield each
        previous, latest = claim if claim and claim.has_verb else None, claim or latest


def _is_a_label(claim: Claim, sentence: Sentence, *, follows_claim: bool) -> bool:
    """Unlike "Door locked", "Status: locked" and "flight 12, booked for May" are no claims."""
    start, end = (offset - sentence.start for offset in claim.span)
    opens_with_verb = claim.verb is claim.tokens[0] and any(token.entry.tag == "the" for token in claim.head)
    is_a_field = ":" in sentence.text[max(start - 6, 0) : start] + sentence.text[end : end + 4] and not opens_with_verb
    is_a_name = sentence.margin == "item" and (claim.form == "doing" or not (claim.action or claim.side))
    is_attached = not follows_claim and (start > _INTERJECTION or claim.tokens[0].entry.tag == "plain")
    return claim.marks.isdisjoint(("is", "itis")) and (is_a_field or is_a_name or is_attached)


def _claim(
    tokens: list[Token], named: set[int], grammar: Grammar, previous: Claim | None, latest: Claim | None
) -> Claim | None:
    """`previous` is the claim that this clause may continue, and `latest` the one that its "it" may point to."""
    row = ["id" if token.start in named else token.entry.tag for token in tokens]
    if described := _DESCRIBING.match(" ".join(row[:WINDOW])):
        end = described[0].count(" ") + 1
        row[:end] = ["w" if tag in ("not", "modal") else tag for tag in row[:end]]
    row = ["w" if tag in ("on", "month", "plain", "comma") else tag for tag in row]
    first_doubt = next((at for at, tag in enumerate(row) if tag in _DOUBT), len(row))
    at, form = len(row), ""
    for place in islice(verbs(tokens[:first_doubt], grammar), WINDOW):
        before = [tag for tag in row[max(place - WINDOW, 0) : place] if tag not in SILENT]
        after = [tag for tag in row[place + 1 : place + WINDOW] if tag not in SILENT]
        is_taken_back = (
            after[:1] in (["not"], ["if"]) or "ask" in after[:3] or (after[:1] == ["that"] and "is" in after)
        )
        if not is_taken_back and (found := _form(tokens[place], " ".join([*before, "_", *after]), grammar, previous)):
            at, form = place, found
            if tokens[at].entry.done != "think":
                break
    if not form:
        # Any other predicate: "the fan is at 3", "Dana now has access".
        at = next((at for at, tag in enumerate(row) if tag in ("is", "itis") or (at and tag == "fresh")), at)
        form = "state"
        if at + 1 >= len(row) or first_doubt < len(row) or {"me", "iam", "ask"} & set(row) or not grammar.spaced:
            return None
    left, right = tokens[max(at - WINDOW, 0) : at], tokens[at + 1 : at + WINDOW]
    is_active = form in ("own", "doing") or (form == "terse" and not left)
    heads = [_noun_phrase(right), _noun_phrase(left[1:])] if is_active else [_noun_phrase(left)]
    points_back = any("points_back" in token.entry.cues for token in right[:1]) if is_active else not left
    if latest and points_back:
        heads.insert(0, latest.head)
    heads += [_noun_phrase(right)] if form != "state" and "it" not in tags(left) else []
    return Claim(tokens[at], form, [*left, tokens[at], *right], next(filter(keys, heads), heads[0]))


def _form(verb: Token, row: str, grammar: Grammar, previous: Claim | None) -> str:
    def first_of(*forms: str, row: str = row) -> str:
        return next((form for form in forms if form in grammar.forms and grammar.forms[form].search(row)), "")

    entry = verb.entry
    if entry.did or entry.outcome:
        return "own" if entry.did else "event"
    if not entry.done and "state" in entry.cues:
        stands_alone = " " in verb.word or (first_of("terse") and row[0] != "_")
        return first_of("past", "state") or ("state" if stands_alone else "")
    if not entry.done and grammar.progressive.fullmatch(verb.word):
        return first_of("state") or ("" if previous and previous.topic and row[0] == "_" else first_of("doing"))
    form = "own" if first_of("chain") else first_of("own", "event", "past", "state", "terse")
    if previous and form in ("", "terse") and first_of("then", row=f"and {row}"):
        # "It has been cancelled and refunded" shares its subject, and "it is on, and raised the fan" does not.
        return "terse" if row.startswith(("_ the", "_ your")) and previous.form != "own" else previous.form
    return form


def _noun_phrase(tokens: Sequence[Token]) -> Sequence[Token]:
    """The first one, unless a preposition comes before it."""
    tokens = tokens[1:] if tokens and tokens[0].entry.cues & {"state", "features"} else tokens
    return list(takewhile(lambda token: token.entry.tag not in _PREPOSITION | FINITE, tokens[:WINDOW]))


def _one_for_each_thing(claim: Claim, clause: Clause) -> Iterator[Claim]:
    """There are two claims in "the blind and the window are shut", and in "I closed the blind and the window"."""
    first, last = clause.parts[0], clause.parts[-1]
    if first is last or claim.form == "own" or last.joint.entry.tag != "and" or _PREPOSITION & set(tags(first.tokens)):
        yield claim
    else:
        predicate = [token for token in claim.tokens if token.start >= claim.verb.start]
        for part in clause.parts:
            subject = [token for token in part.tokens if token.start < claim.verb.start][-WINDOW:]
            yield Claim(claim.verb, claim.form, subject + predicate, _noun_phrase(subject))
    is_active = claim.form in ("own", "terse", "doing")
    for part in clause.objects if "and" in (part.joint.entry.tag for part in clause.objects) else ():
        # "The fan is set to 2 and the heating to 21" leaves its second verb out.
        is_a_setting = claim.action == "change" and any(token.word.isdigit() for token in part.tokens[1:])
        is_a_clause = part.tokens[0].entry.tag in ("me", "it", "that") or (_DOUBT | FINITE) & set(tags(part.tokens))
        if is_a_clause or not (is_active or is_a_setting):
            return
        yield Claim(claim.verb, claim.form, part.tokens[:WINDOW], _noun_phrase(part.tokens))
