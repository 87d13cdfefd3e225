"""What the kernel lends a plugin."""

from __future__ import annotations

import asyncio
from collections.abc import Coroutine, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast

from pydantic import BaseModel

from dormio.contracts.hooks import Provided
from dormio.contracts.model_call import ModelCall
from dormio.contracts.scope import Scope
from dormio.contracts.settings import Settings, validate
from dormio.errors import ModelError
from dormio.events import Event
from dormio.hosting.copies import Copies
from dormio.hosting.runtime import Runtime
from dormio.hosting.state import State

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage, BaseMessage

    from dormio.contracts.store import Store, Vectors
    from dormio.contracts.turn import Turn
    from dormio.memory.facade import Memory

S = TypeVar("S", bound=BaseModel)
M = TypeVar("M", bound=BaseModel)


class Host(Generic[S]):
    """A plugin's settings and, once the memory is open, the memory, the models and the plugin's own state.

    A plugin declares its settings as a pydantic model named `Settings`.
    """

    def __init__(self, name: str, plugin: object, memory: Memory, runtime: Runtime) -> None:
        self.name = name
        self.memory = memory
        self.config: Settings = runtime.settings
        self.state = State(runtime, name)
        self.copies = Copies(runtime, name)
        self._runtime = runtime
        declared = getattr(plugin, "Settings", Settings)
        model = cast(type[S], _NoSettings if declared is Settings else declared)
        self.settings: S = validate(model, self.config.plugins.get(name, {}))
        self._tenants = {
            tenant: validate(model, self.config.for_scope(tenant).plugins[name], f'tenant "{tenant}": ')
            for tenant, table in self.config.tenants.items()
            if name in table.get("plugins", {})
        }

    def settings_for(self, scope: Scope | str) -> S:
        """The plugin's settings with this tenant's overrides."""
        return next((self._tenants[s] for s in reversed(Scope(scope).lineage) if s in self._tenants), self.settings)

    @property
    def store(self) -> Store:
        """For retrievers, which read it directly. Writes go through `memory.commit`."""
        return self._runtime.store

    @property
    def embedder(self) -> str | None:
        """The name that the store knows the vectors by; None when there is no embedder."""
        return self._runtime.embedding.name if self._runtime.is_open else None

    async def embed(self, texts: Sequence[str], *, query: bool = False) -> Vectors | None:
        """Unit vectors, or None when there is no embedder or it is down."""
        return await self._runtime.embedding.embed(texts, query=query)

    def model(self, scope: Scope | str) -> BaseChatModel | None:
        """This tenant's chat model, if it has one. Call it through `ask`, so that budgets and traces see the call."""
        return self._runtime.models.get(Scope(scope))

    async def ask(
        self, scope: Scope | str, prompt: str | Sequence[BaseMessage], *, purpose: str, turn: Turn | None = None
    ) -> str:
        """One model call with no tools."""
        return str((await self._call(scope, prompt, purpose, turn, None)).text)

    async def call_model(self, call: ModelCall) -> AIMessage:
        """Any call, through the middleware, for when `ask` says too little."""
        return await self._runtime.models.call(call)

    async def ask_for(
        self,
        schema: type[M],
        scope: Scope | str,
        prompt: str | Sequence[BaseMessage],
        *,
        purpose: str,
        turn: Turn | None = None,
    ) -> M:
        """One model call with structured output."""
        parsed = (await self._call(scope, prompt, purpose, turn, schema)).additional_kwargs.get("parsed")
        if not isinstance(parsed, schema):
            raise ModelError(f"the model's answer does not fit {schema.__name__}")
        return parsed

    def now(self) -> datetime:
        return self._runtime.clock()

    def emit(self, event: Event) -> None:
        """Tell the observers. Within a turn, `turn.emit` also reaches its stream."""
        self._runtime.observers.emit(event)

    @property
    def heard(self) -> bool:
        """Whether a user's own observer listens here, to anything. `hears` asks about one type of event."""
        return bool(self._runtime.observers.third_party())

    def hears(self, type: str) -> bool:
        """Whether a user's own observer gets such events here. If not, leave a once-only one to another process."""
        return bool(self._runtime.observers.third_party(type))

    def collect(self, hook: str) -> Sequence[Provided]:
        """What the enabled plugins return from a declared hook, in order. Each is called once, when first asked."""
        return self._runtime.registry.collect(hook)

    def report(self, what: str, error: BaseException) -> None:
        """Log that another's code failed: with no content, or with its traceback if "tracebacks" is set."""
        self._runtime.failures.report(what, error)

    def spawn(self, work: Coroutine[Any, Any, Any], scope: Scope | None = None) -> asyncio.Task[Any]:
        """Run finite work in the background; closing waits for it. With `scope`, so does that scope's next read."""
        return self._runtime.background.spawn(work, scope)

    async def _call(
        self,
        scope: Scope | str,
        prompt: str | Sequence[BaseMessage],
        purpose: str,
        turn: Turn | None,
        schema: type[BaseModel] | None,
    ) -> AIMessage:
        from langchain_core.messages import HumanMessage

        messages = [HumanMessage(prompt)] if isinstance(prompt, str) else prompt
        model = self._runtime.models.require(Scope(scope))
        return await self._runtime.models.call(ModelCall(model, messages, Scope(scope), purpose, turn, schema=schema))


class _NoSettings(BaseModel):
    pass
