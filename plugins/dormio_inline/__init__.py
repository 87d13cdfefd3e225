"""Remember with no second model call: the reply itself ends in a hidden block of memory operations."""

from dormio import Host, hookimpl
from dormio_inline.inline import Inline, Settings

__all__: list[str] = []


@hookimpl
def dormio_preparers(host: Host[Settings]) -> list[Inline]:
    return [Inline(host)]


@hookimpl
def dormio_middleware(host: Host[Settings]) -> list[Inline]:
    return [Inline(host)]


@hookimpl
def dormio_extractors(host: Host[Settings]) -> list[Inline]:
    return [Inline(host)]
