"""The HTTP and file helpers that tools use to stay within a tenant's bounds."""

from __future__ import annotations

import asyncio
import codecs
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dormio import ToolCall
from dormio_tools.bounds import SandboxError, check_url, confine, sandbox_root
from dormio_tools.settings import Settings

if TYPE_CHECKING:
    import httpx

MAX_BYTES = 10_000_000
HTTP_SECONDS = 30


class Sandbox:
    """The network and the files that this call's tenant may reach. It binds only code that goes through it."""

    def __init__(self, call: ToolCall) -> None:
        self._scope = call.scope
        self._settings: Settings = call.memory.host("tools").settings_for(call.scope)

    def http(self, **options: Any) -> httpx.AsyncClient:
        """A client that checks every request and each of its redirects. `options` are those of `httpx.AsyncClient`."""
        import httpx

        async def check(request: httpx.Request) -> None:
            check_url(request.url, self._settings.allowed_outbound_hosts or ())

        client = httpx.AsyncClient(**{"follow_redirects": True, "timeout": HTTP_SECONDS, **options})
        client.event_hooks["request"].append(check)
        return client

    async def fetch(self, url: str) -> str:
        """The text at a URL. An error status raises."""
        async with self.http() as client, client.stream("GET", url) as response:
            if response.is_error:  # httpx's own error quotes the URL, which may hold a key
                raise OSError(f"the server answered HTTP {response.status_code}")
            body = bytearray()
            async for chunk in response.aiter_bytes():
                body += chunk
                _within_limit(len(body))
            return body.decode(response.encoding or "utf-8", "replace")

    def path(self, path: str | os.PathLike[str] = ".") -> Path:
        """The real location of a path in the sandbox, for libraries that open files themselves."""
        return confine(sandbox_root(self._settings.file_sandbox_dir, self._scope), path)

    async def read_text(self, path: str | os.PathLike[str]) -> str:
        """A file in UTF-8, or in UTF-16 with a byte-order mark."""

        def read() -> bytes:
            if not (file := self.path(path)).is_file():
                raise FileNotFoundError("the sandbox has no such file")
            _within_limit(file.stat().st_size)
            return file.read_bytes()

        data = await asyncio.to_thread(read)
        wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return data.decode("utf-16" if wide else "utf-8-sig", "replace")

    async def write_text(self, path: str | os.PathLike[str], text: str) -> None:
        """Write a file in UTF-8, making its folders."""

        def write() -> None:
            if (file := self.path(path)) == self.path():
                raise IsADirectoryError("name a file in the sandbox")
            _within_limit(len(data := text.encode()))
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(data)

        await asyncio.to_thread(write)

    async def list_dir(self, path: str | os.PathLike[str] = ".") -> list[str]:
        """The names in a folder, sorted; none if it does not exist."""
        folder = self.path(path)
        return sorted(await asyncio.to_thread(os.listdir, folder)) if folder.exists() else []


def _within_limit(size: int) -> None:
    if size > MAX_BYTES:
        raise SandboxError(f"it is larger than {MAX_BYTES:,} bytes")
