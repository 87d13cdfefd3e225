"""Chat models named as `provider:name`, and what each provider needs on the way out and back."""

from typing import Any

from dormio import Host, hookimpl
from dormio_providers.calls import ProviderCalls
from dormio_providers.claude import Prefix
from dormio_providers.openers import PROVIDERS, Provider

__all__ = ["Prefix"]


@hookimpl
def dormio_providers() -> list[Provider]:
    return list(PROVIDERS)


@hookimpl
def dormio_middleware(host: Host[Any]) -> list[ProviderCalls]:
    return [ProviderCalls(host)]
