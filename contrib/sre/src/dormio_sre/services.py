"""Whether a service answers."""

import asyncio
import time
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator

SECONDS = 5


def _address(url: str) -> str:
    parts = urlsplit(url)
    if not parts.hostname or not (parts.scheme in ("http", "https") or (parts.scheme == "tcp" and parts.port)):
        raise ValueError("write a service as an http(s):// health URL or as tcp://host:port")
    return url


Address = Annotated[str, AfterValidator(_address)]


async def check(name: str, url: str) -> dict[str, Any]:
    import httpx

    started, parts = time.monotonic(), urlsplit(url)
    try:
        async with asyncio.timeout(SECONDS):
            if parts.scheme == "tcp":
                _, writer = await asyncio.open_connection(parts.hostname, parts.port)
                writer.close()
                up, detail = True, "accepts connections"
            else:
                async with httpx.AsyncClient(timeout=SECONDS) as client, client.stream("GET", url) as response:
                    up, detail = not response.is_error, f"HTTP {response.status_code}"
    except (OSError, httpx.HTTPError) as error:
        up, detail = False, type(error).__name__
    milliseconds = round((time.monotonic() - started) * 1000)
    return {"service": name, "status": "up" if up else "down", "detail": detail, "milliseconds": milliseconds}
