"""The default store: one SQLite file."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from platformdirs import user_data_path
from pydantic import BaseModel, ConfigDict, Field

from dormio import Host, hookimpl

if TYPE_CHECKING:
    from dormio_sqlite.store import SQLiteStore

__all__: list[str] = []

# A URL or a connection string is meant for another store, and its password must not become a file's name.
# It may have come with quotes or a prefix, so it is looked for anywhere in the setting.
_CONNECTION = re.compile(r"[\w+.-]{2}://|(^|[\s;\"'])(host|dbname|user|password)\s*=", re.IGNORECASE)


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    cache_mb: float = Field(default=512, ge=0)
    """The most memory that cached vectors may take."""
    timeout: float = Field(default=60, gt=0, le=86_400)
    """How many seconds a write waits for another process's."""
    fsync: bool = False
    """Flush every write to the disk, so that a power cut, and not only a crash, loses none."""


@dataclass(frozen=True)
class SQLite:
    settings: Settings
    name: str = "sqlite"

    def accepts(self, setting: object) -> bool:
        if isinstance(setting, str):
            return setting.startswith("sqlite:///") or not _CONNECTION.search(setting)
        return setting is None or isinstance(setting, os.PathLike)

    def open(self, setting: str | os.PathLike[str] | None) -> SQLiteStore:
        from dormio_sqlite.store import SQLiteStore

        if setting is None:
            return SQLiteStore(user_data_path("dormio", appauthor=False) / "memory.db", self.settings)
        path = os.fspath(setting).removeprefix("sqlite:///")
        return SQLiteStore(None if path == ":memory:" else Path(os.path.expanduser(path)).absolute(), self.settings)


@hookimpl
def dormio_backends(host: Host[Settings]) -> list[SQLite]:
    return [SQLite(host.settings)]
