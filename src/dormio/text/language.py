"""What plugins know of a language: the object of the `dormio_languages` hook."""

from __future__ import annotations

import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources.abc import Traversable
from typing import Any

from dormio.errors import PluginError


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
            fault = f'its table "{plugin}" must be a mapping, or the Path of a TOML file ({error})'
            raise PluginError(f'language "{self.name}": {fault}') from error


@cache
def _parsed(source: str) -> Mapping[str, Any]:
    return tomllib.loads(source)
