"""Links what a person said to the earlier times that they spoke of the same thing."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator, Mapping, Sequence, Set
from datetime import timedelta

from dormio import Changes, Edge, ModelError, Record, Sleep, Vectors
from dormio_deep_sleep.phase import MESSAGES, BuiltIn, edges_of

SAME_TOPIC = "SAME_TOPIC"
# Only the latest messages are compared, which bounds the cost; older ones keep the links that they have.
LATEST = 5000
PAUSE = timedelta(hours=6)
# With fewer earlier messages than this, their mean is no measure of what is similar by chance.
ENOUGH = 10
PAGE = 50


class TopicLinks(BuiltIn):
    name = "topic_links"

    async def run(self, sleep: Sleep) -> Changes:
        latest = await sleep.find(MESSAGES.replace(sources=("user",), order="-position", limit=LATEST))
        messages = [message for message in reversed(latest) if message.searchable]
        if self.host.embedder is None or len(messages) <= ENOUGH:
            return Changes()
        try:
            await sleep.memory.embed_missing(sleep.scope)
        except ModelError:
            return Changes()  # the next run catches up
        if not (new := await _after_last_link(sleep, messages)):
            return Changes()
        vectors = await self.host.store.vectors(sleep.scope, [message.id for message in messages], self.host.embedder)
        by_speaker: dict[str | None, list[Record]] = {}
        for message in messages:
            if message.id in vectors:
                by_speaker.setdefault(message.speaker, []).append(message)
        settings = self.settings(sleep)
        limits = settings.links_per_message, settings.topic_similarity
        links = (edge for said in by_speaker.values() for edge in _links(said, vectors, new, *limits))
        return Changes(link=await asyncio.to_thread(list, links), reason="the same speaker on the same topic")


async def _after_last_link(sleep: Sleep, messages: Sequence[Record]) -> set[str]:
    """The ids of the messages that follow the latest one which an earlier run linked."""
    new: set[str] = set()
    for end in range(len(messages), 0, -PAGE):
        page = messages[max(0, end - PAGE) : end]
        linked = {edge.source for edge in await edges_of(sleep, page) if edge.relation == SAME_TOPIC}
        for message in reversed(page):
            if message.id in linked:
                return new
            new.add(message.id)
    return new


def _links(
    messages: Sequence[Record], vectors: Mapping[str, Vectors], new: Set[str], most: int, least: float
) -> Iterator[Edge]:
    """A message's links depend only on what came before it, so later ones never change them."""
    import numpy as np

    rows = np.stack([vectors[message.id].mean(axis=0) for message in messages])
    rows /= np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)
    times = np.array([message.at.timestamp() for message in messages])
    conversations = np.unique([message.conversation or "" for message in messages], return_inverse=True)[1]
    for index, message in enumerate(messages):
        if index < ENOUGH or message.id not in new:
            continue
        similarity = rows[:index] @ rows[index]
        # Embedders differ in how alike they find unrelated texts, so this counts from the usual up to the same.
        usual = float(similarity.mean())
        closeness = (similarity - usual) / max(1 - usual, 1e-3)
        near = np.abs(times[:index] - times[index]) <= PAUSE.total_seconds()
        closeness[near & (conversations[:index] == conversations[index])] = 0
        close = np.flatnonzero(closeness >= least)
        for other in close[np.argsort(-closeness[close], kind="stable")[:most]]:
            weight = min(1.0, round(float(closeness[other]), 2))
            yield Edge(source=message.id, relation=SAME_TOPIC, target=messages[other].id, weight=weight, at=message.at)
