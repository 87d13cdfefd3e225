"""What plugins know of a language: the object of the `dormio_languages` hook."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources.abc import Traversable
from typing import Any

from dormio.errors import PluginError, suggest

_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")


@dataclass(frozen=True, eq=False)
class Language:
    """A table for each plugin that reads words, such as `routing` and `grounding`.

    A table is a mapping, or the path of a TOML file, which is read when it is needed.
    """

    name: str
    """A code such as `it`. Where several objects serve one language, a dot and any label follow it: `en.routing`."""
    tables: Mapping[str, Mapping[str, Any] | Traversable]

    @classmethod
    def in_folder(cls, folder: Traversable, plugin: str, codes: Iterable[str] | None = None) -> list[Language]:
        """One plugin's tables, from files named like `en.toml`: all of the folder's, unless `codes` picks some."""
        if codes is None:
            codes = sorted(file.name.removesuffix(".toml") for file in folder.iterdir() if file.name.endswith(".toml"))
        return [cls(f"{code}.{plugin}", {plugin: folder / f"{code}.toml"}) for code in codes]

    @property
    def code(self) -> str:
        return self.name.partition(".")[0]

    def table(self, plugin: str) -> Mapping[str, Any] | None:
        """The table for this plugin, if there is one. It is shared, so it must not be changed."""
        table = self.tables.get(plugin)
        if table is None or isinstance(table, Mapping):
            return table
        try:
            return _parsed(table.read_text("utf-8-sig"))
        except (OSError, TypeError, AttributeError, ValueError) as error:
            raise self._error(plugin, f"it must be a mapping, or the Path of a TOML file ({error})") from error

    def lists(self, plugin: str, names: Collection[str]) -> dict[str, list[str]]:
        """A table that holds only lists of these names. One that is written as a string is parted at its spaces."""
        lists = {}
        for name, value in (self.table(plugin) or {}).items():
            if name not in names:
                raise self._error(plugin, f'unknown list "{name}"{suggest(name, sorted(names))}')
            entries = value.split() if isinstance(value, str) else value
            if not isinstance(entries, list | tuple) or not all(isinstance(each, str) and each for each in entries):
                raise self._error(plugin, f'"{name}" must be a list of strings, none of them empty')
            lists[name] = list(entries)
        return lists

    @classmethod
    def patterns(cls, languages: Iterable[Language], plugin: str, names: Collection[str]) -> dict[str, re.Pattern[str]]:
        """For each list of regular expressions, one pattern that finds any language's as whole words, in any case."""
        spaced: dict[str, list[str]] = {name: [] for name in names}
        unspaced: dict[str, list[str]] = {name: [] for name in names}
        for language in languages:
            for name, entries in language.lists(plugin, names).items():
                for entry in entries:
                    try:
                        re.compile(f"(?:{entry})")
                    except re.error as error:
                        raise language._error(plugin, f'"{name}" has a faulty pattern {entry!r}: {error}') from None
                    (unspaced if _UNSPACED.search(entry) else spaced)[name].append(entry)
        words = {name: "|".join(entries) or "(?!)" for name, entries in spaced.items()}
        return {name: re.compile("|".join([rf"\b(?:{words[name]})\b", *unspaced[name]]), re.I) for name in names}

    def _error(self, plugin: str, fault: str) -> PluginError:
        return PluginError(f'language "{self.name}", table "{plugin}": {fault}')


@cache
def _parsed(source: str) -> Mapping[str, Any]:
    return tomllib.loads(source)
