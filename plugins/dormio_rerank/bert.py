"""A BERT cross-encoder in NumPy. The libraries that run one would bring in PyTorch."""

import json
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers
from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache

from dormio import ModelError, Vectors

MAX_TOKENS = 256
_CONNECT_SECONDS = 5
_WEIGHTS = "model.safetensors"
_TYPES = {"F32": "<f4", "F16": "<f2"}


class CrossEncoder:
    def __init__(self, model: str) -> None:
        config = json.loads(_fetch(model, "config.json").read_bytes())
        if config.get("architectures") != ["BertForSequenceClassification"]:
            raise ModelError(f"{model} is not a BERT cross-encoder")
        self._layers, self._heads = config["num_hidden_layers"], config["num_attention_heads"]
        self._weights = _read_safetensors(_fetch(model, _WEIGHTS))
        self._tokenize = _tokenizer(_fetch(model, "tokenizer.json"))

    def predict(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        return [self._score(encoding.ids, encoding.type_ids) for encoding in self._tokenize(list(pairs))]

    def _score(self, ids: Sequence[int], segments: Sequence[int]) -> float:
        places = {"word": list(ids), "token_type": list(segments), "position": list(range(len(ids)))}
        parts = [self._weights[f"embeddings.{kind}_embeddings.weight"][rows] for kind, rows in places.items()]
        states = self._norm("embeddings", np.sum(parts, axis=0))
        for layer in (f"encoder.layer.{number}" for number in range(self._layers)):
            attended = self._dense(f"{layer}.attention.output.dense", self._attend(layer, states))
            states = self._norm(f"{layer}.attention.output", states + attended)
            wide = _gelu(self._dense(f"{layer}.intermediate.dense", states))
            states = self._norm(f"{layer}.output", states + self._dense(f"{layer}.output.dense", wide))
        return float(self._dense("classifier", np.tanh(self._dense("pooler.dense", states[0])))[-1])

    def _attend(self, layer: str, states: Vectors) -> Vectors:
        query, key, value = (
            self._dense(f"{layer}.attention.self.{part}", states).reshape(len(states), self._heads, -1).swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        logits = query @ key.swapaxes(1, 2) * query.shape[-1] ** -0.5
        shares = np.exp(logits - logits.max(axis=-1, keepdims=True))
        mixed: Vectors = shares / shares.sum(axis=-1, keepdims=True) @ value
        return mixed.swapaxes(0, 1).reshape(states.shape)

    def _dense(self, name: str, states: Vectors) -> Vectors:
        return states @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]

    def _norm(self, name: str, states: Vectors) -> Vectors:
        centred = states - states.mean(axis=-1, keepdims=True)
        standard: Vectors = centred / np.sqrt(centred.var(axis=-1, keepdims=True) + 1e-12)
        return standard * self._weights[f"{name}.LayerNorm.weight"] + self._weights[f"{name}.LayerNorm.bias"]


def _tokenizer(path: Path) -> Callable[[list[tuple[str, str]]], list[Any]]:
    """A function that encodes a batch, cut to MAX_TOKENS and unpadded, with `tokenizers` before or after 1.0."""
    tokenizer: Any = tokenizers.Tokenizer.from_file(str(path))
    if hasattr(tokenizer, "compile"):
        return partial(tokenizer.compile().encode_batch, padding=None, truncation=tokenizers.Truncation(MAX_TOKENS))
    tokenizer.no_padding()
    tokenizer.enable_truncation(MAX_TOKENS)
    return partial(tokenizer.encode_batch)


def _gelu(x: Vectors) -> Vectors:
    activated: Vectors = 0.5 * x * (1 + np.tanh(0.7978846 * x * (1 + 0.044715 * x * x)))
    return activated


def _read_safetensors(path: Path) -> dict[str, Vectors]:
    """The file is the length of a JSON table, the table, and the tensors that it lists."""
    data = memoryview(path.read_bytes())
    body = 8 + int.from_bytes(data[:8], "little")
    weights = {}
    for name, entry in json.loads(bytes(data[8:body])).items():
        if kind := _TYPES.get(entry.get("dtype")):
            start, end = entry["data_offsets"]
            tensor = np.frombuffer(data[body + start : body + end], kind).reshape(entry["shape"])
            weights[name.removeprefix("bert.")] = tensor.astype(np.float32)
    return weights


def _fetch(model: str, name: str) -> Path:
    if (folder := Path(model).expanduser()).is_dir():
        return folder / name
    if isinstance(cached := try_to_load_from_cache(model, name), str):
        return Path(cached)
    # With no network this request fails at once, where a download would keep trying.
    megabytes = (get_hf_file_metadata(hf_hub_url(model, name), timeout=_CONNECT_SECONDS).size or 0) / 1e6
    if name == _WEIGHTS:
        print(f"Downloading the reranker {model} ({megabytes:.0f} MB, first use only)", file=sys.stderr)
    return Path(hf_hub_download(model, name))
