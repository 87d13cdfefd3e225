"""The `[plugins.tools]` table."""

from __future__ import annotations

from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PositiveFloat, model_validator

from dormio_tools.bounds import split_pattern


def _host_pattern(pattern: str) -> str:
    split_pattern(pattern)
    return pattern


class McpServer(BaseModel):
    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)

    url: str | None = Field(default=None, repr=False)
    """For a server over HTTP."""
    headers: dict[str, str] = Field(default={}, repr=False)
    """Sent with its requests."""
    command: str | None = None
    """For a server over standard input."""
    args: tuple[str, ...] = Field(default=(), repr=False)
    """The command's arguments."""
    env: dict[str, str] = Field(default={}, repr=False)
    """The command's variables."""
    tools: tuple[str, ...] | None = None
    """Which of its tools to take; None is all."""
    prefix: str = Field(default="", pattern=r"^([A-Za-z_][A-Za-z0-9_-]{0,31})?$")
    """Put before its tools' names."""
    roles: tuple[str, ...] | None = None
    """Who may use them."""
    path_arguments: tuple[str, ...] = ("path", "paths", "file_path", "directory", "source", "destination")
    """The arguments of a stdio server's tools that `file_sandbox_dir` binds."""
    connect_timeout: PositiveFloat = 20
    """Seconds to wait for it."""

    @model_validator(mode="after")
    def _one_transport(self) -> Self:
        if (self.url is None) == (self.command is None):
            raise ValueError("give either a url or a command")
        if self.url is not None and urlsplit(self.url).scheme not in ("http", "https"):
            raise ValueError("the url must start with http:// or https://")
        return self


class Settings(BaseModel):
    allowed_outbound_hosts: tuple[Annotated[str, AfterValidator(_host_pattern)], ...] | None = None
    """Hosts that `Sandbox` and MCP servers may reach, such as `*.example.org`."""
    file_sandbox_dir: str | None = Field(default=None, min_length=1)
    """The folder that they may use. `{scope}` gives each scope its own."""
    mcp_servers: dict[str, McpServer] = {}
    """MCP servers whose tools the agent gets, by name."""
