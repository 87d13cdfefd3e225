"""Calling a domain's own functions."""

import asyncio
import inspect
import logging
from collections.abc import Callable
from typing import Any

log = logging.getLogger("dormio.domains")


async def attempt(what: str, seconds: float, function: Callable[..., Any], *args: Any) -> Any:
    """The result of a plain or async function; None, and a warning, if it fails or is too slow."""
    try:
        async with asyncio.timeout(seconds):
            is_async = inspect.iscoroutinefunction(function)
            result = function(*args) if is_async else await asyncio.to_thread(function, *args)
            return await result if inspect.isawaitable(result) else result
    except Exception as error:
        log.warning("%s failed: %s", what, type(error).__name__)
        return None
