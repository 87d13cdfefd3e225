"""Site reliability: four read-only tools and four safety rules.

The model names no file, address or SQL: each tool reaches only what the tenant's settings list.
"""

import asyncio
import tomllib
from importlib.resources import files
from typing import Annotated, Any

from pydantic import BaseModel, Field, SecretStr

from dormio import ConfigError, Domain, Host, Preference, Scope, hookimpl, tool
from dormio_sre import logs, postgres, services
from dormio_sre.services import Address

__all__: list[str] = []

PROMPTS = tomllib.loads(files(__package__).joinpath("prompts.toml").read_text("utf-8"))
Limit = Annotated[int, Field(ge=1, le=200)]


class Settings(BaseModel):
    postgres_url: SecretStr | None = None
    services: dict[str, Address] = {}
    logs: tuple[str, ...] = ()


@hookimpl
def dormio_domains(host: Host[Settings]) -> list[Domain]:
    def setting(scope: Scope, name: str) -> Any:
        if not (value := getattr(host.settings_for(scope), name)):
            raise ConfigError(f'"{name}" is not set under [plugins.sre]')
        return value

    @tool(read_only=True, triggers=["postgres", "database", "slow query", "lock", "connections"])
    async def postgres_activity(scope: Scope, slower_than_seconds: Annotated[float, Field(ge=0)] = 1) -> dict[str, Any]:
        """Show Postgres connections by state, the slow queries running now, and what blocks them."""
        return await postgres.activity(setting(scope, "postgres_url").get_secret_value(), slower_than_seconds)

    @tool(read_only=True, triggers=["status", "health", "down", "outage"])
    async def service_status(scope: Scope, service: str | None = None) -> list[dict[str, Any]]:
        """Check whether a service is up and how fast it answers. With no name, check them all."""
        known = setting(scope, "services")
        if service is not None and service not in known:
            raise LookupError(f"no such service; the known ones are {', '.join(known)}")
        return await asyncio.gather(*(services.check(name, known[name]) for name in ([service] if service else known)))

    @tool(read_only=True, triggers=["log", "grep"])
    def search_logs(scope: Scope, text: Annotated[str, Field(min_length=1)], limit: Limit = 20) -> dict[str, Any]:
        """Find the latest log lines that hold a text, ignoring case."""
        return logs.search(setting(scope, "logs"), text, limit)

    @tool(read_only=True, triggers=["error", "exception", "incident", "failing"])
    def triage_errors(scope: Scope, limit: Limit = 10) -> dict[str, Any]:
        """Group the errors in the logs by kind, the most severe and most frequent first."""
        return logs.triage(setting(scope, "logs"), limit)

    return [
        Domain(
            name="sre",
            description=PROMPTS["description"],
            tools=[postgres_activity, service_status, search_logs, triage_errors],
            preferences=[Preference(**each) for each in PROMPTS["preferences"]],
            identifier_keys=["pid", "incident_id", "trace_id"],
            risk_words=["deadlock", "failover", "outage", "rollback"],
        )
    ]
