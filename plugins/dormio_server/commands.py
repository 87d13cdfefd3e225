"""`dormio serve` and `dormio token`."""

import secrets
import socket
import sys
from typing import Annotated

import typer

from dormio import SYSTEM, ConfigError, Memory, Scope
from dormio.cli import LOCAL_SCOPE, ScopeOption, StoreOption
from dormio_doctor.safety import is_loopback
from dormio_server.access import configured_verifier, mint, require_extra
from dormio_server.settings import SHUTDOWN_SECONDS, Settings

LINK_HOURS = 7 * 24


async def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    host: Annotated[str, typer.Option(help="Any but a loopback address needs DORMIO_SECRET or a JWKS.")] = "127.0.0.1",
    model: Annotated[str | None, typer.Option(help="provider:name; also DORMIO_MODEL.")] = None,
    store: StoreOption = None,
    scope: Annotated[str, typer.Option(help="Whom the printed link signs in.")] = LOCAL_SCOPE,
) -> None:
    """Serve the HTTP API and the console."""
    require_extra("fastapi", "jwt", "networkx", "sse_starlette", "uvicorn")
    import uvicorn

    from dormio import Agent
    from dormio_server.app import create_app

    memory, scope = Memory.open(store), Scope(scope)
    settings: Settings = memory.host("server").settings
    unconfigured = not (memory.settings.secret or settings.jwks_url)
    if unconfigured and not is_loopback(host):
        raise ConfigError(f"to listen on {host}, set DORMIO_SECRET or the server plugin's jwks_url")

    agent = Agent(model, store=store, config={"enable": [*memory.settings.enable, "budgets", "traces"]})
    async with agent.memory:  # a store that cannot be opened is reported here, in one line
        secret = await _secret(agent.memory) if memory.settings.secret or unconfigured else None
        agent.memory.host("server").model(scope)
    app = create_app(agent, configured_verifier(memory, secret))

    with listen(host, port) as listener:
        address = address_of(listener, host)
        print(f"Dormio is serving at {address}", flush=True)
        if secret and unconfigured:
            print(f"Sign in: {address}/#token={mint(secret, scope, role='owner', hours=LINK_HOURS)}", flush=True)
        # No access log: a query string may hold what someone searched their memory for.
        config = uvicorn.Config(app, log_level="warning", access_log=False, timeout_graceful_shutdown=SHUTDOWN_SECONDS)
        await uvicorn.Server(config).serve([listener])


async def token(
    scope: ScopeOption = LOCAL_SCOPE,
    role: Annotated[str | None, typer.Option(help="admin, owner, or a role that your tools name.")] = None,
    subject: Annotated[str | None, typer.Option(help="Who it is for, as the audit log will name them.")] = None,
    hours: Annotated[float, typer.Option(min=0, max=24 * 3660, help="How long it lasts.")] = 24,
    store: StoreOption = None,
) -> None:
    """Print a bearer token for the HTTP API."""
    require_extra("jwt")
    memory, scope = Memory.open(store), Scope(scope)
    if memory.settings.secret:
        secret = await _secret(memory)
    else:
        async with memory:
            secret = await _secret(memory)
        print("No DORMIO_SECRET is set: this token is for a local `dormio serve` on the same store.", file=sys.stderr)
    print(mint(secret, scope, role=role, subject=subject, hours=hours))


async def _secret(memory: Memory) -> str:
    if memory.settings.secret:
        return memory.settings.secret.get_secret_value()
    state = memory.host("server").state
    return str(await state.update(SYSTEM, "secret", lambda old: old or secrets.token_urlsafe(48), content=False))


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise ConfigError(f"cannot listen on {host}:{port}: {str(error.strerror).partition(' (')[0]}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address_of(listener: socket.socket, host: str) -> str:
    return f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
