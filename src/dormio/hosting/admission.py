"""Checks one plugin: its hook functions, and each object that they return."""

from __future__ import annotations

import inspect
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from types import MappingProxyType, ModuleType
from typing import TYPE_CHECKING, Any

import pluggy

from dormio.contracts import protocols
from dormio.contracts.hooks import PROTOCOLS
from dormio.errors import DormioError, PluginError, suggest

if TYPE_CHECKING:
    from dormio.hosting.host import Host

PREFIX = "dormio_"
_NAME = re.compile(r"[A-Za-z0-9_.-]+")

# The members that an object may have beside those of its protocol.
_OPTIONAL_METHODS: dict[type, list[tuple[str, bool, list[str]]]] = {
    protocols.Detector: [("policy", False, ["turn"])],
    protocols.Preparer: [("finish", True, ["turn"])],
}
_OPTIONAL_FLAGS: dict[type, tuple[str, ...]] = {
    protocols.Extractor: ("slow", "early"),
    protocols.Phase: ("nap",),
    protocols.Filter: ("final",),
    protocols.Middleware: ("innermost",),
}


@dataclass(frozen=True)
class Plugin:
    name: str
    host: Host[Any]
    provides: Mapping[str, tuple[Any, ...]]
    """Its objects by kind: the name of one of the kernel's hooks without `dormio_`."""
    built_in: bool
    _manager: pluggy.PluginManager = field(repr=False)

    def check_hooks(self, known: Collection[str]) -> None:
        """Refuse a hook that nobody declares, unless it is marked `optionalhook`."""
        for hook, caller in vars(self._manager.hook).items():
            if hook.removeprefix(PREFIX) not in known and not all(i.optionalhook for i in caller.get_hookimpls()):
                raise PluginError(f'unknown hook "{hook}"{suggest(hook, [PREFIX + kind for kind in known])}')

    def call(self, kind: str, protocol: type | None) -> tuple[Any, ...]:
        return _call(self._manager, self.host, kind, protocol)


@contextmanager
def blaming(plugin: str) -> Iterator[None]:
    """Turn any failure into a refusal that names the plugin."""
    try:
        yield
    except Exception as error:
        cause = str(error) if isinstance(error, DormioError | ImportError) else f"{type(error).__name__}: {error}"
        raise PluginError(f'plugin "{plugin}": {cause}') from error


def admit(name: str, plugin: object, host: Host[Any], *, built_in: bool) -> Plugin:
    """Call the kernel's hooks. Declared ones wait until their declarer asks."""
    _check_name(name)
    manager = pluggy.PluginManager("dormio")
    for hook in (attribute for attribute in dir(plugin) if attribute.startswith(PREFIX)):
        function = getattr(plugin, hook)
        if isinstance(function, ModuleType):
            continue
        if manager.parse_hookimpl_opts(plugin, hook) is None:
            raise PluginError(f"{hook} needs the @hookimpl decorator")
        if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
            raise PluginError(f"{hook} is async; hooks are plain functions, and their objects' methods are async")
        if set(inspect.signature(function).parameters) - {"host"}:
            raise PluginError(f'{hook} may take one argument, "host", and no other')
    manager.register(plugin, name)
    if not manager.get_hookcallers(plugin):
        raise PluginError("it has no hook; decorate a dormio_* function with @hookimpl")
    provides = {kind: _call(manager, host, kind, protocol) for kind, protocol in PROTOCOLS.items()}
    return Plugin(name, host, MappingProxyType(provides), built_in, manager)


def _call(manager: pluggy.PluginManager, host: Host[Any], kind: str, protocol: type | None) -> tuple[Any, ...]:
    caller = getattr(manager.hook, PREFIX + kind, None)
    results = caller(host=host) if caller and caller.get_hookimpls() else []
    if not all(isinstance(result, list | tuple) for result in results):
        raise PluginError(f"{PREFIX}{kind} must return a list")
    items = tuple(item for result in results for item in result)
    for item in items:
        what = f"{PREFIX}{kind} returned a {type(item).__name__}"
        if protocol:
            _check_protocol(item, protocol, what)
        _check_optional(item, protocol or object, what)
    return items


def _check_protocol(item: object, protocol: type, what: str) -> None:
    if isinstance(item, type):
        raise PluginError(f"{what}, {item.__name__}, where an instance is needed")
    if not getattr(protocol, "_is_protocol", False) and not isinstance(item, protocol):
        raise PluginError(f"{what}, not a {protocol.__name__}")
    if not isinstance(name := getattr(item, "name", None), str):
        raise PluginError(f'{what} that has no "name"')
    _check_name(name)
    for method in _methods(protocol):
        _check_method(item, *method, what)


@cache
def _methods(protocol: type) -> list[tuple[str, bool, list[str]]]:
    """Each method's name, whether it is async, and the arguments that can be passed by position."""
    found = []
    for member, function in inspect.getmembers(protocol, inspect.isfunction):
        if not member.startswith("_") or member in ("__aenter__", "__aexit__"):
            parameters = list(inspect.signature(function).parameters.values())[1:]
            arguments = [each.name for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD]
            arguments = ["type", "error", "traceback"] if member == "__aexit__" else arguments
            found.append((member, inspect.iscoroutinefunction(function), arguments))
    return found


def _check_optional(item: object, protocol: type, what: str) -> None:
    for method in _OPTIONAL_METHODS.get(protocol, ()):
        if hasattr(item, method[0]):
            _check_method(item, *method, what)
    for flag in _OPTIONAL_FLAGS.get(protocol, ()):
        if callable(getattr(item, flag, None)):
            raise PluginError(f"{what} whose `{flag}` is a method; it is True or False")
    for member in ("before", "after", *(["types"] if protocol is protocols.Observer else [])):
        names = getattr(item, member, ())
        if not isinstance(names, Collection) or not all(isinstance(name, str) for name in names):
            raise PluginError(f'{what} whose `{member}` is not a list of names, such as ("first", "second")')
    if protocol is protocols.ContextStrategy and not isinstance(getattr(item, "tools", ()), Iterable):
        raise PluginError(f"{what} whose `tools` is not a list")
    if hasattr(item, "__aenter__") != hasattr(item, "__aexit__"):
        raise PluginError(f"{what} that needs both `__aenter__` and `__aexit__`, or neither")


def _check_method(item: object, member: str, is_async: bool, arguments: list[str], what: str) -> None:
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
