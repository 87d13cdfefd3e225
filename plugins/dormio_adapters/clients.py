"""`with_memory` round an OpenAI or Anthropic client.

`create`, `parse`, `stream` and the tool runners all send through the client's `post`, so a copy of the client gets a
`post` of its own. It stays an instance of its class, and so do its responses and streams.
"""

from __future__ import annotations

import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import aclosing, closing
from typing import Any

from dormio import ConfigError, ModelError, Scope
from dormio_adapters.adapter import Adapter, Call
from dormio_adapters.apis import Api, api_at
from dormio_adapters.link import run_blocking

RAW_RESPONSE = "X-Stainless-Raw-Response"


def wrap(client: Any, adapter: Adapter, scope: Scope, conversation: str | None) -> Any:
    if not (hasattr(client, "post") and hasattr(client, "copy")):
        raise ConfigError(f"with_memory takes the client itself, such as OpenAI(), not {type(client).__name__}")
    return _equipped(type(client).copy(client), adapter, scope, conversation)  # a twin's own `copy` keeps its scope


def _equipped(twin: Any, adapter: Adapter, scope: Scope, conversation: str | None) -> Any:
    plain_post, plain_copy = twin.post, twin.copy
    blocking = not inspect.iscoroutinefunction(plain_post)

    async def post(path: str, **request: Any) -> Any:
        if (kind := api_at(path)) is None or not isinstance(request.get("body"), dict):
            return await _result(plain_post(path, **request))
        api = kind(request["body"])
        call = adapter.call(scope, conversation, api.messages(), api.tools, follows=api.follows, blocking=blocking)
        await call.brief()
        raw = request.get("options", {}).get("headers", {}).get(RAW_RESPONSE)

        async def send() -> Any:
            return await _result(plain_post(path, **request | {"body": api.informed(call)}))

        return await _exchange(api, call, send, raw, blocking)

    twin.post = (lambda path, **request: run_blocking(post(path, **request))) if blocking else post
    twin.copy = twin.with_options = lambda **options: _equipped(plain_copy(**options), adapter, scope, conversation)
    return twin


async def _exchange(api: Api, call: Call, send: Callable[[], Awaitable[Any]], raw: str | None, blocking: bool) -> Any:
    """`raw` is `true` under `with_raw_response`, and `stream` under `with_streaming_response`."""
    if not (raw or api.body.get("stream") or api.is_structured()):
        response, findings = await call.answer(send, api.said, "revise")
        await call.learn(api.said(response), findings, api.known_as)
        if findings.action == "refused":
            api.replace_text(response, findings.refusal)
        return response
    response = await send()
    if raw == "stream":  # its bytes are the caller's to read
        call.end([])
        return response
    parsed = await _result(response.parse()) if raw else response
    if api.body.get("stream"):
        parsed._iterator = (_watched if blocking else _awatched)(parsed._iterator, _Watch(api, call))
    else:
        await call.learn(reply := api.said(parsed), await call.check(reply, "observe"), api.known_as)
    return response


class _Watch:
    """Takes a stream's events, and holds them back while the reply may yet be refused."""

    def __init__(self, api: Api, call: Call) -> None:
        self._api, self._call, self._has_ended = api, call, False
        self._holds = call.is_enforced and not api.is_structured()
        self._held: list[Any] = []

    async def take(self, event: Any) -> list[Any]:
        """The events to pass on. The reply is stored before its last one, since a reader may stop there."""
        self._held.append(event)
        if not self._has_ended and (reply := self._api.streamed(event)) is not None:
            self._has_ended = True
            findings = await self._call.check(reply, "refuse" if self._holds else "observe")
            await self._call.learn(reply, findings, self._api.known_as)
            if findings.action == "refused":
                self._held = self._api.with_streamed_text(self._held, findings.refusal)
        if self._holds and not self._has_ended:
            return []
        events, self._held = self._held, []
        return events

    def end(self) -> None:
        if self._held:
            raise ModelError("the stream broke off before its reply could be checked")


def _watched(events: Any, watch: _Watch) -> Iterator[Any]:
    with closing(events):
        for event in events:
            yield from run_blocking(watch.take(event))
    watch.end()


async def _awatched(events: Any, watch: _Watch) -> AsyncIterator[Any]:
    async with aclosing(events):
        async for event in events:
            for passed in await watch.take(event):
                yield passed
    watch.end()


async def _result(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value
