"""Discovery, and admission that is all or nothing."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType, ModuleType
from typing import Any

import pluggy
from importlib_metadata import EntryPoint, entry_points

from dormio.config import Settings
from dormio.errors import ConfigError, DormioError, PluginError, suggest
from dormio.hookspecs import PROTOCOLS, Hooks
from dormio.host import Host
from dormio.tools import Tool, as_tool

# Order matters: earlier middleware wraps later, and retrievers and extractors run in this order.
BUILT_IN = """
    chat commands
    sqlite postgres onnx embeddings otel audit traces budgets redaction hybrid spreading knowledge rerank synthesis
    rules history domains tools approval ask_user agents routing skills active_memory reminders
    stratified jit inline llm reasoning providers grounding reflection deep_sleep scheduler importers
    mcp_server server starter doctor
""".split()  # noqa: SIM905
OPT_IN = frozenset({"otel", "traces", "budgets", "rerank", "ask_user", "llm", "reflection"})

_NAME = re.compile(r"[A-Za-z0-9_.-]+")


@dataclass(frozen=True)
class Plugin:
    name: str
    host: Host[Any]
    provides: Mapping[str, tuple[Any, ...]]
    """Its objects by kind: a hook's name without `dormio_`."""

    @property
    def built_in(self) -> bool:
        return self.name in BUILT_IN


@dataclass(frozen=True)
class Registry:
    """The admitted plugins, and what they provide less what `disable` names."""

    plugins: Mapping[str, Plugin]
    tools: Mapping[str, Tool]
    _provided: Mapping[str, tuple[Any, ...]]

    def __getitem__(self, kind: str) -> tuple[Any, ...]:
        return self._provided[kind]


def installed() -> dict[str, list[EntryPoint]]:
    """Every plugin on offer, none of them imported. A name that two packages claim lists Dormio's own first."""
    found: dict[str, list[EntryPoint]] = {}
    for point in sorted(entry_points(group="dormio"), key=lambda p: getattr(p.dist, "name", "") != "dormio"):
        if all(point.value != other.value for other in found.setdefault(point.name, [])):
            found[point.name].append(point)
    return found


def build(
    settings: Settings, given: Sequence[object], tools: Sequence[object], host: Callable[[str, object], Host[Any]]
) -> Registry:
    available = installed()
    plugins: dict[str, Plugin] = {}
    owners: dict[tuple[str, str], str] = {}
    for name, candidate in _candidates(settings, available, given):
        try:
            if name in plugins:
                raise PluginError("another plugin has this name; rename it, or disable the other")
            plugin = _admit(name, candidate, host)
            _claim(owners, f'plugin "{name}"', _names(plugin, settings.disable))
        except Exception as error:
            cause = str(error) if isinstance(error, DormioError | ImportError) else f"{type(error).__name__}: {error}"
            raise PluginError(f'plugin "{name}": {cause}') from error
        plugins[name] = plugin

    parts = {item.name for plugin in plugins.values() for items in plugin.provides.values() for item in items}
    tables = [name for s in (settings, *map(settings.for_scope, settings.tenants)) for name in s.plugins]
    _require(tables, {*available, *plugins}, "settings are given for")
    _require(settings.disable, {*available, *plugins, *parts, *map(name_of, given)}, '"disable" names')

    provided = {
        kind: tuple(item for p in plugins.values() for item in p.provides[kind] if item.name not in settings.disable)
        for kind in PROTOCOLS
    }
    own = [as_tool(tool) for tool in tools]
    _claim(owners, "the tools argument", (("tool", tool.name) for tool in own))
    offered = {tool.name: tool for tool in (*own, *(t for domain in provided["domains"] for t in domain.tools))}
    return Registry(MappingProxyType(plugins), MappingProxyType(offered), MappingProxyType(provided))


def _candidates(
    settings: Settings, available: Mapping[str, list[EntryPoint]], given: Sequence[object]
) -> Iterator[tuple[str, object]]:
    if missing := [name for name in BUILT_IN if name not in available]:
        raise PluginError(f'the built-in plugin "{missing[0]}" has no entry point; install Dormio again with pip')
    _require(settings.enable, {*available, *map(name_of, given)}, '"enable" names')
    passed = {plugin.__name__ for plugin in given if isinstance(plugin, ModuleType)}
    wanted = {*settings.enable, *(name for name, points in available.items() if points[0].value in passed)}
    defaults = (name for name in BUILT_IN if name not in OPT_IN or name in wanted)
    loaded = set()
    for name in dict.fromkeys((*defaults, *settings.enable)):
        if name in available and name not in settings.disable:
            for point in available[name] if name in settings.enable else available[name][:1]:
                loaded.add(point.value)
                yield name, point
    classes: list[str] = []
    for plugin in given:
        if isinstance(plugin, str):
            raise PluginError('plugins= takes modules or objects; name a plugin in config={"enable": [...]}')
        # Disabling an installed plugin makes room for a given one of the same name.
        disabled = name_of(plugin) in settings.disable and name_of(plugin) not in available
        if not disabled and (not isinstance(plugin, ModuleType) or plugin.__name__ not in loaded):
            name = name_of(plugin)
            if name == type(plugin).__name__:
                classes.append(name)
            yield (f"{name}-{classes.count(name)}" if classes.count(name) > 1 else name), plugin


