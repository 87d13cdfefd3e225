"""`with_memory` round an OpenAI or Anthropic client.

`create`, `parse`, `stream` and the tool runners all send through the client's `post`, so a copy of the client gets a
`post` of its own. It stays an instance of its class, and so do its responses and streams.
"""

from __future__ import annotations

import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import aclosing, closing
from typing import Any

from dormio import ConfigError, Scope
from dormio_adapters.adapter import Adapter, Call
from dormio_adapters.apis import Api, api_at
from dormio_adapters.history import Message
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
        parsed._iterator = (_watched if blocking else _awatched)(parsed._iterator, api, call)
    else:
        await _observe(api, call, api.said(parsed))
    return response


def _watched(events: Any, api: Api, call: Call) -> Iterator[Any]:
    """The reply is stored before its last event is given, since a reader may stop there."""
    reply = None
    with closing(events):
        for event in events:
            if reply is None and (reply := api.streamed(event)) is not None:
                run_blocking(_observe(api, call, reply))
            yield event


async def _awatched(events: Any, api: Api, call: Call) -> AsyncIterator[Any]:
    reply = None
    async with aclosing(events):
        async for event in events:
            if reply is None and (reply := api.streamed(event)) is not None:
                await _observe(api, call, reply)
            yield event


async def _observe(api: Api, call: Call, reply: list[Message]) -> None:
    await call.learn(reply, await call.check(reply, "observe"), api.known_as)


async def _result(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value
