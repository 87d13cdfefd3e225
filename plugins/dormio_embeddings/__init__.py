"""Any LangChain `Embeddings` as the embedder: an object, or a string such as `ollama:nomic-embed-text`."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

from pydantic import BaseModel, Field

from dormio import ConfigError, Host, environment, hookimpl
from dormio.text import count_tokens, cut

if TYPE_CHECKING:
    from langchain_core.embeddings import Embeddings

    from dormio import Vectors

__all__: list[str] = []

# OpenAI takes 300,000 tokens a request, and Gemini 2,048 a text. Our count is an estimate, so these leave room.
MAX_REQUEST_TOKENS = 100_000
MAX_QUERY_TOKENS = 1500


class Settings(BaseModel):
    options: dict[str, Any] = Field(default={}, repr=False)
    """Arguments for the provider's LangChain class, such as `base_url`."""
    name: str | None = None
    """Stored with each vector. Set it if your class does not name its model."""
    query_prefix: str = ""
    """Put before each query."""
    text_prefix: str = ""
    """Put before each stored text. Changing it embeds everything again."""


class _Provider(NamedTuple):
    module: str
    factory: str
    key_variables: tuple[str, ...] = ()
    url_variables: tuple[str, ...] = ()


_PROVIDERS = {
    "ollama": _Provider("langchain_ollama", "OllamaEmbeddings", (), ("OLLAMA_HOST",)),
    "openai": _Provider(
        "langchain_openai", "OpenAIEmbeddings", ("OPENAI_API_KEY",), ("OPENAI_BASE_URL", "OPENAI_API_BASE")
    ),
    "gemini": _Provider(
        "langchain_google_genai",
        "GoogleGenerativeAIEmbeddings",
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        ("GOOGLE_GEMINI_BASE_URL",),
    ),
}
# The attributes by which LangChain's classes tell which vectors they make.
_IDENTITY = ("model", "model_name", "model_id", "dimensions", "output_dimensionality", "size")


class LangChainEmbedder:
    def __init__(self, embeddings: Embeddings, settings: Settings) -> None:
        self._embeddings, self._settings = embeddings, settings
        known = (getattr(embeddings, attribute, None) for attribute in _IDENTITY)
        parts = [type(embeddings).__name__, *(str(value) for value in known if isinstance(value, str | int))]
        self.name = settings.name or ":".join(parts)
        if settings.text_prefix:
            self.name += f"#{settings.text_prefix}"

    async def embed(self, texts: Sequence[str], *, query: bool = False) -> Vectors:
        return await asyncio.to_thread(self._embed, list(texts), query)

    def _embed(self, texts: list[str], query: bool) -> Vectors:
        # The plain methods, since an async client is tied to the event loop that first used it.
        import numpy as np

        embeddings, settings = self._embeddings, self._settings
        if query:
            rows = [embeddings.embed_query(settings.query_prefix + cut(text, MAX_QUERY_TOKENS)) for text in texts]
        else:
            batches = _batches([settings.text_prefix + text for text in texts])
            rows = [row for batch in batches for row in embeddings.embed_documents(batch)]
        return np.asarray(rows, np.float32)


def _batches(texts: list[str]) -> Iterator[list[str]]:
    """The clients limit how many texts a request has, but not how long they are."""
    batch, tokens = list[str](), 0
    for text in texts:
        size = count_tokens(text)
        if batch and tokens + size > MAX_REQUEST_TOKENS:
            yield batch
            batch, tokens = [], 0
        batch.append(text)
        tokens += size
    yield batch


class LangChainOpener:
    name = "embeddings"

    def __init__(self, host: Host[Settings]) -> None:
        self._host = host

    def accepts(self, setting: object) -> bool:
        if isinstance(setting, str):
            return setting.partition(":")[0] in _PROVIDERS
        return hasattr(setting, "embed_documents") and hasattr(setting, "embed_query")

    def open(self, setting: str | Embeddings) -> LangChainEmbedder:
        embeddings = _build(setting, self._host) if isinstance(setting, str) else setting
        return LangChainEmbedder(embeddings, self._host.settings)


def _build(setting: str, host: Host[Settings]) -> Embeddings:
    name, _, model = setting.partition(":")
    provider, given = _PROVIDERS[name], host.settings.options
    if not model:
        raise ConfigError(f'the embedder "{name}" needs a model, written "{name}:MODEL"')
    try:
        factory = getattr(import_module(provider.module), provider.factory)
    except ImportError:
        raise ConfigError(f'the embedder "{setting}" needs a package: pip install "dormio[{name}]"') from None

    options = _connection(name, host) | given
    if name == "openai":
        # Otherwise the client downloads a vocabulary and sends token ids, which compatible servers do not read.
        options.setdefault("check_embedding_ctx_length", False)
    if provider.key_variables and "base_url" in options:
        options.setdefault("api_key", "none")
    if provider.key_variables and "api_key" not in options:
        raise ConfigError(f'the embedder "{setting}" needs a key: set {provider.key_variables[0]}')
    try:
        embeddings: Embeddings = factory(model=model, **options)
    except (TypeError, ValueError) as error:  # its message may quote the key
        raise ConfigError(
            f'the embedder "{setting}" refused its options {sorted(given)}: {type(error).__name__}'
        ) from None
    return embeddings


def _connection(name: str, host: Host[Settings]) -> dict[str, Any]:
    """The key and the address, from the variables that the chat model reads; failing that, from its options."""
    provider, variables, chat = _PROVIDERS[name], environment(), host.config
    places = {"api_key": provider.key_variables, "base_url": provider.url_variables}
    found = {
        option: value
        for option, names in places.items()
        if (value := next(filter(None, (variables.get(each, "").strip() for each in names)), None))
    }
    if (
        found
        or places.keys() & host.settings.options
        or not (isinstance(chat.model, str) and chat.model.startswith(f"{name}:"))
    ):
        return found
    return {option: chat.model_options[option] for option in places if option in chat.model_options}


@hookimpl
def dormio_embedders(host: Host[Settings]) -> list[LangChainOpener]:
    return [LangChainOpener(host)]
