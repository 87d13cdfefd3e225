"""Check a draft, or every reply of a conversation, against what came before it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from dormio import Draft, Finding
from dormio_grounding.actions import passed_over, ungrounded
from dormio_grounding.claims import Claim
from dormio_grounding.identifiers import unsourced
from dormio_grounding.implied import implied
from dormio_grounding.language import Lexicon, lexicon_of, prose
from dormio_grounding.ledger import Ledger, text_of
from dormio_grounding.mentions import find_mentions
from dormio_grounding.reading import MAX_CLAIMS, find_claims
from dormio_grounding.situation import Situation
from dormio_grounding.stance import ENOUGH

Messages = Iterable[Mapping[str, Any]]


def check(text: str, messages: Messages, tools: Messages = (), identifier_keys: Sequence[str] = ()) -> list[Finding]:
    """What a reply says that the OpenAI-style messages before it do not bear out."""
    return check_draft(lexicon_of(), Draft(text, list(messages), list(tools), identifier_keys))


def audit(
    messages: Messages, tools: Messages = (), identifier_keys: Sequence[str] = ()
) -> Iterator[tuple[int, Finding]]:
    """Each finding in a whole conversation, with the index of its message, in one pass."""
    return audit_in(lexicon_of(), messages, tools, identifier_keys)


def check_draft(lexicon: Lexicon, draft: Draft) -> list[Finding]:
    ledger = Ledger(lexicon, draft.tools)
    for message in draft.messages:
        ledger.add(message)
    return _findings(draft.text, ledger, draft.identifier_keys, final=draft.final)


def audit_in(
    lexicon: Lexicon, messages: Messages, tools: Messages, identifier_keys: Sequence[str]
) -> Iterator[tuple[int, Finding]]:
    ledger = Ledger(lexicon, list(tools))
    for index, message in enumerate(messages):
        if message.get("role") == "assistant" and (text := text_of(message.get("content"))):
            for finding in _findings(text, ledger, identifier_keys, final=not message.get("tool_calls")):
                yield index, finding
        ledger.add(message)


def _findings(draft: str, ledger: Ledger, keys: Sequence[str], *, final: bool) -> list[Finding]:
    text = prose(draft)
    sentences = ledger.lexicon.read(text)
    mentions = find_mentions(text, sentences, keys)
    claims = list(islice(find_claims(sentences, mentions), MAX_CLAIMS + 1))
    has_tools, actions = bool(ledger.tools or ledger.calls), list[Finding]()
    # With no tools about, only a listed verb or one's own deed can claim work.
    if has_tools or any(claim.action or claim.form != "state" for claim in claims):
        actions += _unfounded(claims[:MAX_CLAIMS], Situation(ledger, draft, sentences, final=final))
    for start, end in (claim.span for claim in claims[MAX_CLAIMS:]):
        reason = f"a reply may make {MAX_CLAIMS:,} claims, and the rest were not checked"
        actions.append(Finding("action", ENOUGH, draft[start:end], (start, end), reason))
    identifiers = unsourced(mentions, ledger.sources, has_tools=has_tools)
    return sorted([*actions, *identifiers], key=lambda finding: finding.span)


def _unfounded(claims: list[Claim], now: Situation) -> list[Finding]:
    """What the reply says outright, or else what it implies, or else what it passes over."""
    found = list(ungrounded(claims, now))
    if not now.has_tools or any(finding.confidence >= ENOUGH for finding in found):
        return found
    for finding in implied(claims, now):
        start, end = finding.span
        found = [finding, *(each for each in found if each.span[1] <= start or end <= each.span[0])]
    return found or list(passed_over(claims, now))
