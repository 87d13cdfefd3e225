"""The screens that plugins add to the console."""

from fastapi import APIRouter
from pydantic import BaseModel

from dormio import Provided
from dormio_server.paging import Page, Paged


class ListedScreen(BaseModel):
    plugin: str
    path: str
    title: str
    icon: str
    group: str
    order: int
    styled: bool


def listing(screens: list[Provided]) -> APIRouter:
    router = APIRouter(tags=["console"])
    listed = [ListedScreen(plugin=plugin, styled=screen.is_styled, **vars(screen)) for plugin, screen in screens]

    @router.get("/console/screens")
    async def list_screens(window: Paged) -> Page[ListedScreen]:
        """With those of the plugins that are off, which the console explains."""
        return window.of(listed)

    return router
