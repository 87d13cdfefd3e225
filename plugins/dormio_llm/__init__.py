"""Remember with a model call of its own, behind the reply, for models that cannot write a memory block."""

import json
from contextlib import suppress
from importlib.resources import files
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from dormio import Changes, Exchange, Host, InputError, Proposal, Turn, as_time, hookimpl, vet, vocabulary
from dormio.text import cut

__all__: list[str] = []

PROMPT = files(__name__).joinpath("prompt.txt").read_text("utf-8")
MAX_ITEMS = 50
MAX_KEY = 256
MESSAGE_TOKENS = 2000


class Item(BaseModel):
    text: str
    kind: Literal["fact", "event", "reminder"] = "fact"
    key: str | None = None
    value: str | None = None
    always: bool = Field(default=False, description="For a fact that should shape every answer.")
    when: str | None = Field(default=None, description="For a reminder: an ISO 8601 time, or a condition.")


class Memories(BaseModel):
    """What to remember from the exchange."""

    memories: list[Item]
    no_longer_true: list[str] = []
    forget: list[str] = []


class SeparateCall:
    name = "llm"
    after = ("rules", "inline")
    slow = True

    def __init__(self, host: Host[BaseModel]) -> None:
        self._host = host

    async def extract(self, exchange: Exchange) -> Changes:
        from langchain_core.messages import HumanMessage, SystemMessage

        if (turn := exchange.turn) is None:
            return Changes()
        prompt = [SystemMessage(PROMPT), HumanMessage(_describe(exchange, turn))]
        answer = await self._host.ask_for(Memories, exchange.scope, prompt, purpose="extraction", turn=turn)
        items: list[Item | str] = [*answer.no_longer_true, *answer.memories]
        proposals, refused = [], [f"items past the limit of {MAX_ITEMS}"] * (len(items) > MAX_ITEMS)
        for index, item in enumerate(items[:MAX_ITEMS]):
            try:
                proposals.append(_proposal(item))
            except ValidationError:
                refused.append(f"item {index}: one of its fields is too long")
        proposals += [Proposal(kind="forget", key=key[:MAX_KEY]) for key in answer.forget if key.strip()]
        return Changes(refused=refused) + await vet(exchange, proposals)


def _describe(exchange: Exchange, turn: Turn) -> str:
    profiles = [domain.profile for domain in turn.memory.registry["domains"] if domain.profile]
    # A short answer means little without the question before it.
    asked = [record for record in turn.history[-1:] if record.source == "assistant"]
    described = {
        "now": turn.now.isoformat(timespec="minutes"),
        "wanted_keys": {name: info.description for each in profiles for name, info in each.model_fields.items()},
        "known": [{"key": record.key, "text": record.text} for record in exchange.known if record.kind == "fact"],
        "exchange": [
            {m.source: cut(m.text, MESSAGE_TOKENS)} for m in (*asked, *exchange.messages) if m.source != "tool"
        ],
    }
    return json.dumps(described, ensure_ascii=False)


def _proposal(item: Item | str) -> Proposal:
    if isinstance(item, str):
        return Proposal(kind="retraction", key=item)
    given = {vocabulary.VALUE: item.value, vocabulary.ALWAYS: item.always}
    metadata: dict[str, object] = {name: value for name, value in given.items() if value}
    if item.kind == "reminder":
        metadata = {"condition": item.when or item.text}
        with suppress(InputError):
            as_time(item.when or "")
            metadata = {"due": item.when or ""}  # as written: a time with no offset is in the user's zone
    return Proposal(kind=item.kind, text=item.text, key=item.key, metadata=metadata)


@hookimpl
def dormio_extractors(host: Host[BaseModel]) -> list[SeparateCall]:
    return [SeparateCall(host)]
