"""Chat models named as `provider:name`, and what each provider needs on the way out and back."""

from dormio import hookimpl
from dormio_providers.calls import ProviderCalls
from dormio_providers.openers import PROVIDERS, Provider

__all__: list[str] = []


@hookimpl
def dormio_providers() -> list[Provider]:
    return list(PROVIDERS)


@hookimpl
def dormio_middleware() -> list[ProviderCalls]:
    return [ProviderCalls()]
