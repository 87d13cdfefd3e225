"""The production store: Postgres with pgvector."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pydantic import BaseModel, ConfigDict, Field

from dormio import ConfigError, Host, hookimpl
from dormio_postgres.urls import SCHEME, clean_url

if TYPE_CHECKING:
    from asyncpg import Pool

    from dormio_postgres.store import PostgresStore

__all__: list[str] = []


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    schema_name: str = Field(default="dormio", pattern=r"^[a-z_][a-z0-9_]{0,62}$")
    """The Postgres schema that holds the store."""
    pool_size: int = Field(default=10, ge=1)
    """The most connections that one replica opens."""
    timeout: float = Field(default=30, gt=0)
    """How many seconds to wait for a connection or an answer, a restart of the server included."""
    exact_up_to: int = Field(default=15_000, ge=0)
    """A scope with more vectors than this gets an HNSW index of its own."""


@dataclass(frozen=True)
class Postgres:
    settings: Settings
    name: str = "postgres"

    def accepts(self, setting: object) -> bool:
        if isinstance(setting, str):
            return bool(SCHEME.match(setting))
        # Whoever holds a pool has imported asyncpg already.
        asyncpg = sys.modules.get("asyncpg")
        return asyncpg is not None and isinstance(setting, asyncpg.Pool)

    def open(self, setting: str | Pool) -> PostgresStore:
        try:
            from dormio_postgres.store import PostgresStore
        except ModuleNotFoundError as error:
            raise ConfigError(f'the Postgres store needs {error.name}: pip install "dormio[postgres]"') from None
        return PostgresStore(setting, self.settings)

    def dsn(self, url: str) -> str:
        """The URL as asyncpg takes it, for plugins that make connections of their own."""
        return clean_url(url)[0]


@hookimpl
def dormio_backends(host: Host[Settings]) -> list[Postgres]:
    return [Postgres(host.settings)]
