"""Which plugins are installed, and which of them are on."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from functools import lru_cache
from types import ModuleType
from typing import NamedTuple, cast

from importlib_metadata import EntryPoint, EntryPoints, entry_points

from dormio.contracts.settings import Settings
from dormio.errors import ConfigError, PluginError, suggest


class Catalogue(NamedTuple):
    """What the installed packages' entry points say, with none of them imported."""

    plugins: dict[str, list[EntryPoint]]
    built_in: list[str]
    """Dormio's own, sorted."""
    opt_in: set[str]
    """Those of them that are off until `enable` names them."""
    hooks: set[str]
    """The hooks that installed plugins declare when they are on."""


def catalogue() -> Catalogue:
    points = entry_points()
    plugins = _by_name(points.select(group="dormio"))
    built_in = sorted(name for name, offered in plugins.items() if _is_own(offered[0]))
    opt_in = {point.name for point in points.select(group="dormio.opt_in") if _is_own(point)}
    if not (built_in and opt_in):
        raise PluginError("the built-in plugins' entry points are missing or old; install Dormio again with pip")
    return Catalogue(plugins, built_in, opt_in, {point.name for point in points.select(group="dormio.hooks")})


def installed() -> dict[str, list[EntryPoint]]:
    """Every plugin on offer, none of them imported. A name that two packages claim lists Dormio's own first."""
    return _by_name(entry_points(group="dormio"))


def candidates(settings: Settings, known: Catalogue, given: Sequence[object]) -> Iterator[tuple[str, object]]:
    """The plugins that are on, by name: the built-ins, then those that `enable` names, then those given."""
    available = known.plugins
    require(settings.enable, {*available, *map(name_of, given)}, '"enable" names')
    passed = {plugin.__name__ for plugin in given if isinstance(plugin, ModuleType)}
    wanted = {*settings.enable, *(name for name, points in available.items() if points[0].value in passed)}
    defaults = (name for name in known.built_in if name not in known.opt_in or name in wanted)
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


def require(names: Sequence[str], known: set[str], where: str) -> None:
    for name in names:
        if name not in known:
            if packaged := [point.name for point in entry_points(group="dormio") if _is_from(point, name)]:
                raise ConfigError(f'{where} "{name}", which is a package; its plugins are {", ".join(packaged)}')
            raise ConfigError(f'{where} "{name}", which is not installed{suggest(name, sorted(known))}')


def _is_from(point: EntryPoint, package: str) -> bool:
    return point.dist is not None and point.dist.name == package


def _by_name(points: EntryPoints) -> dict[str, list[EntryPoint]]:
    found: dict[str, list[EntryPoint]] = {}
    for point in sorted(points, key=lambda point: not _is_own(point)):
        if all(point.value != other.value for other in found.setdefault(point.name, [])):
            found[point.name].append(point)
    return found


def _is_own(point: EntryPoint) -> bool:
    return _package_name(cast(Hashable, point.dist)) == "dormio"


@lru_cache(maxsize=8)
def _package_name(package: object) -> str:
    """Cached, because each reading parses the package's metadata file."""
    return str(getattr(package, "name", ""))