def name_of(plugin: object) -> str:
    if isinstance(plugin, ModuleType):
        return plugin.__name__.removeprefix("dormio_")
    return str(getattr(plugin, "name", None) or getattr(plugin, "__name__", type(plugin).__name__))


def _admit(name: str, candidate: object, make_host: Callable[[str, object], Host[Any]]) -> Plugin:
    _check_name(name)
    plugin = candidate.load() if isinstance(candidate, EntryPoint) else candidate
    manager = pluggy.PluginManager("dormio")
    manager.add_hookspecs(Hooks)
    known = [f"dormio_{kind}" for kind in PROTOCOLS]
    hooks = [attribute for attribute in dir(plugin) if attribute.startswith("dormio_")]
    for hook in hooks:
        function = getattr(plugin, hook)
        if isinstance(function, ModuleType):
            continue
        if hook not in known:
            raise PluginError(f'unknown hook "{hook}"{suggest(hook, known)}')
        if manager.parse_hookimpl_opts(plugin, hook) is None:
            raise PluginError(f"{hook} needs the @hookimpl decorator")
        if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
            raise PluginError(f"{hook} is async; hooks are plain functions, and their objects' methods are async")
        if set(inspect.signature(function).parameters) - {"host"}:
            raise PluginError(f'{hook} may take one argument, "host", and no other')
    manager.register(plugin, name)
    manager.check_pending()
    if not manager.get_hookcallers(plugin):
        raise PluginError("it has no hook; decorate a dormio_* function with @hookimpl")

    host = make_host(name, plugin)
    provides = {}
    for kind, protocol in PROTOCOLS.items():
        results = getattr(manager.hook, f"dormio_{kind}")(host=host)
        if not all(isinstance(result, list | tuple) for result in results):
            raise PluginError(f"dormio_{kind} must return a list")
        provides[kind] = tuple(item for result in results for item in result)
        for item in provides[kind]:
            _check_protocol(item, protocol, f"dormio_{kind} returned a {type(item).__name__}")
    return Plugin(name, host, MappingProxyType(provides))


def _check_protocol(item: object, protocol: type, what: str) -> None:
    if isinstance(item, type):
        raise PluginError(f"{what}, {item.__name__}, where an instance is needed")
    if not getattr(protocol, "_is_protocol", False) and not isinstance(item, protocol):
        raise PluginError(f"{what}, not a {protocol.__name__}")
    if not isinstance(name := getattr(item, "name", None), str):
        raise PluginError(f'{what} that has no "name"')
    _check_name(name)
    for member, wanted in inspect.getmembers(protocol, inspect.isfunction):
        if member.startswith("_"):
            continue
        arguments = list(inspect.signature(wanted).parameters)[1:]
        is_async = inspect.iscoroutinefunction(wanted)
        needed = f"{what} that needs `{'async ' * is_async}def {member}({', '.join(arguments)})`"
        method = getattr(item, member, None)
        if not callable(method) or inspect.iscoroutinefunction(method) != is_async:
            raise PluginError(needed)
        try:
            inspect.signature(method).bind(*arguments)
        except TypeError:
            raise PluginError(needed) from None


def _check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise PluginError(f"the name {name!r} may hold only letters, digits, '_', '.' and '-'")


def _names(plugin: Plugin, disabled: Sequence[str]) -> Iterator[tuple[str, str]]:
    for kind, items in plugin.provides.items():
        for item in items:
            if item.name not in disabled:
                yield kind, item.name
                if kind in ("domains", "context_strategies"):
                    yield from (("tool", as_tool(tool).name) for tool in getattr(item, "tools", ()))


def _claim(owners: dict[tuple[str, str], str], owner: str, names: Iterator[tuple[str, str]]) -> None:
    for kind, name in names:
        if (kind, name) in owners:
            raise PluginError(f'the name "{name}" ({kind.replace("_", " ")}) is taken by {owners[kind, name]}')
        owners[kind, name] = owner


def _require(names: Sequence[str], known: set[str], where: str) -> None:
    for name in names:
        if name not in known:
            raise ConfigError(f'{where} "{name}", which is not installed{suggest(name, sorted(known))}')
