"""What sort of thing a statement or fact is, by small learned heads on its words and its vector."""

from __future__ import annotations

import json
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dormio import Vectors
from dormio.text import sentences
from dormio.text.wording import WordModel, probability, word_features

from .maps import matrix

Column = NDArray[Any]
Mode = Literal["learned", "vectors", "words"]
"""What there is to go by: the embedder that the weights were made with, another one, or words alone."""

TRAINED_ON = "all-MiniLM-L6-v2"
WIDTH = 384
MAX_READ = 600
_PLAINLY = 0.5

_WEIGHTS = files(__package__) / "weights"
_ALONE, _BESIDE_VECTOR = (WordModel(_WEIGHTS / f"traits_{name}.tsv.gz") for name in ("alone", "beside_vector"))


class Traits(NamedTuple):
    """Each is a probability."""

    personal: float
    instruction: float
    profile: float
    safety: float
    episode: float
    change: float
    home: float
    """It tells where the person lives."""
    job: float
    limit: float
    """It rules options out: something that they lack, cannot do or must stay within."""


def mode_of(embedder: str | None, vector: Vectors | None) -> Mode:
    if vector is None:
        return "words"
    return "learned" if TRAINED_ON in (embedder or "") and len(vector) == WIDTH else "vectors"


def traits_of(text: str, vector: Vectors | None) -> Traits:
    """`vector` must come from the embedder that the heads were trained on."""
    features = word_features(text := text[:MAX_READ])
    odds = _ALONE.scores(features) if vector is None else vector @ matrix("traits") + _BESIDE_VECTOR.scores(features)
    traits = Traits(*map(probability, odds))
    # The sentences around it must not drown out one that keeps someone safe.
    parts = [word_features(text[start:end]) for start, end in sentences(text) if end - start < len(text)]
    safety = max((Traits(*map(probability, _ALONE.scores(part))).safety for part in parts), default=0)
    return traits._replace(safety=safety) if safety > max(traits.safety, _PLAINLY) else traits


def chances(model: str, mode: Mode, features: Mapping[str, Column | float]) -> Column:
    """A logistic model's probability for each row of the features."""
    weights = _coefficients(model)[mode]
    odds: Any = sum((weight * features[name] for name, weight in weights.items() if name), np.float32(weights[""]))
    found: Column = 1 / (1 + np.exp(-np.clip(odds, -30, 30)))
    return found


def standardised(similarities: Column) -> Column:
    """In deviations from their mean, which makes embedders comparable. Few values say little, so they are shrunk."""
    trust = len(similarities) / (len(similarities) + 5)
    found: Column = trust * (similarities - similarities.mean()) / max(float(similarities.std()), 0.01)
    return found


@cache
def _coefficients(model: str) -> dict[str, dict[str, float]]:
    loaded: dict[str, dict[str, float]] = json.loads((_WEIGHTS / f"{model}.json").read_text("utf-8"))
    return loaded
