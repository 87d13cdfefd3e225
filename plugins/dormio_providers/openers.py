"""Build each provider's own LangChain client from the `model` and `model_options` settings."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from dormio import ConfigError, environment
from dormio.errors import suggest

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

# The clients insist on a key even when the server wants none.
NO_KEY = "none"


@dataclass(frozen=True)
class Provider:
    name: str
    module: str
    client: str
    key_variables: tuple[str, ...]
    url_variables: tuple[str, ...]
    defaults: Mapping[str, Any] = field(default_factory=dict)

    def accepts(self, setting: object) -> bool:
        return isinstance(setting, str) and setting.partition(":")[0].strip().lower() == self.name

    def open(self, setting: str) -> BaseChatModel:
        if not (model := setting.partition(":")[2].strip()):
            raise ConfigError(f'the model needs a name after its provider, as in "{self.name}:NAME"')
        try:
            client: type[BaseChatModel] = getattr(import_module(self.module), self.client)
        except ImportError:
            raise ConfigError(f"{self.name} models need a package: pip install 'dormio[{self.name}]'") from None
        given: Mapping[str, Any] = getattr(setting, "options", {})
        self._refuse_unknown(client, given)
        options = {**self.defaults, **self._connection(given), **given, "model": model}
        try:
            return client(**options)
        except ValidationError as error:
            # Only the places are named: the client's own message may quote the key.
            places = ", ".join(sorted({str(fault["loc"][0]) for fault in error.errors() if fault["loc"]}))
            raise ConfigError(f"model_options: {self.name} refuses {places or 'these options'}") from None
        except (TypeError, ValueError) as error:
            raise ConfigError(f"model_options: {self.name} refuses these options ({type(error).__name__})") from None

    def _connection(self, given: Mapping[str, Any]) -> dict[str, str]:
        variables = environment()

        def first(names: tuple[str, ...]) -> str:
            return next(filter(None, (variables.get(name, "").strip() for name in names)), "")

        url, key = given.get("base_url") or first(self.url_variables), first(self.key_variables)
        connection = {"base_url": url} if url else {}
        if not self.key_variables or given.get("api_key") or given.get("vertexai"):
            return connection
        if not (key or url):
            raise ConfigError(f"{self.name} models need a key: set {self.key_variables[0]} in the environment or .env")
        return connection | {"api_key": key or NO_KEY}

    def _refuse_unknown(self, client: type[BaseChatModel], given: Mapping[str, Any]) -> None:
        """A client would ignore a misspelt option, or send it along: `base_ur` would send the prompt elsewhere."""
        known = {*client.model_fields, *(info.alias for info in client.model_fields.values() if info.alias)}
        for name in given.keys() - known:
            raise ConfigError(f'model_options: {self.name} has no option "{name}"{suggest(name, known)}')


PROVIDERS = (
    Provider(
        "anthropic",
        "langchain_anthropic",
        "ChatAnthropic",
        ("ANTHROPIC_API_KEY",),
        ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL"),
    ),
    Provider(
        "openai",
        "langchain_openai",
        "ChatOpenAI",
        ("OPENAI_API_KEY",),
        ("OPENAI_BASE_URL", "OPENAI_API_BASE"),
        {"stream_usage": True},  # off by default for other servers, whose turns would then seem to cost nothing
    ),
    Provider(
        "deepseek",
        "dormio_providers.deepseek_client",
        "ChatDeepSeekWithReasoning",
        ("DEEPSEEK_API_KEY",),
        ("DEEPSEEK_API_BASE",),
        {"stream_usage": True},
    ),
    Provider(
        "gemini",
        "langchain_google_genai",
        "ChatGoogleGenerativeAI",
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        ("GOOGLE_GEMINI_BASE_URL",),
    ),
    Provider("ollama", "langchain_ollama", "ChatOllama", (), ("OLLAMA_HOST",)),
)
