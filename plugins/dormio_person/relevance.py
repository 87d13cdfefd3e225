"""How likely a good answer is to need each thing that is known."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from dormio import Vectors

from .knowledge import Knowledge
from .maps import needs
from .traits import Column, Mode, chances, standardised

MOST_NEEDED = 4
"""How many things an answer can be expected to need, however many look alike."""


@dataclass(frozen=True)
class Request:
    """A message alone, and read together with the turns before it."""

    terms: frozenset[str]
    earlier_terms: frozenset[str]
    earlier: frozenset[str]
    """Those turns' ids."""
    vectors: Vectors | None
    """A row for the message alone, and a second if there are earlier turns."""
    mode: Mode
    recalled: Mapping[str, float]
    """For the ids that the earlier retrievers found, how likely each is to be needed."""
    now: datetime


def needed(knowledge: Knowledge, request: Request) -> Column:
    mode = request.mode if knowledge.table.has_vectors else "words"
    found = chances("relevance", mode, features(knowledge, request, mode))
    return found / max(float(found.sum()) / MOST_NEEDED, 1)


def features(knowledge: Knowledge, request: Request, mode: Mode) -> dict[str, Column]:
    table = knowledge.table
    recalled = np.zeros(len(table), np.float32)
    for id, chance in request.recalled.items():
        rows = [knowledge.row[id]] if id in knowledge.row else knowledge.said_in.get(id, [])
        recalled[rows] = np.maximum(recalled[rows], chance)
    # What was filed from the earlier turns is like them, which says nothing.
    apart = np.ones(len(table), np.float32)
    apart[[row for id in request.earlier for row in knowledge.said_in.get(id, ())]] = 0
    facts = table.is_fact
    found = {
        **table.traits,
        "rivals": np.full(len(table), np.log(len(table))),
        "shared words": table.shared(request.terms),
        "shared with earlier turns": apart * table.shared(request.earlier_terms - request.terms),
        "recalled": np.sqrt(recalled),
        "stale": knowledge.stale,
        "filed as a fact": np.sqrt(knowledge.filed),
        "is a fact": facts,
        "passed over by a model": (1 - facts) * (knowledge.filed == 0) * min(4 * facts.mean(), 1),
        "has names": np.log1p(np.minimum(table.names, 3)),
        "length": np.log(np.minimum(table.tokens, 40) + 1),
        "age": np.log1p(np.clip(request.now.timestamp() - table.at, 0, 365 * 86400) / (30 * 86400)),
    }
    if mode != "words" and request.vectors is not None:
        vectors = [needs(vector) for vector in request.vectors] if mode == "learned" else request.vectors
        near = [standardised(table.similarity(vector)) for vector in vectors]
        alone, together = near[0], near[-1]
        found |= {"near": alone, "near with earlier turns": apart * np.maximum(together - np.maximum(alone, 0), 0)}
        either = np.maximum(alone, together * apart)
        found |= {
            "near its message": knowledge.best_of_message(either),
            "near, if an episode": alone * table.traits["episode"],
        }
    return found
