"""Fits how likely an answer is to need each known thing, on the tuning lives. Run heads.py first."""

import asyncio
import json
from collections import defaultdict
from itertools import groupby
from unittest.mock import patch

import embedding
import numpy as np
from corpus import LIVES, WEIGHTS, fit, impersonal
from heads import MODES, coefficients
from tests.bench.lives import holds, live

from dormio import vocabulary
from dormio_person import choosing, relevance
from dormio_person.knowledge import Knowledge
from dormio_person.table import Item


def impersonal_chats():
    chats = [list(chat) for _, chat in groupby(impersonal(), lambda message: message.person)]
    return [[{"role": "user", "content": message.text} for message in chat] for chat in chats[:40]]


def as_seen_with(embedder, knowledge):
    """The same records as another embedder, or none, would leave them."""
    return Knowledge([Item.of(item.record, item.vector if embedder else None, embedder) for item in knowledge.items])


def wanted_by(step, knowledge):
    current, wanted = [item.record for item in knowledge.items if not item.record.until], set()
    for need in step["needs"]:
        holding = [record for record in current if holds(record.text, need)]
        facts = [record for record in holding if record.kind != vocabulary.STATEMENT]
        wanted |= {record.id for record in facts or holding}  # a statement is not needed where a fact says the same
    return wanted


async def examples():
    """By mode, for each probe and each item known then: the life, whether the item is needed, and its features."""
    rows, probe = defaultdict(list), {}

    def note(knowledge, request):
        for mode, embedder in MODES.items() if probe["step"] else ():
            seen = knowledge if mode == "learned" else as_seen_with(embedder, knowledge)
            features, wanted = relevance.features(seen, request, mode), wanted_by(probe["step"], seen)
            for row, item in enumerate(seen.items):
                if not item.record.until:
                    values = {name: column[row] for name, column in features.items()}
                    rows[mode].append((probe["life"], item.record.id in wanted, values))
        return np.full(len(knowledge.items), 0.01)

    options = {
        "embedder": embedding.Embedder(),
        "filler": impersonal_chats(),
        "on_probe": lambda s: probe.update(step=s),
    }
    with patch.object(choosing, "needed", note):
        for probe["life"], path in enumerate(LIVES):
            for with_model in (True, False):
                await live([path], with_model=with_model, **options)
    return rows


async def main():
    found = {}
    for mode, rows in (await examples()).items():
        lives, labels, features = zip(*rows, strict=True)
        model, _ = fit(f"needed, {mode}", np.array([list(each.values()) for each in features]), labels, lives, 1)
        found[mode] = coefficients(features[0], model)
    embedding.save()
    (WEIGHTS / "relevance.json").write_text(json.dumps(found, indent=1) + "\n")


if __name__ == "__main__":
    asyncio.run(main())
