"""Any LangChain `Embeddings` as the embedder: an object, or a string such as `ollama:nomic-embed-text`."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

from pydantic import BaseModel, Field

from dormio import ConfigError, Host, environment, hookimpl

if TYPE_CHECKING:
    from langchain_core.embeddings import Embeddings

    from dormio import Vectors

__all__: list[str] = []


class Settings(BaseModel):
    options: dict[str, Any] = Field(default={}, repr=False)
    name: str | None = None


class _Provider(NamedTuple):
    module: str
    factory: str
    key_variables: tuple[str, ...] = ()
    url_variable: str = ""


_PROVIDERS = {
    "ollama": _Provider("langchain_ollama", "OllamaEmbeddings", (), "OLLAMA_HOST"),
    "openai": _Provider("langchain_openai", "OpenAIEmbeddings", ("OPENAI_API_KEY",), "OPENAI_BASE_URL"),
    "gemini": _Provider("langchain_google_genai", "GoogleGenerativeAIEmbeddings", ("GOOGLE_API_KEY", "GEMINI_API_KEY")),
}
# The attributes by which LangChain's classes tell which vectors they make.
_IDENTITY = ("model", "model_name", "model_id", "dimensions", "output_dimensionality", "size")


class LangChainEmbedder:
    def __init__(self, embeddings: Embeddings, name: str | None) -> None:
        self._embeddings = embeddings
        known = (getattr(embeddings, attribute, None) for attribute in _IDENTITY)
        parts = [type(embeddings).__name__, *(str(value) for value in known if isinstance(value, str | int))]
        self.name = name or ":".join(parts)

    async def embed(self, texts: Sequence[str], *, query: bool = False) -> Vectors:
        return await asyncio.to_thread(self._embed, list(texts), query)

    def _embed(self, texts: list[str], query: bool) -> Vectors:
        # The plain methods, since an async client is tied to the event loop that first used it.
        import numpy as np

        embeddings = self._embeddings
        rows = [embeddings.embed_query(text) for text in texts] if query else embeddings.embed_documents(texts)
        return np.asarray(rows, np.float32)


class LangChainOpener:
    name = "embeddings"

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def accepts(self, setting: object) -> bool:
        if isinstance(setting, str):
            return setting.partition(":")[0] in _PROVIDERS
        return hasattr(setting, "embed_documents") and hasattr(setting, "embed_query")

    def open(self, setting: str | Embeddings) -> LangChainEmbedder:
        embeddings = _build(setting, self._settings.options) if isinstance(setting, str) else setting
        return LangChainEmbedder(embeddings, self._settings.name)


def _build(setting: str, given: dict[str, Any]) -> Embeddings:
    name, _, model = setting.partition(":")
    provider, variables = _PROVIDERS[name], environment()
    if not model:
        raise ConfigError(f'the embedder "{name}" needs a model, written "{name}:MODEL"')
    try:
        factory = getattr(import_module(provider.module), provider.factory)
    except ImportError:
        raise ConfigError(f'the embedder "{setting}" needs a package: pip install "dormio[{name}]"') from None

    found = {"api_key": next(filter(None, map(variables.get, provider.key_variables)), None)}
    found["base_url"] = variables.get(provider.url_variable)
    options: dict[str, Any] = {option: value for option, value in found.items() if value} | given
    if name == "openai":
        # Otherwise the client downloads a vocabulary and sends token ids, which compatible servers do not read.
        options.setdefault("check_embedding_ctx_length", False)
        if "base_url" in options:
            options.setdefault("api_key", "unused")
    if provider.key_variables and "api_key" not in options:
        raise ConfigError(f'the embedder "{setting}" needs a key: set {provider.key_variables[0]}')
    try:
        embeddings: Embeddings = factory(model=model, **options)
    except (TypeError, ValueError) as error:  # its message may quote the key
        raise ConfigError(
            f'the embedder "{setting}" refused its options {sorted(given)}: {type(error).__name__}'
        ) from None
    return embeddings


@hookimpl
def dormio_embedders(host: Host[Settings]) -> list[LangChainOpener]:
    return [LangChainOpener(host.settings)]
