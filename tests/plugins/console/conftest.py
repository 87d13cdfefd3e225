from contextlib import AsyncExitStack

import pytest_asyncio
from tests.plugins.console.harness import SECRET, Console, chromium, require_chromium, serving

from dormio import Agent
from dormio.testing import ScriptedModel, WordEmbedder
from dormio_server import JwtVerifier, create_app


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def browser():
    require_chromium()
    async with chromium() as browser:
        yield browser


@pytest_asyncio.fixture(loop_scope="module")
async def start(browser, tmp_path):
    """Serves an agent with this script, or with no model, and opens a page on it. No page may have a fault."""
    consoles = []
    async with AsyncExitStack() as stack:

        async def start(
            *script, tools=(), given=(), app=create_app, prefix="", page=None, signed_in=True, now=None, **config
        ):
            # With the scheduler, memory would sleep by itself in the middle of a test.
            config["disable"] = ["scheduler", *config.get("disable", ())]
            model = config.pop("model", ScriptedModel(*script) if script else None)
            parts = {"store": tmp_path / "memory.db", "embedder": WordEmbedder()}
            if clock := config.pop("clock", now and (lambda: now)):
                parts["clock"] = clock
            agent = Agent(model, tools=tools, plugins=given, config=config, **parts)
            url = await stack.enter_async_context(serving(app(agent, JwtVerifier(SECRET))))
            usual = {"locale": "en-US", "timezone_id": "UTC", "reduced_motion": "reduce"}
            context = await browser.new_context(**usual | (page or {}))
            stack.push_async_callback(context.close)
            console = Console(await context.new_page(), url + prefix)
            consoles.append(console)
            if now:
                await context.clock.set_fixed_time(now)
            if signed_in:
                await console.sign_in()
            return console, agent.memory

        yield start
        faults = [fault for console in consoles for fault in console.faults]
    assert faults == []
