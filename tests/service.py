"""The HTTP service under real uvicorn, for tests."""

import asyncio
import json
import os
import socket
import subprocess
import sys
from contextlib import asynccontextmanager, contextmanager
from datetime import UTC, datetime

import httpx
import uvicorn

from dormio import Agent
from dormio.testing import ScriptedModel
from dormio_server import JwtVerifier, create_app, mint

SECRET = "a secret that is long enough for HMAC-SHA256"
ORG, ANA, BEN, RIVAL = "org:acme", "org:acme/user:ana", "org:acme/user:ben", "org:rival/user:ana"
NOON = datetime(2024, 3, 15, 12, tzinfo=UTC)
"""A time to stop the clock at, for tests that a real midnight would break."""


def bearer(scope=ANA, **claims):
    return {"Authorization": f"Bearer {mint(SECRET, scope, **claims)}"}


def sent_events(response):
    return [json.loads(line.removeprefix("data: ")) for line in response.text.splitlines() if line.startswith("data:")]


@asynccontextmanager
async def running(app):
    """A client of the app, signed in as Ana."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False))
        task = asyncio.create_task(server.serve([listener]))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        try:
            while not server.started:
                assert not task.done()
                await asyncio.sleep(0.01)
            async with httpx.AsyncClient(base_url=f"{url}/api/v1", headers=bearer(), timeout=60) as client:
                client.url, client.server = url, server
                yield client
        finally:
            server.should_exit = True
            await task


@asynccontextmanager
async def serving(parts, *script, config=None, **arguments):
    model = arguments.pop("model", ScriptedModel(*script))
    # With the scheduler, memory could sleep by itself in the middle of a test.
    config = {"enable": ["budgets", "traces"], "disable": ["scheduler"]} | (config or {})
    agent = Agent(model, **parts, config=config, **arguments)
    async with running(create_app(agent, JwtVerifier(SECRET))) as client:
        client.agent, client.model = agent, model
        yield client


@contextmanager
def process(**variables):
    """`dormio serve` in the current folder; yields the process and its address."""
    command = [sys.executable, "-m", "dormio", "serve", "--port", "0"]
    with subprocess.Popen(command, env=os.environ | variables, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server, server.stdout.readline().split()[-1]
        finally:
            server.terminate()
