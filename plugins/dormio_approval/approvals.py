"""One state entry for each paused conversation, and signed tokens that name a pause in it."""

from __future__ import annotations

import secrets
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from itsdangerous import BadData, URLSafeSerializer
from pydantic import BaseModel

from dormio import SYSTEM, Host, InputError, Pause, PauseError, Scope, Turn, conform, stable_id
from dormio_approval.checkpoints import PAUSE, Checkpoints, Settings

ANSWERS = ("approve", "reject", "edit", "provide_result")
USED = "this pause has been answered, withdrawn or has expired"
GRACE_SECONDS = 30 * 24 * 3600
"""How long an expired pause is kept, so that the conversation's next message can still reject its calls."""


class Held(BaseModel):
    pauses: Sequence[Pause]
    """With the kernel's own tokens, which answer nothing until they are signed."""
    turn: Any


class Approvals:
    name = "approval"

    def __init__(self, host: Host[Settings]) -> None:
        self._host = host
        self._checkpoints = None if host.settings.checkpointer is None else Checkpoints(host)
        self._secret = host.config.secret and host.config.secret.get_secret_value()

    async def hold(self, turn: Turn, pauses: Sequence[Pause], saved: Any) -> Sequence[Pause]:
        key, value = _key(turn.conversation), Held(pauses=pauses, turn=saved).model_dump(mode="json")
        ttl, about = turn.settings.pause_timeout + GRACE_SECONDS, [record.id for record in turn.messages]
        await self._host.state.put(turn.scope, key, None if self._checkpoints else value, ttl=ttl, about=about)
        if self._checkpoints:
            await self._checkpoints.put(turn.scope, key, value)
        return await self._signed(turn.scope, turn.conversation, pauses)

    async def waiting(self, scope: Scope, conversation: str) -> Sequence[Pause]:
        held, _ = await self._load(scope, conversation)
        return await self._signed(scope, conversation, self._open(held)) if held else ()

    async def conversation(self, scope: Scope, token: str) -> str:
        return (await self._read(scope, token))[0]

    async def claim(self, scope: Scope, token: str, answer: str, args: Any, result: Any) -> tuple[str, Any]:
        conversation, nonce = await self._read(scope, token)
        held, version = await self._load(scope, conversation)
        if not held or not (pause := next((pause for pause in self._open(held) if pause.token == nonce), None)):
            raise PauseError(USED)
        self._check(scope, pause, answer, args, result)
        await self._take(scope, conversation, version)
        return pause.call_id, held.turn

    async def withdraw(self, scope: Scope, conversation: str) -> Any:
        held, version = await self._load(scope, conversation)
        if version:  # even if the turn itself is in a checkpointer that this replica lacks
            await self._take(scope, conversation, version)
        return held and held.turn

    def _open(self, held: Held) -> list[Pause]:
        return [pause for pause in held.pauses if pause.expires_at > self._host.now()]

    def _check(self, scope: Scope, pause: Pause, answer: str, args: Any, result: Any) -> None:
        if answer not in ANSWERS:
            raise PauseError(f"the answer must be one of {', '.join(ANSWERS)}")
        asks = pause.returns is not None
        trusted = pause.kind == "client" or self._host.config.for_scope(scope).trust_edits
        if (answer == "edit" and not trusted) or (answer == "provide_result" and not (trusted or asks)):
            raise PauseError(f'"{answer}" is accepted only for client tools, unless trust_edits is set')
        if asks and answer in ("approve", "edit"):
            raise PauseError(f'"{pause.name}" asks for a value; answer with provide_result or reject')
        if answer == "edit" and not isinstance(args, dict):
            raise PauseError('"edit" needs args')
        try:
            if answer == "edit" and (tool := self._host.memory.registry.tools.get(pause.tool)):
                tool.check(args)
            if answer == "provide_result" and pause.returns:
                conform(pause.returns, result)
        except InputError as error:
            raise PauseError(str(error)) from None

    async def _load(self, scope: Scope, conversation: str) -> tuple[Held | None, int]:
        if not (entry := await self._host.state.get(scope, _key(conversation))):
            return None, 0
        value = entry.value or (self._checkpoints and await self._checkpoints.get(scope, entry.key))
        return Held.model_validate(value) if value else None, entry.version

    async def _take(self, scope: Scope, conversation: str, version: int) -> None:
        if not await self._host.state.delete(scope, _key(conversation), expect=version):
            raise PauseError(USED)
        if self._checkpoints:
            await self._checkpoints.delete(scope, _key(conversation))

    async def _signed(self, scope: Scope, conversation: str, pauses: Sequence[Pause]) -> list[Pause]:
        signer = await self._signer(scope)
        return [replace(pause, token=signer.dumps([conversation, pause.token])) for pause in pauses]

    async def _read(self, scope: Scope, token: str) -> tuple[str, str]:
        """The conversation and the kernel's token that a signed token names."""
        try:
            conversation, nonce = (await self._signer(scope)).loads(token)
        except (BadData, TypeError, UnicodeError):
            raise PauseError("this is not a pause token of this scope") from None
        return conversation, nonce

    async def _signer(self, scope: Scope) -> URLSafeSerializer:
        if not self._secret:
            self._secret = await self._host.state.update(
                SYSTEM, "secret", lambda old: old or secrets.token_hex(32), content=False
            )
        return URLSafeSerializer(str(self._secret), salt=f"dormio.pause:{scope}")


def _key(conversation: str) -> str:
    return PAUSE + stable_id(conversation)
