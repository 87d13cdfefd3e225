"""How plugins offer what they bring. Hooks are synchronous, do no I/O, may take `host`, and return a list."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import pluggy

from dormio.contracts import protocols
from dormio.contracts.batches import BatchExtractor
from dormio.contracts.domain import Domain

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

    from dormio.contracts.store import Store
    from dormio.hosting.host import Host

hookimpl = pluggy.HookimplMarker("dormio")


@dataclass(frozen=True)
class Hook:
    """A hook that a plugin declares: `Hook("routes")` lets other plugins have `dormio_routes`."""

    name: str
    provides: type | None = None
    """A class or protocol that each returned object is checked against."""
    check: Callable[[], object] | None = field(default=None, compare=False)
    """For `dormio doctor` and `assert_admitted`, in place of just collecting: raises what the declarer would refuse."""


class Provided(NamedTuple):
    """An object that a declared hook returned, and the name of the plugin that it came from."""

    plugin: str
    item: Any


# What the objects of each of the kernel's hooks must satisfy.
PROTOCOLS: dict[str, type] = {
    "backends": protocols.Opener,
    "context_strategies": protocols.ContextStrategy,
    "extractors": protocols.Extractor,
    "batch_extractors": BatchExtractor,
    "detectors": protocols.Detector,
    "phases": protocols.Phase,
    "domains": Domain,
    "embedders": protocols.Opener,
    "providers": protocols.Opener,
    "retrievers": protocols.Retriever,
    "importers": protocols.Importer,
    "observers": protocols.Observer,
    "middleware": protocols.Middleware,
    "filters": protocols.Filter,
    "forgetters": protocols.Forgetter,
    "approvers": protocols.Approver,
    "commands": protocols.Command,
    "preparers": protocols.Preparer,
    "services": protocols.Service,
    "hooks": Hook,
}


class Hooks(Protocol):
    """The kernel's hooks, of which a plugin has any that it needs."""

    def dormio_backends(self, host: Host[Any]) -> Sequence[protocols.Opener[Store]]:
        """Kinds of store, chosen by the `store` setting."""

    def dormio_context_strategies(self, host: Host[Any]) -> Sequence[protocols.ContextStrategy]:
        """Prompt builders, chosen by the `context` setting."""

    def dormio_extractors(self, host: Host[Any]) -> Sequence[protocols.Extractor]:
        """Ways to learn from messages."""

    def dormio_batch_extractors(self, host: Host[Any]) -> Sequence[BatchExtractor]:
        """Ways to learn from stored messages with the chat model, when the caller asks for it."""

    def dormio_detectors(self, host: Host[Any]) -> Sequence[protocols.Detector]:
        """Checks on a draft reply."""

    def dormio_phases(self, host: Host[Any]) -> Sequence[protocols.Phase]:
        """Steps of Deep Sleep."""

    def dormio_domains(self, host: Host[Any]) -> Sequence[Domain]:
        """A business's prompt text, tools and guard."""

    def dormio_embedders(self, host: Host[Any]) -> Sequence[protocols.Opener[protocols.Embedder]]:
        """Kinds of embedder, chosen by the `embedder` setting."""

    def dormio_providers(self, host: Host[Any]) -> Sequence[protocols.Opener[BaseChatModel]]:
        """Kinds of chat model, chosen by the `model` setting."""

    def dormio_retrievers(self, host: Host[Any]) -> Sequence[protocols.Retriever]:
        """Links of the recall chain."""

    def dormio_importers(self, host: Host[Any]) -> Sequence[protocols.Importer]:
        """File formats for `dormio import`."""

    def dormio_observers(self, host: Host[Any]) -> Sequence[protocols.Observer]:
        """Listeners to every event."""

    def dormio_middleware(self, host: Host[Any]) -> Sequence[protocols.Middleware]:
        """Wrappers around steps, model calls and tool calls."""

    def dormio_filters(self, host: Host[Any]) -> Sequence[protocols.Filter]:
        """Views of changes on the way in and records on the way out."""

    def dormio_forgetters(self, host: Host[Any]) -> Sequence[protocols.Forgetter]:
        """What takes a forgotten thing out of a plugin's own records."""

    def dormio_approvers(self, host: Host[Any]) -> Sequence[protocols.Approver]:
        """Keepers of the turns that wait for a person or a client."""

    def dormio_commands(self, host: Host[Any]) -> Sequence[protocols.Command]:
        """Subcommands of `dormio`."""

    def dormio_preparers(self, host: Host[Any]) -> Sequence[protocols.Preparer]:
        """What adds tools, prompt parts or history to each turn."""

    def dormio_services(self, host: Host[Any]) -> Sequence[protocols.Service]:
        """What runs for as long as the memory is open."""

    def dormio_hooks(self, host: Host[Any]) -> Sequence[Hook]:
        """Hooks of the plugin's own, which it calls with `host.collect`."""
