"""Requests to the service: their token, their time limit, and sending them again."""

from __future__ import annotations

import asyncio
import inspect
import json
import random
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import aclosing
from typing import Any

import httpx
from pydantic_core import to_jsonable_python

from dormio import ConfigError, InputError, Scope
from dormio_client.failures import error_of, unanswered

Token = str | Callable[[Scope], str | Awaitable[str]]

FIRST_WAIT = 0.25
LONGEST_WAIT = 5.0
_PASSING = (429, 502, 503, 504)
_UNSENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
_TOKEN = re.compile(r"[!-~]+")


class Connection:
    def __init__(self, url: str, token: Token, timeout: float, retries: int) -> None:
        if not (timeout > 0 and retries >= 0):
            raise ConfigError("timeout must be more than 0 seconds, and retries 0 or more")
        self._url = _api_url(url)
        self._service = f"the memory service at {self._url.netloc.decode()}"
        self._token = token if callable(token) else _checked(token)
        self._timeout, self._retries = timeout, retries
        self._clients: dict[asyncio.AbstractEventLoop, httpx.AsyncClient] = {}

    async def close(self) -> None:
        if client := self._clients.pop(asyncio.get_running_loop(), None):
            await client.aclose()

    async def ask(
        self,
        method: str,
        path: str,
        scope: Scope | str,
        body: Mapping[str, Any] | None = None,
        *,
        repeatable: bool = True,
        patience: int = 1,
        if_gone: Any = None,
        **parameters: Any,
    ) -> Any:
        """The answer's JSON. Unless `repeatable`, a request is sent again only when it surely had no effect.

        `if_gone` is the answer when an earlier try may have removed the very thing that is now not found. `patience`
        multiplies the time limit.
        """
        timeout = patience * self._timeout
        request = await self._request(method, path, Scope(scope), body, parameters, timeout)
        may_be_done, tries = False, 0
        while True:
            wait = min(LONGEST_WAIT, FIRST_WAIT * 2**tries) * random.uniform(0.5, 1)
            try:
                async with asyncio.timeout(timeout):
                    response = await self._client().send(request)
            except (httpx.RequestError, TimeoutError) as error:
                failure: Exception = unanswered(error, self._service, timeout)
                may_be_done |= not isinstance(error, _UNSENT)
            else:
                if response.is_success and "json" in response.headers.get("content-type", ""):
                    return response.json()
                if response.status_code == httpx.codes.NOT_FOUND and may_be_done and if_gone is not None:
                    return if_gone
                failure = error_of(response, self._service)
                wait = max(wait, _asked_wait(response))
                if response.status_code not in _PASSING or "x-should-retry" in response.headers or wait > LONGEST_WAIT:
                    raise failure
                may_be_done |= response.status_code != httpx.codes.TOO_MANY_REQUESTS
            if (tries := tries + 1) > self._retries or (may_be_done and not repeatable):
                raise failure
            await asyncio.sleep(wait)

    async def lines(self, path: str, scope: Scope | str) -> AsyncIterator[Any]:
        """An answer in JSON Lines. It is asked for once, and the time limit holds for each read."""
        request = await self._request("GET", path, Scope(scope), None, {}, self._timeout)
        try:
            async with aclosing(await self._client().send(request, stream=True)) as response:
                if not (response.is_success and "ndjson" in response.headers.get("content-type", "")):
                    await response.aread()
                    raise error_of(response, self._service)
                rest = b""
                async for chunk in response.aiter_bytes():  # `aiter_lines` also splits a text at U+2028
                    *whole, rest = (rest + chunk).split(b"\n")
                    for line in whole:
                        yield json.loads(line)
        except httpx.RequestError as error:
            raise unanswered(error, self._service, self._timeout) from None

    async def _request(
        self,
        method: str,
        path: str,
        scope: Scope,
        body: Mapping[str, Any] | None,
        parameters: Mapping[str, Any],
        timeout: float,
    ) -> httpx.Request:
        token = self._token(scope) if callable(self._token) else self._token
        token = _checked(await token if inspect.isawaitable(token) else token)
        try:
            content = None if body is None else json.dumps(body, default=to_jsonable_python, ensure_ascii=False)
        except (TypeError, ValueError, RecursionError):
            raise InputError("an argument holds a value that JSON cannot") from None
        return self._client().build_request(
            method,
            path,
            params={"scope": str(scope), **parameters},
            headers={"Authorization": f"Bearer {token}", "Content-Type": "application/json"},
            content=content and content.encode(errors="backslashreplace"),  # a lone surrogate, as JSON's own escape
            timeout=httpx.Timeout(timeout, connect=self._timeout),
        )

    def _client(self) -> httpx.AsyncClient:
        """Connections belong to the event loop that made them."""
        if (loop := asyncio.get_running_loop()) not in self._clients:
            self._clients = {each: client for each, client in self._clients.items() if not each.is_closed()}
            self._clients[loop] = httpx.AsyncClient(base_url=self._url)
        return self._clients[loop]


def _api_url(url: str) -> httpx.URL:
    try:
        parsed = httpx.URL(f"{str(url).strip().rstrip('/').removesuffix('/api/v1')}/api/v1")
        if parsed.scheme in ("http", "https") and parsed.host and not (parsed.userinfo or parsed.query):
            return parsed
    except httpx.InvalidURL:
        pass
    raise ConfigError("the service's URL must be like https://memory.example.com, with no password or query")


def _checked(token: object) -> str:
    if not (isinstance(token, str) and _TOKEN.fullmatch(token.strip())):
        raise ConfigError("the token must be one word of ASCII, such as `dormio token` prints")
    return token.strip()


def _asked_wait(response: httpx.Response) -> float:
    seconds = response.headers.get("retry-after", "")
    return float(seconds) if seconds.isdecimal() else 0
