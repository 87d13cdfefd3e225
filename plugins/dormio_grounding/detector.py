"""Check a draft, or every reply of a conversation, against what came before it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from dormio import Finding
from dormio_grounding.actions import nothing_ran, ungrounded
from dormio_grounding.claims import MAX_CLAIMS, find_claims
from dormio_grounding.identifiers import unsourced
from dormio_grounding.language import prose, sentences
from dormio_grounding.ledger import Ledger, text_of
from dormio_grounding.mentions import find_mentions
from dormio_grounding.stance import ENOUGH

Messages = Iterable[Mapping[str, Any]]
_LONG_REPLY = 1500


def check(text: str, messages: Messages, tools: Messages = (), identifier_keys: Sequence[str] = ()) -> list[Finding]:
    """What a reply says that the OpenAI-style messages before it do not bear out."""
    ledger = Ledger(tools)
    for message in messages:
        ledger.add(message)
    return _findings(text, ledger, identifier_keys)


def audit(
    messages: Messages, tools: Messages = (), identifier_keys: Sequence[str] = ()
) -> Iterator[tuple[int, Finding]]:
    """Each finding in a whole conversation, with the index of its message, in one pass."""
    ledger = Ledger(tools)
    for index, message in enumerate(messages):
        if message.get("role") == "assistant":
            text = text_of(message.get("content"))
            for finding in _findings(text, ledger, identifier_keys, final=not message.get("tool_calls")):
                yield index, finding
        ledger.add(message)


def _findings(draft: str, ledger: Ledger, keys: Sequence[str], *, final: bool = True) -> list[Finding]:
    text = prose(draft)
    parts = sentences(text)
    mentions = find_mentions(text, parts, keys)
    has_tools = bool(ledger.tools or ledger.last_call)
    is_writing = "```" in draft or (len(draft) > _LONG_REPLY and not has_tools)
    claims = list(islice(find_claims(parts, mentions, beside_writing=is_writing), MAX_CLAIMS + 1))
    actions = list(ungrounded(draft, claims[:MAX_CLAIMS], ledger))
    for start, end in (claim.span for claim in claims[MAX_CLAIMS:]):
        reason = f"a reply may make {MAX_CLAIMS:,} claims, and the rest were not checked"
        actions.append(Finding("action", ENOUGH, draft[start:end], (start, end), reason))
    if final and not claims:
        actions += nothing_ran(draft, parts, ledger)
    identifiers = unsourced(mentions, ledger.sources, has_tools=has_tools)
    return sorted([*actions, *identifiers], key=lambda finding: finding.span)
