"""Every list is a page: `{"items": [...], "next": cursor}`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar

from fastapi import Depends, Query
from pydantic import BaseModel, ConfigDict

from dormio import InputError

T = TypeVar("T")


class Body(BaseModel):
    """A request body. A field that is not known is refused, so nothing can be smuggled in or misspelt unnoticed."""

    model_config = ConfigDict(extra="forbid")


class Page(BaseModel, Generic[T]):
    items: list[T]
    next: str | None
    """Pass it as `cursor` for the next page; null on the last."""


@dataclass(frozen=True)
class Window:
    limit: int
    cursor: str | None

    @property
    def offset(self) -> int:
        if self.cursor and not (self.cursor.isdecimal() and len(self.cursor) < 10):
            raise InputError("cursor must be the `next` of an earlier page")
        return int(self.cursor or 0)

    @property
    def reach(self) -> int:
        """How many items from the start tell this page and whether there is another."""
        return self.offset + self.limit + 1

    def of(self, everything: Sequence[T]) -> Page[T]:
        return self.fetched(everything[self.offset :])

    def fetched(self, items: Sequence[T], key: Callable[[T], str] | None = None) -> Page[T]:
        """The page of items that were fetched from the cursor on, `limit + 1` of them if there are that many."""
        if len(items) <= self.limit:
            return Page(items=list(items), next=None)
        following = key(items[self.limit - 1]) if key else str(self.offset + self.limit)
        return Page(items=list(items[: self.limit]), next=following)


async def _window(
    limit: Annotated[int, Query(ge=1, le=500)] = 50, cursor: Annotated[str | None, Query(max_length=100)] = None
) -> Window:
    return Window(limit, cursor or None)


Paged = Annotated[Window, Depends(_window)]
