"""A cross-encoder reads the query with each of the best hits, and has a say in their order."""

from __future__ import annotations

import asyncio
import logging
import threading
import time
from functools import lru_cache
from typing import Any

from pydantic import BaseModel, Field

from dormio import ConfigError, Hit, Host, ModelError, Reason, Search, hookimpl
from dormio.errors import describe

__all__: list[str] = []

_log = logging.getLogger("dormio")
_loading = threading.Lock()
# As in reciprocal rank fusion: the higher this is, the less a first place outweighs a second.
_RANK_OFFSET = 5
# With no network, each try at fetching a model holds up a recall for seconds.
_RETRY_SECONDS = 60


class Settings(BaseModel):
    model: Any = "cross-encoder/ms-marco-MiniLM-L6-v2"
    """A model's name or folder, or an object whose `predict` scores a list of (query, text) pairs."""
    candidates: int = Field(default=20, ge=2, le=200)
    """How many of the best hits it reads."""
    weight: float = Field(default=0.5, ge=0, le=1)
    """Its say in their order."""


class Reranker:
    name = "rerank"
    after = ("hybrid", "spreading", "routine")

    def __init__(self, host: Host[Settings]) -> None:
        self._host = host
        self._warned = False
        self._retry_at: dict[str, float] = {}

    async def retrieve(self, search: Search, hits: list[Hit]) -> list[Hit]:
        settings = self._host.settings_for(search.scope)
        best = [hit for hit in hits[: settings.candidates] if not hit.outdated]
        if len(best) < 2:
            return hits
        try:
            scores = await asyncio.to_thread(
                self._predict, settings.model, [(search.text[-1000:], _text(hit)) for hit in best]
            )
            reranked = _reorder(best, scores, settings.weight)
        except Exception as error:  # a model that cannot be fetched or run must not cost the recall
            if not self._warned:
                _log.warning("The reranker failed (%s): hits keep their order.", describe(error))
            self._warned = True
            return hits
        # An outdated message may read like the best answer, so it follows all that were reranked.
        rest = [hit for hit in hits[: settings.candidates] if hit.outdated] + hits[settings.candidates :]
        return reranked + [hit.model_copy(update={"score": min(hit.score, best[-1].score)}) for hit in rest]

    def _predict(self, model: Any, pairs: list[tuple[str, str]]) -> list[float]:
        encoder = self._encoder(model) if isinstance(model, str) else model
        return [float(score) for score in encoder.predict(pairs)]

    def _encoder(self, name: str) -> Any:
        with _loading:
            if name in self._retry_at and time.monotonic() < self._retry_at[name]:
                raise ModelError(f"{name} could not be loaded a moment ago")
            try:
                return _load(name)
            except Exception:
                self._retry_at[name] = time.monotonic() + _RETRY_SECONDS
                raise


def _text(hit: Hit) -> str:
    start, end = hit.spans[0] if hit.spans else (0, 1000)
    record = hit.record
    about = record.speaker or (record.key or "").replace("_", " ")
    return f"{about}: {record.text[start:end]}" if about else record.text[start:end]


def _reorder(hits: list[Hit], scores: list[float], weight: float) -> list[Hit]:
    """Blend the two orders. Each place keeps its score, so these hits stay comparable with the others."""
    by_model = sorted(range(len(hits)), key=lambda index: -scores[index])
    blend = {
        index: weight / (_RANK_OFFSET + place) + (1 - weight) / (_RANK_OFFSET + index)
        for place, index in enumerate(by_model)
    }
    reordered = []
    for place, index in enumerate(sorted(blend, key=lambda index: -blend[index])):
        why = (*hits[index].why, Reason(signal="rerank", score=round(scores[index], 3)))
        reordered.append(hits[index].model_copy(update={"score": hits[place].score, "why": why}))
    return reordered


@lru_cache(maxsize=2)
def _load(name: str) -> Any:
    from .bert import CrossEncoder

    return CrossEncoder(name)


@hookimpl
def dormio_retrievers(host: Host[Settings]) -> list[Reranker]:
    if not (isinstance(host.settings.model, str) or hasattr(host.settings.model, "predict")):
        raise ConfigError('"model" is the name or folder of a cross-encoder, or an object with a `predict` method')
    return [Reranker(host)]
