"""Tools that reach outside: MCP servers, and HTTP and file helpers, all within each tenant's bounds."""

from importlib.util import find_spec

from dormio import ConfigError, Host, hookimpl
from dormio_tools.bounds import SandboxError
from dormio_tools.mcp_client import McpTools
from dormio_tools.sandbox import Sandbox
from dormio_tools.settings import Settings

__all__ = ["Sandbox", "SandboxError"]


@hookimpl
def dormio_preparers(host: Host[Settings]) -> list[McpTools]:
    if not any(settings.mcp_servers for settings in (host.settings, *map(host.settings_for, host.config.tenants))):
        return []
    if not find_spec("mcp"):
        raise ConfigError("mcp_servers needs the mcp package: pip install 'dormio[mcp]'")
    return [McpTools(host)]
