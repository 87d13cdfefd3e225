"""Fits how likely an answer is to need each known thing, on the tuning lives. Run heads.py first."""

import asyncio
import json
from unittest.mock import patch

import embedding
import numpy as np
from corpus import LIVES, WEIGHTS, fit, messages
from heads import coefficients
from tests.bench.lives import holds, live

from dormio import vocabulary
from dormio_person import choosing, relevance


def impersonal_chats():
    plain = [message.text for message in messages() if not message.marks and len(message.text) > 60][::7]
    return [[{"role": "user", "content": text} for text in plain[start : start + 3]] for start in range(0, 120, 3)]


async def examples(embedder):
    """For each probe and each item known then: the life, whether it holds a needed phrase, and its features."""
    rows, probe = [], {}

    def note(knowledge, request):
        if step := probe["step"]:
            features = relevance.features(knowledge, request, request.mode)
            current = [item.record for item in knowledge.items if not item.record.until]
            wanted = []
            for need in step["needs"]:  # a statement is not needed where a fact says the same
                holding = [record for record in current if holds(record.text, need)]
                wanted += [record for record in holding if record.kind != vocabulary.STATEMENT] or holding
            for row, item in enumerate(knowledge.items):
                if not item.record.until:
                    values = {name: column[row] for name, column in features.items()}
                    rows.append((probe["life"], item.record in wanted, values))
        return np.full(len(knowledge.items), 0.01)

    with patch.object(choosing, "needed", note):
        for probe["life"], path in enumerate(LIVES):
            for with_model in (True, False):
                options = {"embedder": embedder, "filler": impersonal_chats(), "with_model": with_model}
                await live([path], on_probe=lambda step: probe.update(step=step), **options)
    return rows


async def main():
    found = {}
    for mode, embedder in (
        ("learned", embedding.Embedder()),
        ("vectors", embedding.Embedder("other")),
        ("words", "off"),
    ):
        lives, labels, features = zip(*await examples(embedder), strict=True)
        model, _ = fit(f"needed, {mode}", np.array([list(each.values()) for each in features]), labels, lives, 1)
        found[mode] = coefficients(features[0], model)
    embedding.save()
    (WEIGHTS / "relevance.json").write_text(json.dumps(found, indent=1) + "\n")


if __name__ == "__main__":
    asyncio.run(main())
