"""Makes a blocking class from an async one: its methods, their signatures and their types."""

from __future__ import annotations

import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Generator
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from functools import wraps
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, Protocol, Self, TypeVar, cast, overload

from dormio.blocking.lifetime import Lifetime

A = TypeVar("A")
T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)
P = ParamSpec("P")


class Unbound(Protocol[P, T_co]):
    """`Concatenate` would do, but mypy refuses it for a method that takes `**kwargs`."""

    def __call__(protocol, self: Any, *args: P.args, **kwargs: P.kwargs) -> T_co: ...


class Method(Protocol[P, T_co]):
    def __get__(self, instance: object, owner: type | None = None) -> Callable[P, T_co]: ...


@overload
def derived(method: Unbound[P, Coroutine[Any, Any, T]]) -> Method[P, T]: ...
@overload
def derived(method: Unbound[P, AsyncIterator[T]]) -> Method[P, Generator[T, None, None]]: ...
@overload
def derived(method: Unbound[P, AbstractAsyncContextManager[T]]) -> Method[P, AbstractContextManager[T]]: ...
def derived(method: Callable[..., Any]) -> Any:
    """The blocking form of an async class's method, with the same arguments."""

    @wraps(method)
    def blocking(self: Blocking[Any], *args: Any, **kwargs: Any) -> Any:
        if inspect.iscoroutinefunction(method):
            return self.call(lambda twin: method(twin, *args, **kwargs))
        result = method(self._twin, *args, **kwargs)
        if inspect.isasyncgen(result):
            return self._iterate(result)
        if isinstance(result, AbstractAsyncContextManager):
            return self._lifetime.opening().within(result)
        return result

    return blocking


def forwarded(method: Unbound[P, T]) -> Method[P, T]:
    """`derived` for a method that needs no `await` as it is. As an overload, it would make the others ambiguous."""
    blocking: Method[P, T] = derived(cast(Any, method))
    return blocking


def takes_arguments_of(source: Callable[P, Any]) -> Callable[[Callable[..., T]], Callable[Concatenate[Any, P], T]]:
    """Gives a constructor that passes its arguments on the signature of the one that gets them."""

    def decorate(function: Any) -> Any:
        own = next(iter(inspect.signature(function).parameters.values()))
        function.__signature__ = inspect.Signature([own, *inspect.signature(source).parameters.values()])
        return function

    return decorate


class Blocking(Generic[A]):
    """A subclass names its async twin, as in `class Memory(Blocking[Async], of=Async)`, and gets every public method.

    Type checkers see only those that it also lists, as `recall = derived(Async.recall)`.
    """

    def __init_subclass__(cls, of: type | None = None) -> None:
        super().__init_subclass__()
        for name, method in inspect.getmembers(of, inspect.isfunction):
            if not name.startswith("_") and not hasattr(cls, name):
                setattr(cls, name, derived(method))

    def __init__(self, make: Callable[[], A]) -> None:
        """`make` is called now, and again in each forked process."""
        self._lifetime = Lifetime(make)

    def __enter__(self) -> Self:
        self._lifetime.enter()
        return self

    def __exit__(self, *error: object) -> None:
        self._lifetime.leave()

    def close(self) -> None:
        """Wait for the calls under way and for background work, and close. The program's end does so too."""
        self._lifetime.close()

    def call(self, function: Callable[Concatenate[A, P], Awaitable[T]], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Run an async function, such as a plugin's, whose first argument is the async twin of this object."""
        opening, twin = self._lifetime.opening(), self._twin
        return opening.wait(lambda: function(twin, *args, **kwargs))

    @property
    def _twin(self) -> A:
        twin: A = self._lifetime.target
        return twin

    def _iterate(self, items: Any) -> Generator[Any, None, None]:
        """It holds `self`, which would close if nothing did."""
        yield from self._lifetime.opening().iterate(items)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name.startswith("_"):
                raise AttributeError(name)
            return getattr(self._twin, name)
