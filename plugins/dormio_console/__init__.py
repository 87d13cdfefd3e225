"""The web console."""

from fastapi import APIRouter

__all__ = ["console_router"]


def console_router() -> APIRouter:
    """The console's pages, for an app that also has the API's router at the same prefix."""
    return APIRouter(include_in_schema=False)
