"""Trying again after another writer came first."""

from __future__ import annotations

import asyncio
import random
from collections.abc import Awaitable, Callable
from typing import TypeVar

from dormio.errors import ConflictError, StaleError

T = TypeVar("T")

ATTEMPTS = 100


async def retry_conflicts(attempt: Callable[[], Awaitable[T]], what: str, *, attempts: int = ATTEMPTS) -> T:
    """Run `attempt`, which reads and then writes, until it raises no `ConflictError`. `what` is what it changes."""
    for count in range(attempts):
        try:
            return await attempt()
        except StaleError:
            raise
        except ConflictError:
            await back_off(count)
    raise ConflictError(f"too many writers are changing {what}; try again")


async def back_off(attempt: int) -> None:
    await asyncio.sleep(random.uniform(0, min(0.1, 0.002 * (attempt + 1) ** 2)))
