"""The router, and the app that `dormio serve` runs."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.middleware.cors import CORSMiddleware
from importlib_metadata import version
from starlette.exceptions import HTTPException

from dormio import SYSTEM, Agent, ConfigError, DormioError, Provided
from dormio_console.pages import console_router, screens_router
from dormio_server.access import Verifier
from dormio_server.failures import Failure, Refusal, refusal_for
from dormio_server.hooks import screens_of
from dormio_server.mounting import mount, routes_of


def create_router(agent: Agent, verifier: Verifier, *, history: bool = True) -> APIRouter:
    """Every route, for your own app, which must keep the agent open (`async with agent`) while it serves.

    `verifier` turns a bearer token into a `Caller`, or None to refuse it. `history=False` leaves out `/chats`.
    """
    screens = screens_of(agent.memory.host("server"))
    router = _api(agent, verifier, screens, history)
    router.include_router(screens_router(screens))  # here, because `console_router` knows no agent
    return router


def _api(agent: Agent, verifier: Verifier, screens: list[Provided], history: bool = True) -> APIRouter:
    if not callable(verifier):
        raise ConfigError("there is no unauthenticated mode: give a verifier, such as JwtVerifier(secret)")
    host = agent.memory.host("server")
    router = APIRouter(responses={"4XX": {"model": Failure}, "5XX": {"model": Failure}})
    for route in routes_of(host, screens):
        if history or not route.path.startswith("/api/v1/chats"):
            mount(router, route, agent, verifier)

    @router.get("/health", tags=["health"], operation_id="health")
    async def health() -> dict[str, str]:
        """The process is alive."""
        return {"status": "ok"}

    @router.get("/ready", tags=["health"], operation_id="ready", response_model=dict[str, str])
    async def ready() -> dict[str, str] | Response:
        """The store answers."""
        try:
            await host.state.get(SYSTEM, "ready")
        except DormioError:
            return Refusal(503, "store", "the store does not answer").response()
        return {"status": "ok"}

    return router


def create_app(agent: Agent, verifier: Verifier) -> FastAPI:
    """The API and the console. The app opens the agent, and on shutdown closes it, which finishes its work."""

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with agent:
            yield

    async def unrouted(request: Request, error: Exception) -> Response:
        return refusal_for(error).response()

    # FastAPI's own documentation pages load from a CDN.
    app = FastAPI(title="Dormio", version=version("dormio"), lifespan=lifespan, docs_url=None, redoc_url=None)
    app.add_exception_handler(HTTPException, unrouted)
    settings = agent.memory.host("server").settings
    if settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.cors_origins,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=["Retry-After", "X-Should-Retry", "Content-Disposition"],
        )
    if settings.console:
        app.include_router(create_router(agent, verifier))
        app.include_router(console_router())
    else:
        app.include_router(_api(agent, verifier, screens=[]))
    return app
