"""Links what a user says to what was said before it on the same subject."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from dormio import Changes, Edge, Record, Sleep, vocabulary
from dormio_deep_sleep.phase import MESSAGES, BuiltIn, edges_of, sittings

if TYPE_CHECKING:
    from dormio import Vectors

REVISITS = vocabulary.REVISITS
ECHOES = "ECHOES"
# Every pair is compared, so only the latest messages are. The older ones keep the links that they were given.
WINDOW = 2000
# With fewer messages than this, a speaker's manner cannot be told from their subjects.
MIN_MESSAGES = 30
MIN_LIKENESS = 0.25
LINKS = {REVISITS: 2, ECHOES: 1}
# A message that is said every day would otherwise gather links without end.
MAX_INCOMING = 10


class TopicLinks(BuiltIn):
    name = "topic_links"
    title = "Recurring subjects"
    about = "Links a message to earlier ones on its subject, so that a question about it finds them all."

    async def run(self, sleep: Sleep) -> Changes:
        latest = await sleep.find(MESSAGES.replace(sources=("user",), order="-at", limit=WINDOW))
        if not self.host.embedder or len(latest) < MIN_MESSAGES:
            return Changes()
        vectors = await self.host.store.vectors(sleep.scope, [message.id for message in latest], self.host.embedder)
        embedded = [message for message in reversed(latest) if message.id in vectors]
        spoken = Counter(message.speaker for message in embedded)
        messages = [message for message in embedded if spoken[message.speaker] >= MIN_MESSAGES]
        edges = await edges_of(sleep, messages)
        links = await asyncio.to_thread(_links, messages, vectors, edges) if messages else []
        return Changes(link=links, reason="on the subject of an earlier message")


def _links(messages: Sequence[Record], vectors: Mapping[str, Vectors], edges: Sequence[Edge]) -> list[Edge]:
    """Links for the messages, which are in order of time, that have none of that relation yet."""
    import numpy as np

    subjects = _subjects(messages, vectors)
    numbers = {message.id: number for number, part in enumerate(sittings(messages)) for message in part}
    sitting = np.array([numbers[message.id] for message in messages])
    speaker = np.array([message.speaker or "" for message in messages])
    linked = {(edge.source, edge.relation) for edge in edges}
    counts = Counter(edge.target for edge in edges if edge.relation in LINKS)
    incoming = np.array([counts[message.id] for message in messages])
    links = []
    for row, message in enumerate(messages):
        likeness = np.vecdot(subjects[:row], subjects[row]).round(2)
        near = sitting[:row] == sitting[row]
        for relation, among in ((REVISITS, ~near & (speaker[:row] == speaker[row])), (ECHOES, near)):
            if (message.id, relation) in linked:
                continue
            fitting = np.flatnonzero(among & (likeness >= MIN_LIKENESS) & (incoming[:row] < MAX_INCOMING))
            for other in fitting[np.argsort(-likeness[fitting], kind="stable")][: LINKS[relation]]:
                incoming[other] += 1
                weight = round(float(likeness[other]), 2)
                links.append(Edge(source=message.id, relation=relation, target=messages[other].id, weight=weight))
    return links


def _subjects(messages: Sequence[Record], vectors: Mapping[str, Vectors]) -> Vectors:
    """Each message's unit vector, less what all of its speaker's messages have in common."""
    import numpy as np

    rows = np.array([vectors[message.id].mean(axis=0) for message in messages])
    for speaker in {message.speaker for message in messages}:
        own = np.array([message.speaker == speaker for message in messages])
        rows[own] -= rows[own].mean(axis=0)
    subjects: Vectors = rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-3)
    return subjects
