"""A sentence encoder that runs on the CPU."""

import ctypes
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Literal
from weakref import WeakSet

import numpy as np
import tokenizers
from numpy.typing import NDArray

from . import TOKENIZER
from .download import fetch

# Its uploader reports to a third party, from a thread that hangs a forked process at its exit.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

Pooling = Literal["mean", "cls"]

MAX_TOKENS = 256
# Small batches of texts of like length waste the least on padding, and stay in the processor's cache.
_BATCH_TOKENS = 1024
_GRAPH_BYTES = 1 << 20  # an ONNX file lists its operators before its weights
_loading = threading.Lock()
_sessions: WeakSet[onnxruntime.InferenceSession] = WeakSet()


def _after_fork() -> None:
    """A session's threads stay with the parent, and freeing it would wait for them for ever."""
    for session in _sessions:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(session))
    _shared.cache_clear()
    _loading.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_loading.acquire, after_in_parent=_loading.release, after_in_child=_after_fork)


class Encoder:
    def __init__(self, weights: Path, tokenizer: Path, threads: int) -> None:
        # Dynamic quantisation scales a whole batch by its extremes, so one text would change another's vector.
        # Such a model reads each text alone, and its threads take a text each.
        with weights.open("rb") as file:
            self._reads_alone = b"DynamicQuantize" in file.read(_GRAPH_BYTES)
        self._threads = threads or os.cpu_count() or 1
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1 if self._reads_alone else threads
        options.log_severity_level = 3
        # Spinning workers would take a core from the search that follows each query.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        with ThreadPoolExecutor(1, "dormio-onnx") as pool:  # each takes about as long to load as the other
            tokenize = pool.submit(_tokenizer, tokenizer)
            self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
        _sessions.add(self._session)
        self._inputs = [given.name for given in self._session.get_inputs()]
        self._tokenize = tokenize.result()

    def encode(self, texts: list[str], pooling: Pooling) -> NDArray[np.float32]:
        if not texts:
            return np.zeros((0, 0), np.float32)
        readable = [text[: MAX_TOKENS * 16].encode(errors="replace").decode() for text in texts]
        tokens = [encoding.ids for encoding in self._tokenize(readable)]
        return self._each_alone(tokens, pooling) if self._reads_alone else self._in_batches(tokens, pooling)

    def _each_alone(self, tokens: list[list[int]], pooling: Pooling) -> NDArray[np.float32]:
        if len(tokens) == 1:
            return self._run(tokens, pooling)
        with ThreadPoolExecutor(self._threads, "dormio-onnx") as pool:
            return np.concatenate(list(pool.map(lambda text: self._run([text], pooling), tokens)))

    def _in_batches(self, tokens: list[list[int]], pooling: Pooling) -> NDArray[np.float32]:
        longest_first = sorted(range(len(tokens)), key=lambda index: -len(tokens[index]))
        parts, done = [], 0
        while done < len(tokens):
            batch = longest_first[done : done + _BATCH_TOKENS // max(len(tokens[longest_first[done]]), 1)]
            parts.append(self._run([tokens[index] for index in batch], pooling))
            done += len(batch)
        vectors: NDArray[np.float32] = np.concatenate(parts)[np.argsort(longest_first)]
        return vectors

    def _run(self, batch: list[list[int]], pooling: Pooling) -> NDArray[np.float32]:
        ids = np.zeros((len(batch), len(batch[0])), np.int64)
        mask = np.zeros_like(ids)
        for row, tokens in enumerate(batch):
            ids[row, : len(tokens)] = tokens
            mask[row, : len(tokens)] = 1
        offered = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        states = self._session.run(None, {name: offered[name] for name in self._inputs})[0]
        if states.ndim == 3:
            shares = (mask / mask.sum(axis=1, keepdims=True)).astype(np.float32)
            states = states[:, 0] if pooling == "cls" else np.einsum("bt,btd->bd", shares, states)
        return np.asarray(states, np.float32)


def _tokenizer(path: Path) -> Callable[[list[str]], list[Any]]:
    """A function that encodes a batch, cut to MAX_TOKENS and unpadded, with `tokenizers` before or after 1.0."""
    tokenizer: Any = tokenizers.Tokenizer.from_file(str(path))
    if hasattr(tokenizer, "compile"):
        return partial(tokenizer.compile().encode_batch, padding=None, truncation=tokenizers.Truncation(MAX_TOKENS))
    tokenizer.no_padding()
    tokenizer.enable_truncation(MAX_TOKENS)
    return partial(tokenizer.encode_batch)


_shared = lru_cache(maxsize=4)(Encoder)


def load(model: str, file: str, threads: int, substitutes: Sequence[str] = ()) -> Encoder:
    """The process's one copy of this model."""
    with _loading:
        return _shared(fetch(model, file, substitutes), fetch(model, TOKENIZER), threads)
