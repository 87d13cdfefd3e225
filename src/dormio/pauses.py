"""Paused turns: what is kept of them, their tokens, and which answers they take."""

from __future__ import annotations

import secrets
from datetime import datetime
from typing import Any, Literal, get_args

from itsdangerous import BadData, URLSafeSerializer
from pydantic import BaseModel, Field

from dormio.actions import checked_args
from dormio.checkpoints import Checkpoints
from dormio.errors import InputError, PauseError
from dormio.events import Pause
from dormio.limits import clean_json
from dormio.records import Record, stable_id
from dormio.runtime import Runtime
from dormio.schemas import conform
from dormio.scope import Scope
from dormio.state import SYSTEM, State
from dormio.turn import Persona

Answer = Literal["approve", "reject", "edit", "provide_result"]
USED = "this pause has been answered, withdrawn or has expired"


class Pending(BaseModel):
    """A tool call that has no result yet."""

    id: str
    name: str
    args: dict[str, Any]
    fault: str | None = None
    """Why the model's call cannot be run at all."""
    kind: Literal["approval", "client", "interrupt"] | None = None
    """What it waits for; None while it is free to go on."""
    nonce: str = ""
    expires_at: datetime | None = None
    interrupt: str | None = None
    payload: Any = None
    result_schema: dict[str, Any] | None = None
    ui: Any = None
    answer: Answer | None = None
    result: Any = None
    answers: dict[str, Any] = Field(default_factory=dict)

    def wait(self, kind: Literal["approval", "client", "interrupt"], until: datetime) -> None:
        self.kind, self.nonce, self.expires_at = kind, secrets.token_urlsafe(12), until


class Saved(BaseModel):
    """All that a turn needs to go on, on any replica. None of it comes from the request that resumes it."""

    run: str
    role: str | None
    persona: Persona | None
    steps: int
    revised: bool
    calls: list[Pending]
    messages: list[Record]
    native: dict[str, dict[str, Any]]
    """By record id, the messages that made calls as the provider sent them: some want their signatures back."""


class Pauses:
    def __init__(self, runtime: Runtime, checkpoints: Checkpoints | None = None) -> None:
        self._runtime = runtime
        self._checkpoints = checkpoints
        self._state = State(runtime, "pauses")
        self._secret = runtime.settings.secret and runtime.settings.secret.get_secret_value()

    async def save(self, scope: Scope, conversation: str, saved: Saved) -> None:
        ttl = self._runtime.settings.for_scope(scope).pause_timeout + 30 * 24 * 3600  # so that it can still be rejected
        key, value = stable_id(conversation), saved.model_dump(mode="json")
        about = [record.id for record in saved.messages]
        await self._state.put(scope, key, None if self._checkpoints else value, ttl=ttl, about=about)
        if self._checkpoints:
            await self._checkpoints.put(scope, key, value)

    async def load(self, scope: Scope, conversation: str) -> tuple[Saved, int] | None:
        if not (entry := await self._state.get(scope, stable_id(conversation))):
            return None
        value = entry.value or (self._checkpoints and await self._checkpoints.get(scope, entry.key))
        return (Saved.model_validate(value), entry.version) if value else None

    async def claim(self, scope: Scope, conversation: str, version: int) -> None:
        """Take the pause before acting on it, so that its tool runs at most once even if two holders race."""
        if not await self._state.delete(scope, stable_id(conversation), expect=version):
            raise PauseError(USED)
        if self._checkpoints:
            await self._checkpoints.delete(scope, stable_id(conversation))

    async def describe(self, scope: Scope, conversation: str, calls: list[Pending]) -> tuple[Pause, ...]:
        signer = await self._signer(scope)
        return tuple(
            Pause(
                signer.dumps([conversation, c.nonce]),
                c.kind,
                c.name,
                c.id,
                c.args,
                c.expires_at,
                c.interrupt,
                c.payload,
                c.ui,
            )
            for c in calls
            if c.kind and c.expires_at
        )

    async def read(self, scope: Scope, token: str) -> tuple[str, str]:
        """The conversation and the nonce that a token names."""
        try:
            conversation, nonce = (await self._signer(scope)).loads(token)
        except (BadData, TypeError, UnicodeError):
            raise PauseError("this is not a pause token of this scope") from None
        return conversation, nonce

    def answer(self, scope: Scope, saved: Saved, nonce: str, answer: str, args: Any, result: Any) -> None:
        """Record the answer on its call, or refuse it and leave the pause as it was."""
        call = next((call for call in saved.calls if call.kind and call.nonce == nonce), None)
        if call is None or (call.expires_at and call.expires_at <= self._runtime.clock()):
            raise PauseError(USED)
        if answer not in get_args(Answer):
            raise PauseError(f"the answer must be one of {', '.join(get_args(Answer))}")
        asks = call.kind == "interrupt" and call.result_schema is not None
        trusted = call.kind == "client" or self._runtime.settings.for_scope(scope).trust_edits
        if (answer == "edit" and not trusted) or (answer == "provide_result" and not (trusted or asks)):
            raise PauseError(f'"{answer}" is accepted only for client tools, unless trust_edits is set')
        if asks and answer in ("approve", "edit"):
            raise PauseError(f'"{call.interrupt}" asks for a value; answer with provide_result or reject')
        try:
            if answer == "edit":
                if not isinstance(args, dict):
                    raise InputError('"edit" needs args')
                tool = self._runtime.registry.tools.get(call.name)
                call.args = clean_json(checked_args(tool, args) if tool else args, "args")
            call.result = clean_json(result, "the result")
            if answer == "provide_result" and call.result_schema:
                conform(call.result_schema, call.result)
        except InputError as error:
            raise PauseError(str(error)) from None
        if call.interrupt and (asks or answer == "approve") and answer != "reject":
            call.answers[call.interrupt], answer = (call.result if asks else True), "approve"
        call.kind, call.answer = None, answer  # type: ignore[assignment]

    async def _signer(self, scope: Scope) -> URLSafeSerializer:
        if not self._secret:
            self._secret = await self._state.update(
                SYSTEM, "secret", lambda old: old or secrets.token_hex(32), content=False
            )
        return URLSafeSerializer(str(self._secret), salt=f"dormio.pause:{scope}")
