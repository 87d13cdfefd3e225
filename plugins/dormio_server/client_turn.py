"""An OpenAI client keeps its own history, system text and tools. This lends them to the turn that serves it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from dormio import Changes, Part, Query, Record, Tool, Turn, stable_id, vocabulary

LOOKED_BACK = 200
"""How many of the conversation's stored messages are searched for those that a request repeats."""
MESSAGE_TOKENS = 8


@dataclass(frozen=True)
class ClientTurn:
    system: str
    history: Sequence[Record]
    question: Record
    steps: Sequence[Record]
    """The calls that the client has run since its question, and their results."""
    attachments: Mapping[str, Sequence[dict[str, Any]]]
    tools: Sequence[Tool]
    options: Mapping[str, Any]

    @property
    def unanswered(self) -> Sequence[Record]:
        """What has come since the assistant last spoke."""
        said = [*self.history, self.question, *self.steps]
        return said[max((at + 1 for at, record in enumerate(said) if record.source == "assistant"), default=0) :]

    @property
    def most_tokens(self) -> int:
        said = (*self.history, self.question, *self.steps)
        return len(self.system) + sum(len(r.text) + len(json.dumps(_calls(r))) + MESSAGE_TOKENS for r in said)


class ClientTurns:
    """A request needs nothing from the one before it. What is stored only adds the server's own calls to a turn."""

    name = "openai_clients"
    before = ("inline", "reminders", "routing")

    async def prepare(self, turn: Turn) -> None:
        if not isinstance(client := turn.notes.get(self.name), ClientTurn):
            return
        turn.stateless, turn.history, turn.model_options = True, list(client.history), dict(client.options)
        turn.attachments = {"" if id == client.question.id else id: parts for id, parts in client.attachments.items()}
        own_tools = {} if client.options.get("tool_choice") == "required" else turn.tools
        turn.tools = {tool.name: tool for tool in client.tools} | own_tools
        turn.parts += [Part(client.system, "cached")] if client.system else []
        # What the client sent is its own to shorten, so it comes on top of the budget.
        budget = turn.settings.max_prompt_tokens + client.most_tokens
        turn.settings = turn.settings.model_copy(update={"max_prompt_tokens": budget})

        stored = await _stored(turn)
        if turn.settings.auto_remember and "episodic" in turn.settings.layers:
            stored += await _keep_new(turn, client, stored)
        said = {record.text for record in client.history}
        turn.shown |= {record.id for record in stored if record.text in said}
        if client.steps:
            turn.messages, turn.resumed = _turn_so_far(client, stored), True


async def _stored(turn: Turn) -> list[Record]:
    latest = Query(kinds=("message",), conversation=turn.conversation, order="-position", limit=LOOKED_BACK)
    return (await turn.memory.find(turn.scope, latest, inherited=False))[::-1]


async def _keep_new(turn: Turn, client: ClientTurn, stored: list[Record]) -> list[Record]:
    """Store what the turn itself will not: results, and messages that the user sent before the last."""
    results = [
        result.replace(
            id=stable_id(asking.id, vocabulary.TOOL_CALL_ID.of(result)),
            conversation=turn.conversation,
            message_id=None,
            derived_from=asking.derived_from,
        )
        for result in client.unanswered
        if (asking := _asking(result, stored))
    ]
    added = (await turn.memory.commit(turn.scope, Changes(add=results, reason="turn"))).added if results else []

    known = {record.text for record in stored if record.source == "user"}
    asked = [r for r in client.unanswered if r.source == "user" and r is not client.question]
    if client.steps and not results:  # the turn began elsewhere
        asked = [client.question]
    if messages := [{"role": "user", "content": r.text, "id": r.id} for r in asked if r.text not in known]:
        kept = await turn.memory.add_messages(turn.scope, messages, conversation=turn.conversation, reason="turn")
        added += [record for record in kept.added if record.kind == "message"]
    return added


def _turn_so_far(client: ClientTurn, stored: list[Record]) -> list[Record]:
    """The question and the client's steps, with the calls among them that the server ran and the client never saw."""
    if asking := _asking(client.steps[-1], stored):
        found = (record for record in stored if record.id in asking.derived_from)
    else:
        found = (r for r in reversed(stored) if (r.source, r.text) == ("user", client.question.text))
    question = next(found, client.question)
    own = [record for record in stored if asking and question.id in record.derived_from]
    seen, names = {call["id"] for step in client.steps for call in _calls(step)}, {t.name for t in client.tools}
    results = {vocabulary.TOOL_CALL_ID.of(record): record for record in own}
    messages, steps = [question], list(client.steps)
    for record in own:
        ran = [c for c in _calls(record) if c["id"] in results and c["id"] not in seen and c["name"] not in names]
        handed_back = {call["id"] for call in _calls(record)} & seen
        if ran:
            made = {"text": "" if handed_back else record.text, "metadata": {vocabulary.TOOL_CALLS: ran}}
            messages += [record.model_copy(update=made), *(results[call["id"]] for call in ran)]
        done = max((at + 1 for at, s in enumerate(steps) if vocabulary.TOOL_CALL_ID.of(s) in handed_back), default=0)
        messages, steps = messages + steps[:done], steps[done:]
    return messages + steps


def _asking(result: Record, stored: list[Record]) -> Record | None:
    """The stored message whose call this answers. Not every provider's ids are unique, so the latest."""
    id = vocabulary.TOOL_CALL_ID.of(result)
    return next((record for record in reversed(stored) if any(call["id"] == id for call in _calls(record))), None)


def _calls(record: Record) -> list[dict[str, Any]]:
    return list(vocabulary.TOOL_CALLS.of(record) or ())
