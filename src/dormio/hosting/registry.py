"""The admitted plugins, and what they provide in order. One refusal refuses all."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from importlib_metadata import EntryPoint

from dormio.contracts.hooks import PROTOCOLS, Hook, Provided
from dormio.contracts.settings import Settings
from dormio.contracts.tools import Tool, as_tool
from dormio.errors import ConfigError, PluginError, suggest
from dormio.hosting.admission import Plugin, admit, blaming
from dormio.hosting.discovery import candidates, catalogue, name_of, require
from dormio.hosting.ordering import order_of

if TYPE_CHECKING:
    from dormio.hosting.host import Host


class Registry:
    """`registry["phases"]` is what one of the kernel's hooks provides, in order and less what `disable` names."""

    def __init__(
        self,
        settings: Settings,
        given: Sequence[object],
        tools: Sequence[object],
        make_host: Callable[[str, object], Host[Any]],
    ) -> None:
        known, plugins = catalogue(), dict[str, Plugin]()
        self.plugins: Mapping[str, Plugin] = MappingProxyType(plugins)
        self._disabled = settings.disable
        self._owners: dict[tuple[str, str], str] = {}
        self._declared: dict[str, Hook] = {}
        self._collected: dict[str, tuple[Provided, ...]] = {}

        for name, candidate in candidates(settings, known, given):
            with blaming(name):
                if name in plugins:
                    raise PluginError("another plugin has this name; rename it, or disable the other")
                module = candidate.load() if isinstance(candidate, EntryPoint) else candidate
                built_in = name in known.built_in and candidate is known.plugins[name][0]
                plugins[name] = admit(name, module, make_host(name, module), built_in=built_in)
                self._take_in(plugins[name])
        for plugin in plugins.values():
            with blaming(plugin.name):
                plugin.check_hooks({*PROTOCOLS, *self._declared, *known.hooks})

        tables = [name for s in (settings, *map(settings.for_scope, settings.tenants)) for name in s.plugins]
        require(tables, {*known.plugins, *plugins}, "settings are given for")
        self._known_names = {*known.plugins, *plugins, *map(name_of, given)}
        self._known_names |= {item.name for p in plugins.values() for items in p.provides.values() for item in items}

        self._provided: dict[str, tuple[Any, ...]] = {}
        for kind in PROTOCOLS:
            offered = (Provided(p.name, item) for p in plugins.values() for item in p.provides[kind])
            self._provided[kind] = tuple(each.item for each in self._in_order(kind, offered))
        own = [as_tool(tool) for tool in tools]
        self._claim("the tools argument", (("tool", tool.name) for tool in own))
        every = (*own, *(tool for domain in self["domains"] for tool in domain.tools))
        self.tools: Mapping[str, Tool] = MappingProxyType({tool.name: tool for tool in every})

    def __getitem__(self, kind: str) -> tuple[Any, ...]:
        return self._provided[kind]

    def declares(self, hook: str) -> bool:
        return hook in self._declared

    def collect(self, hook: str) -> tuple[Provided, ...]:
        """What a declared hook provides."""
        if hook not in self._declared:
            raise PluginError(f'no enabled plugin declares the hook "{hook}"{suggest(hook, self._declared)}')
        if hook not in self._collected:
            offered = self._call_declared(declared := self._declared[hook])
            self._known_names |= {each.item.name for each in offered if declared.provides}
            self._collected[hook] = self._in_order(hook, offered)
        return self._collected[hook]

    def check_disabled(self) -> None:
        """Refuse a name in `disable` that nothing has. It may call declared hooks, so the memory must be whole."""
        unloaded = ""
        for hook in self._declared.values():
            # Calling a declared hook may import a large library, so it is done only for a name that is still unknown.
            if hook.provides and not self._known_names.issuperset(self._disabled):
                try:
                    self.collect(hook.name)
                except PluginError as error:
                    if not isinstance(error.__cause__, ImportError):
                        raise
                    unloaded = f" (or it is among the {hook.name} that do not load: {error})"
        try:
            require(self._disabled, self._known_names, '"disable" names')
        except ConfigError as error:
            raise ConfigError(f"{error}{unloaded}") from None

    def declared_faults(self) -> Iterator[PluginError]:
        """Call every declared hook now, and give what its declarer would refuse later."""
        for hook in self._declared.values():
            try:
                hook.check() if hook.check else self.collect(hook.name)
            except PluginError as error:
                yield error

    def _take_in(self, plugin: Plugin) -> None:
        for hook in plugin.provides["hooks"]:
            if hook.name in PROTOCOLS or self._declared.setdefault(hook.name, hook) != hook:
                raise PluginError(f'the hook "{hook.name}" is declared already, in another way')
        self._claim(f'plugin "{plugin.name}"', self._names(plugin))

    def _names(self, plugin: Plugin) -> Iterator[tuple[str, str]]:
        for kind, items in plugin.provides.items():
            for item in items if kind != "hooks" else ():
                if item.name not in self._disabled:
                    yield kind, item.name
                    if kind in ("domains", "context_strategies"):
                        yield from (("tool", as_tool(tool).name) for tool in getattr(item, "tools", ()))

    def _claim(self, owner: str, names: Iterable[tuple[str, str]]) -> None:
        for kind, name in names:
            if (kind, name) in self._owners:
                raise PluginError(
                    f'the name "{name}" ({kind.replace("_", " ")}) is taken by {self._owners[kind, name]}'
                )
            self._owners[kind, name] = owner

    def _call_declared(self, hook: Hook) -> list[Provided]:
        offered, owners = [], dict[str, str]()
        for plugin in self.plugins.values():
            with blaming(plugin.name):
                for item in plugin.call(hook.name, hook.provides):
                    if hook.provides and item.name not in self._disabled:
                        if item.name in owners:
                            raise PluginError(f'the name "{item.name}" ({hook.name}) is taken by {owners[item.name]}')
                        owners[item.name] = f'plugin "{plugin.name}"'
                    offered.append(Provided(plugin.name, item))
        return offered

    def _in_order(self, kind: str, offered: Iterable[Provided]) -> tuple[Provided, ...]:
        every = list(offered)
        ordered = (every[index] for index in order_of([each.item for each in every], kind))
        return tuple(each for each in ordered if getattr(each.item, "name", None) not in self._disabled)
