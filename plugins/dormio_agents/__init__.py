"""Named agents, registered at run time for one tenant and kept in its store."""

from typing import Any

from dormio import Host, Middleware, hookimpl
from dormio_agents.agents import AgentResult, Agents
from dormio_agents.output import CheckedOutput, OutputError
from dormio_agents.spec import NamedAgent

__all__ = ["AgentResult", "Agents", "NamedAgent", "OutputError"]


@hookimpl
def dormio_preparers(host: Host[Any]) -> list[CheckedOutput]:
    return [CheckedOutput(host)]


@hookimpl
def dormio_middleware(host: Host[Any]) -> list[Middleware]:
    return [CheckedOutput(host)]


@hookimpl
def dormio_routes() -> list[object]:
    from dormio_agents.routes import router

    return [router]
