"""Learned moves of the default embedder's vectors, towards what is related in use and not in wording."""

from __future__ import annotations

from functools import cache
from importlib.resources import files

import numpy as np

from dormio import Vectors

BYTE_SCALE = 256
"""The larger matrices are stored as bytes, in parts of this."""
_SHARPNESS, _PULL = 25, 1.5


def needs(request: Vectors) -> Vectors:
    """Where to look for what a request needs: "any ideas for dinner?" is moved towards diets and allergies.

    One move is the same for all requests. The other is towards the kinds of fact that the likest known requests need.
    """
    likeness = np.exp(_SHARPNESS * np.vecdot(matrix("kinds_asked"), request))
    usual = np.einsum("k,kd->d", likeness / likeness.sum(), matrix("kinds_told"))
    moved: Vectors = request + request @ matrix("needs_in") @ matrix("needs_out") + _PULL * usual
    return moved


def predecessor(news: Vectors) -> Vectors:
    """Where to look for what a piece of news ends: "sold the van" is moved towards "I drive a Transit"."""
    moved: Vectors = news + news @ matrix("ends_in") @ matrix("ends_out")
    return moved


@cache
def matrix(name: str) -> Vectors:
    with (files(__package__) / "weights" / f"{name}.npy").open("rb") as file:
        stored = np.load(file)
    loaded: Vectors = stored.astype(np.float32) / (BYTE_SCALE if stored.dtype == np.int8 else 1)
    return loaded
