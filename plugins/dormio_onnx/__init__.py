"""The default embedder: a small ONNX model that runs on this machine."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel, NonNegativeInt

from dormio import Host, hookimpl, stable_id

if TYPE_CHECKING:
    from dormio import Vectors

    from .encoder import Encoder

__all__: list[str] = []

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
_SHORT_NAMES = {"onnx": DEFAULT_MODEL, "multilingual": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"}
FULL, QUANTISED = "onnx/model.onnx", "onnx/model_quantized.onnx"
TOKENIZER = "tokenizer.json"


class Settings(BaseModel):
    file: str | None = None
    """The weights, within the model's files. Unset, the default model is quantised; `onnx/model.onnx` is in full."""
    pooling: Literal["mean", "cls"] = "mean"
    """As the model's card says."""
    query_prefix: str = ""
    """Put before each query, for models such as E5."""
    text_prefix: str = ""
    """Put before each stored text."""
    threads: NonNegativeInt = 0
    """0 uses every core."""


class OnnxEmbedder:
    """Embeds with a model from the Hugging Face hub or from a folder. The model is loaded on first use."""

    def __init__(self, model: str = DEFAULT_MODEL, settings: Settings | None = None) -> None:
        self._model = model
        self._settings = settings or Settings()
        self._encoder: Encoder | None = None
        variant = self._settings.model_dump(include={"file", "pooling", "text_prefix"}, exclude_defaults=True)
        if variant.get("file") == FULL:
            del variant["file"]
        # The default model's two files share a name: their vectors have a cosine of 0.99, so they mix in one store.
        self.name = f"onnx:{model}" + (f"#{stable_id(variant)[:8]}" if variant else "")

    @property
    def needs_download(self) -> bool:
        from .download import needs_download

        return any(needs_download(self._model, name) for name in (self._files()[0], TOKENIZER))

    async def embed(self, texts: Sequence[str], *, query: bool = False) -> Vectors:
        prefix = self._settings.query_prefix if query else self._settings.text_prefix
        return await asyncio.to_thread(self._encode, [prefix + text for text in texts])

    def _encode(self, texts: list[str]) -> Vectors:
        if self._encoder is None:
            from .encoder import load

            file, *substitutes = self._files()
            self._encoder = load(self._model, file, self._settings.threads, substitutes)
        return self._encoder.encode(texts, self._settings.pooling)

    def _files(self) -> list[str]:
        """The weights to use, and then those that may stand in for them."""
        if self._settings.file:
            return [self._settings.file]
        return [QUANTISED, FULL] if self._model == DEFAULT_MODEL else [FULL, QUANTISED]


class OnnxOpener:
    name = "onnx"

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def accepts(self, setting: object) -> bool:
        return isinstance(setting, str) and (setting in _SHORT_NAMES or setting.startswith("onnx:"))

    def open(self, setting: str) -> OnnxEmbedder:
        return OnnxEmbedder(_SHORT_NAMES.get(setting) or setting.removeprefix("onnx:") or DEFAULT_MODEL, self._settings)


@hookimpl
def dormio_embedders(host: Host[Settings]) -> list[OnnxOpener]:
    return [OnnxOpener(host.settings)]
