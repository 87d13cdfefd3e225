"""Settings. Python arguments win over the environment, that over `.env`, and that over `dormio.toml`.

pydantic-settings would not do: unknown names, `{ env = "NAME" }` and tenants' tables need the merged values before
they are validated.
"""

from __future__ import annotations

import io
import json
import os
import re
import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin

from dotenv import dotenv_values
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, PrivateAttr, SecretStr, ValidationError

from dormio.contracts.records import LAYERS, Layer
from dormio.contracts.scope import Scope
from dormio.errors import ConfigError, explain, invisible, suggest

M = TypeVar("M", bound=BaseModel)

_LISTS = ("enable", "disable", "layers", "interrupt_before_tools")
_SHARED = ("store", "embedder", "enable", "disable", "secret", "tenants", "tracebacks")


class Settings(BaseModel):
    """The shape of `dormio.toml`."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    model: Any = Field(default=None, repr=False)
    """The chat model: `provider:name`, or a LangChain chat model."""
    model_options: dict[str, Any] = Field(default={}, repr=False)
    """Arguments for the provider's LangChain client, such as `base_url`."""
    store: Any = Field(default=None, repr=False)
    """A SQLite path or a `postgresql://` URL. Unset, it is `memory.db` in your data folder."""
    embedder: Any = Field(default="onnx:Xenova/all-MiniLM-L6-v2", repr=False)
    """What turns text into vectors, or `off` for keywords only."""
    enable: tuple[str, ...] = ()
    """Plugins to turn on."""
    disable: tuple[str, ...] = ()
    """Plugins to turn off, or single parts such as one phase."""
    layers: tuple[Layer, ...] = LAYERS
    """The layers that are written and read."""
    context: str = "stratified"
    """The context strategy that lays out the prompt."""
    instructions: str = ""
    """Your own system prompt."""
    auto_recall: bool = True
    """Put a briefing in every prompt."""
    auto_remember: bool = True
    """Learn from every turn. If false, messages are kept for 24 hours and never recalled."""
    min_importance: float = Field(default=0, ge=0, le=1)
    """Records below it are not recalled."""
    max_steps: PositiveInt = 25
    """The most model calls in one turn."""
    max_prompt_tokens: PositiveInt = 16_000
    """Older turns are dropped to fit it. The last two always stay, and tool definitions are not counted."""
    max_memory_tokens: PositiveInt = 1000
    """The size of the briefing in a prompt."""
    max_result_tokens: PositiveInt = 4000
    """A longer tool result is cut."""
    model_timeout: PositiveFloat = 600
    """Seconds for one model call."""
    tool_timeout: PositiveFloat = 60
    """Seconds for one tool call."""
    guard_timeout: PositiveFloat = 5
    """Seconds for one guard."""
    interrupt_before_tools: tuple[str, ...] = ()
    """Tools that wait for approval."""
    trust_edits: bool = False
    """Whoever answers a pause may change any tool's arguments or supply its result."""
    pause_timeout: PositiveFloat = 24 * 3600
    """Seconds for which a pause can be answered."""
    phase_timeout: PositiveFloat = 600
    """Seconds for one sleep phase."""
    tracebacks: bool = False
    """Log the traceback when a plugin fails. It may quote memory."""
    secret: SecretStr | None = None
    """Signs pause and access tokens. Unset, one is made and kept in the store."""
    plugins: dict[str, dict[str, Any]] = Field(default={}, repr=False)
    """A table of settings for each plugin."""
    tenants: dict[Scope, dict[str, Any]] = Field(default={}, repr=False)
    """A table of overrides for each scope that differs."""
    _merged: dict[str, Settings] = PrivateAttr(default_factory=dict)

    def for_scope(self, scope: Scope | str) -> Settings:
        """These settings under the `tenants` tables of this scope and its ancestors, the nearest on top."""
        tenants = [s for s in Scope(scope).lineage if s in self.tenants] if self.tenants else []
        if not tenants:
            return self
        if tenants[-1] not in self._merged:
            values: dict[str, Any] = self.__dict__ | {"tenants": {}}
            for tenant in tenants:
                values = _merge(values, self.tenants[tenant])
            self._merged[tenants[-1]] = validate(Settings, values, f'tenant "{tenants[-1]}": ')
        return self._merged[tenants[-1]]


