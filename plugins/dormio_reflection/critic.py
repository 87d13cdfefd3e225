"""One more model call, for the replies most likely to be wrong."""

from __future__ import annotations

from typing import Literal

from pydantic import BaseModel, Field

from dormio import Domain, Draft, Finding, Host, Policy, Preference, Turn, vocabulary
from dormio.text import cut, terms
from dormio_reflection.prompts import prompt, request
from dormio_reflection.settings import Settings

HARD_RULE = 10
_LATEST_MESSAGES = 12
_MESSAGE_TOKENS = 1000
_CONTEXT_TOKENS = 6000


class Review(BaseModel):
    """The verdict on a draft reply."""

    verdict: Literal["approve", "revise", "refuse"]
    reason: str = Field(default="", description="What is wrong, and how to put it right.")
    broken_rules: list[int] = Field(default_factory=list, description="The numbers of the rules that it breaks.")


class Critic:
    name = "reflection"

    def __init__(self, host: Host[Settings]) -> None:
        self._host = host

    @property
    def _domains(self) -> list[Domain]:
        return [domain for domain in self._host.memory.registry["domains"] if domain.preferences]

    def policy(self, turn: Turn) -> Policy:
        """Text is held back whenever the critic might be called, which can depend on the draft itself."""
        settings = self._host.settings_for(turn.scope)
        has_critic = settings.critic and self._host.model(turn.scope) is not None
        if not has_critic or not (self._domains or _recall_was_weak(turn)):
            return Policy("off")
        return Policy("revise", refusal=settings.refusal, refuse_kinds=("rule", "refusal"))

    async def check(self, draft: Draft) -> list[Finding]:
        """If the call fails this raises, and the kernel withholds the draft."""
        turn, domains = draft.turn, self._domains
        if turn is None or not (_recall_was_weak(turn) or any(_at_stake(d, turn, draft.text) for d in domains)):
            return []
        rules = dict(enumerate((preference for domain in domains for preference in domain.preferences), 1))
        context, *messages = draft.messages
        material = {
            "rules": [
                {"number": n, "rule": rule.text, "hard": rule.priority == HARD_RULE} for n, rule in rules.items()
            ],
            "told": cut(context["content"], _CONTEXT_TOKENS),
            "recalled": [cut(hit.record.text, _MESSAGE_TOKENS) for hit in turn.hits],
            "messages": [
                {"role": message["role"], "content": cut(message["content"], _MESSAGE_TOKENS)}
                for message in messages[-_LATEST_MESSAGES:]
            ],
            "draft": draft.text,
        }
        asked = request(prompt("critic"), material)
        review = await self._host.ask_for(Review, turn.scope, asked, purpose="critic", turn=turn)
        return _findings(review, [rules[number] for number in review.broken_rules if number in rules], draft.text)


def _findings(review: Review, broken: list[Preference], text: str) -> list[Finding]:
    if any(rule.priority == HARD_RULE for rule in broken):
        kind = "rule"
    elif review.verdict == "approve":
        return []
    else:
        kind = "refusal" if review.verdict == "refuse" else "critique"
    reason = " ".join([review.reason, *(f"It breaks the rule: {rule.text}" for rule in broken)]).strip()
    return [Finding(kind, 1.0, text, (0, len(text)), reason)]


def _recall_was_weak(turn: Turn) -> bool:
    """A question that neither memory, short of the assistant's own guesses, nor a tool has spoken to."""
    asks = turn.intent == "knowledge" or any(mark in turn.text for mark in "?？")
    recalled = any(hit.record.source != "assistant" and hit.record.confidence >= 0.5 for hit in turn.hits)
    looked_up = any(vocabulary.TOOL_STATUS.of(message) == "ok" for message in turn.messages)
    return asks and not recalled and not looked_up


def _at_stake(domain: Domain, turn: Turn, draft: str) -> bool:
    """Whether the turn used one of the domain's tools, or shares a word with its preferences or risk words."""
    used = {vocabulary.TOOL_NAME.of(message) for message in turn.messages}
    topics = terms(" ".join([*(preference.text for preference in domain.preferences), *domain.risk_words]))
    return any(tool.name in used for tool in domain.tools) or not set(topics).isdisjoint(terms(f"{turn.text}\n{draft}"))
