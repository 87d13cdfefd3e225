"""Dormio for agents built on LangGraph or LangChain."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dormio_langchain.middleware import DormioMiddleware
    from dormio_langchain.store import DormioStore

__all__ = ["DormioMiddleware", "DormioStore"]


def __getattr__(name: str) -> Any:
    # On demand, because the store needs only LangGraph, while the middleware needs the `langchain` extra.
    if name == "DormioStore":
        from dormio_langchain.store import DormioStore

        return DormioStore
    if name == "DormioMiddleware":
        try:
            from dormio_langchain.middleware import DormioMiddleware
        except ModuleNotFoundError as error:
            raise ImportError('DormioMiddleware needs its extra: pip install "dormio[langchain]"') from error
        return DormioMiddleware
    raise AttributeError(f"module 'dormio_langchain' has no attribute {name!r}")
