"""What the assistant makes of a turn, kept as its own inference."""

from __future__ import annotations

from pydantic import BaseModel

from dormio import Changes, Exchange, Host, Record
from dormio.text import cut
from dormio_reflection.prompts import prompt, request
from dormio_reflection.settings import Settings

MAX_INSIGHTS = 3
_INSIGHT_TOKENS = 100
_MESSAGE_TOKENS = 1000


class Inferred(BaseModel):
    """Insights about the user, one sentence each."""

    insights: list[str]


class Insights:
    name = "insights"
    after = ("rules", "inline", "llm")
    slow = True

    def __init__(self, host: Host[Settings]) -> None:
        self._host = host

    async def extract(self, exchange: Exchange) -> Changes:
        settings, turn = self._host.settings_for(exchange.scope), exchange.turn
        said = [message for message in exchange.messages if message.source != "tool" and message.text]
        if turn is None or not settings.insights or turn.findings or not said:
            return Changes()
        material = {
            "known": [cut(record.text, _INSIGHT_TOKENS) for record in exchange.known],
            "exchange": [{"role": message.source, "content": cut(message.text, _MESSAGE_TOKENS)} for message in said],
        }
        asked = request(settings.insights_prompt or prompt("insights"), material)
        inferred = await self._host.ask_for(Inferred, exchange.scope, asked, purpose="insights", turn=turn)
        texts = list(dict.fromkeys(filter(None, map(str.strip, inferred.insights))))
        records = [
            Record(
                text=cut(text, _INSIGHT_TOKENS),
                label="INSIGHT",
                source="assistant",
                confidence=0.5,
                importance=0.4,
                at=turn.now,
                derived_from=(said[0].id,),
            )
            for text in texts[:MAX_INSIGHTS]
        ]
        return Changes(add=records, refused=[f"more than {MAX_INSIGHTS} insights"] * len(texts[MAX_INSIGHTS:]))
