"""Tags the facts that speak of hazards and failures."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable, Sequence
from functools import cache

from dormio import Changes, Record, Sleep, text
from dormio_deep_sleep.phase import FACTS, BuiltIn, noting, read, resource


class Phrases:
    """Words and phrases, matched as the analyser reads them: `outage` also finds "Outages"."""

    def __init__(self, phrases: Iterable[str]) -> None:
        self._by_first: dict[str, list[list[str]]] = {}
        for terms in filter(None, map(_main_terms, phrases)):
            self._by_first.setdefault(terms[0], []).append(terms)

    def found_in(self, terms: list[str]) -> bool:
        return any(
            terms[start : start + len(phrase)] == phrase
            for start, term in enumerate(terms)
            for phrase in self._by_first.get(term, ())
        )


class TagRisk(BuiltIn):
    name = "tag_risk"
    title = "Hazards and failures"
    about = "Marks the facts that speak of a hazard, such as an allergy, or of a failure. A hazard never fades."
    after = ("merge",)
    nap = True

    async def run(self, sleep: Sleep) -> Changes:
        extra = Phrases(word for domain in sleep.memory.registry["domains"] for word in domain.risk_words)
        tagged = await asyncio.to_thread(_tag, await read(sleep, FACTS.replace(since=sleep.since)), extra)
        return Changes(update=tagged, reason="speaks of a hazard or a failure")


def risk_of(record: Record, extra: Phrases | None = None) -> str | None:
    terms = _main_terms(f"{(record.key or '').replace('_', ' ')} {record.text}")
    if _listed("hazards").found_in(terms):
        return "hazard"
    return "failure" if _listed("failures").found_in(terms) or (extra and extra.found_in(terms)) else None


def _tag(facts: Sequence[Record], extra: Phrases) -> list[Record]:
    tagged = []
    for fact in facts:
        tag = fact.metadata.get("risk")
        if tag in (None, "hazard", "failure") and (risk := risk_of(fact, extra)) != tag:
            untagged = {name: value for name, value in fact.metadata.items() if name != "risk"}
            tagged.append(noting(fact, risk=risk) if risk else fact.model_copy(update={"metadata": untagged}))
    return tagged


@cache
def _listed(name: str) -> Phrases:
    return Phrases(resource(f"words/{name}.txt").replace("\n", ",").split(","))


def _main_terms(phrase: str) -> list[str]:
    return [term for term in text.terms(phrase) if ":" not in term]