def load(config: Settings | Mapping[str, Any] | None = None, **arguments: Any) -> Settings:
    """Read every source. An argument that is None is not given."""
    if isinstance(config, Settings):
        config = {name: getattr(config, name) for name in config.model_fields_set}
    if not isinstance(config, Mapping | None):
        raise ConfigError(f"config is a dict shaped like dormio.toml, or Settings; not {type(config).__name__}")
    variables = environment()
    values = _from_file(Path("dormio.toml"))
    for source in (_from_variables(variables), config or {}, {k: v for k, v in arguments.items() if v is not None}):
        values = _merge(values, source)
    settings = validate(Settings, _resolve(values, variables))
    for tenant, table in settings.tenants.items():
        if shared := [name for name in _SHARED if name in table]:
            raise ConfigError(f'tenant "{tenant}": "{shared[0]}" cannot differ between tenants')
        settings.for_scope(tenant)
    return settings


def environment() -> dict[str, str]:
    """The process's variables over those of `.env` in the current folder."""
    saved = dotenv_values(stream=io.StringIO(_read(Path(".env"))))
    for name in saved:
        if "DORMIO_" in name and invisible(name):
            raise ConfigError(f".env: the name {name!a} is not a setting's{invisible(name)}")
    return {name: value for name, value in saved.items() if value is not None} | dict(os.environ)


def validate(model: type[M], values: Mapping[str, Any], where: str = "") -> M:
    """Build a settings model, refusing unknown names whatever the model's own policy."""
    _refuse_unknown(model, values, where)
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise ConfigError(f"{where}invalid setting {explain(error)}") from None


def _refuse_unknown(model: type[BaseModel], values: Mapping[str, Any], where: str) -> None:
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    for name, value in values.items():
        if name not in fields:
            raise ConfigError(f'{where}unknown setting "{name}"{suggest(str(name), fields)}')
        annotation = fields[name].annotation
        named = get_origin(annotation) is dict and isinstance(value, Mapping)
        tables = list(value.values()) if named else value if isinstance(value, list | tuple) else [value]
        inner = [t for t in (annotation, *get_args(annotation)) if isinstance(t, type) and issubclass(t, BaseModel)]
        for table in tables:
            if len(inner) == 1 and isinstance(table, Mapping):
                _refuse_unknown(inner[0], table, f'{where}in "{name}": ')


def _read(path: Path) -> str:
    try:
        data = path.read_bytes() if path.is_file() else b""
        return data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise ConfigError(f"{path} cannot be read as UTF-8 text: {type(error).__name__}") from None


def _from_file(path: Path) -> dict[str, Any]:
    text = _read(path)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"at line (\d+), column (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1] if place else ""
        hint = invisible(line[int(place[2]) - 1 :] if place else "") or invisible(line)
        raise ConfigError(f"{path} is not valid TOML: {error}{hint}") from None


def _from_variables(variables: Mapping[str, str]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for variable, text in variables.items():
        if not variable.startswith("DORMIO_") or not text:
            continue
        name, *path = variable.removeprefix("DORMIO_").lower().split("__")
        if name not in Settings.model_fields:
            # Only a near miss is refused: Kubernetes, for one, sets DORMIO_PORT for a service of that name.
            for near in get_close_matches(name, list(Settings.model_fields), 1, 0.75):
                raise ConfigError(f'unknown setting {variable}; did you mean "DORMIO_{near.upper()}"?')
            continue
        value: Any = [part.strip() for part in text.split(",")] if name in _LISTS else text
        if text[0] in "[{" and name not in ("secret", "instructions"):
            try:
                value = json.loads(text)
            except ValueError:
                raise ConfigError(f"{variable} starts like JSON but is not valid JSON") from None
        for step in reversed((name, *path)):
            value = {step: value}
        values = _merge(values, value)
    return values


def _merge(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(under)
    for name, value in over.items():
        both = all(isinstance(v, Mapping) and not _is_reference(v) for v in (value, merged.get(name)))
        merged[name] = _merge(merged[name], value) if both else value
    return merged


def _is_reference(value: Any) -> bool:
    return isinstance(value, Mapping) and set(value) == {"env"} and isinstance(value["env"], str)


def _resolve(value: Any, variables: Mapping[str, str]) -> Any:
    """Replace each `{ env = "NAME" }` by that variable."""
    if _is_reference(value):
        if value["env"] not in variables:
            raise ConfigError(f"the settings name the environment variable {value['env']}, which is not set")
        return variables[value["env"]]
    if isinstance(value, Mapping):
        return {name: _resolve(inner, variables) for name, inner in value.items()}
    return [_resolve(inner, variables) for inner in value] if isinstance(value, list) else value
