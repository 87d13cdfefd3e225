"""Model calls for phases. Answers are kept, so a dry run, the real run and a retry agree and pay once."""

from __future__ import annotations

import json
from collections.abc import Sequence

from dormio import Host, Query, Record, Sleep, stable_id, text
from dormio_deep_sleep.history import DAY
from dormio_deep_sleep.phase import resource
from dormio_deep_sleep.settings import Settings

MAX_TOKENS = 6000


async def ask(host: Host[Settings], sleep: Sleep, purpose: str, records: Sequence[Record], days: float = 7) -> str:
    """The answer to the prompt of this name, about these records."""
    share = MAX_TOKENS // len(records)
    lines = [
        json.dumps(
            {"n": n, "by": r.speaker or r.subject or r.source, "text": text.cut(r.text, share)}, ensure_ascii=False
        )
        for n, r in enumerate(records)
    ]
    prompt = "\n".join([resource(f"prompts/{purpose}.txt"), *lines])
    key = f"answer/{stable_id(prompt)}"
    if kept := await host.state.get(sleep.scope, key):
        return str(kept.value)
    answer = (await host.ask(sleep.scope, prompt, purpose=f"sleep_{purpose}")).strip()
    ids = tuple(record.id for record in records)
    await host.state.put(sleep.scope, key, answer, ttl=days * DAY, about=ids)
    if not await _unchanged(sleep, records):  # one may have been forgotten while the model wrote
        await host.state.delete(sleep.scope, key)
    return answer


async def _unchanged(sleep: Sleep, records: Sequence[Record]) -> bool:
    found = await sleep.find(Query(ids=tuple(record.id for record in records), history=True, hidden=True))
    return {(record.id, record.text) for record in found} == {(record.id, record.text) for record in records}
