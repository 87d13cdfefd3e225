"""Sorts what is known of a person under everyday topics, for people to read. No prompt depends on it."""

from __future__ import annotations

import asyncio
import re
import tomllib
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any

import numpy as np

from dormio import Host, Record, Scope, Vectors
from dormio.text import terms

OTHER = "Other"
LEAST = 0.36
"""The score that a topic needs. Likeness to its examples counts, and one of its words is enough by itself."""
_FURTHER_WORD = 0.1
_MAX_READ = 600

_TOPICS: dict[str, Any] = tomllib.loads((files(__package__) / "topics.toml").read_text("utf-8"))
_BY_KEY = {key: title for title, topic in _TOPICS.items() for key in topic["keys"]}
_WORDS = [frozenset(terms(topic["words"])) for topic in _TOPICS.values()]
_EXAMPLES = [example for topic in _TOPICS.values() for example in topic["examples"]]
_STARTS = np.cumsum([0, *(len(topic["examples"]) for topic in _TOPICS.values())])[:-1]
TITLES = (*_TOPICS, OTHER)

_embedded: dict[str, Vectors] = {}
"""By embedder, the centre of each topic's examples."""


async def topics_of(host: Host[Any], records: Sequence[Record]) -> list[str]:
    vectors: dict[str, Vectors] = {}
    if (embedder := host.embedder) and records:
        if embedder not in _embedded and (examples := await host.embed(_EXAMPLES)) is not None:
            sums = np.add.reduceat(examples, _STARTS)
            _embedded[embedder] = sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(1e-9)
        for scope in {record.scope for record in records}:
            vectors |= await host.store.vectors(Scope(scope), [r.id for r in records if r.scope == scope], embedder)
    centres = _embedded.get(embedder or "")
    return await asyncio.to_thread(lambda: [_topic(record, vectors, centres) for record in records])


def _topic(record: Record, vectors: Mapping[str, Vectors], centres: Vectors | None) -> str:
    key = record.key or ""
    if topic := _BY_KEY.get(key) or _BY_KEY.get(re.split("[:_]", key)[0]):
        return topic
    held = set(terms(record.text[:_MAX_READ]))
    counts = np.array([len(held & words) for words in _WORDS])
    scores = np.where(counts, LEAST + _FURTHER_WORD * (counts - 1), 0)
    if centres is not None and record.id in vectors:
        scores += (centres @ vectors[record.id][0]).clip(0)
    return TITLES[int(scores.argmax())] if scores.max() >= LEAST else OTHER
