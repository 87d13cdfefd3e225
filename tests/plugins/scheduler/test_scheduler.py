import asyncio
import json
import signal
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest
from tests.plugins.deep_sleep.sleeping import ANA, Clock, Phase, texts

from dormio import SYSTEM, Agent, Changes, ConfigError, Memory
from dormio.testing import ScriptedModel, plugin
from dormio_deep_sleep import Runs
from dormio_scheduler import failed_jobs, workers

# A worker process in which one phase fails while a file named "broken" exists.
WORKER = """
import pathlib
from dormio import cli
from dormio_deep_sleep.risk import TagRisk

tag = TagRisk.run

async def run(self, sleep):
    if pathlib.Path("broken").exists():
        raise RuntimeError("private")
    return await tag(self, sleep)

TagRisk.run = run
cli.main()
"""


async def until(condition):
    async with asyncio.timeout(120):
        while not (result := await condition()):
            await asyncio.sleep(0.05)
    return result


def watching(seen):
    async def watch(sleep):
        seen.append((str(sleep.scope), sleep.nap))
        return Changes()

    return [plugin(phases=[Phase("watch", watch, nap=True)])]


@pytest.fixture
def start_worker(tmp_path):
    (tmp_path / "dormio.toml").write_text('embedder = "off"\n[plugins.scheduler]\nretries = 1\nretry_seconds = 0\n')
    started = []

    def start(store, *options):
        command = [sys.executable, "-c", WORKER, "worker", "--store", store, *options]
        started.append(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


async def finished(process):
    output, errors = await asyncio.to_thread(process.communicate)
    assert "Traceback" not in errors and "private" not in errors
    return output


async def test_a_nap_follows_every_few_turns_of_a_scope(parts):
    seen, config = [], {"plugins": {"scheduler": {"nap_every": 3}}}
    async with Agent(ScriptedModel(), **parts, config=config, plugins=watching(seen)) as agent:
        for scope in (ANA, "user:bo", ANA, "user:bo"):
            await agent.run("Hello", scope=scope)
        await agent.memory.flush()
        assert seen == []
        await agent.run("Hello", scope=ANA)
    assert seen == [(ANA, True)]


async def test_the_night_comes_in_its_time_zone_once_for_two_processes_and_only_for_scopes_with_work(tmp_path):
    seen, clock, night = [], Clock(), datetime(2025, 7, 1, 1, tzinfo=UTC)
    clock.now = night - timedelta(seconds=0.1)
    config = {
        "plugins": {"scheduler": {"timezone": "Europe/Oslo"}},
        "tenants": {"org:lima": {"plugins": {"scheduler": {"timezone": "America/Lima"}}}},
    }
    parts = {"store": str(tmp_path / "m.db"), "embedder": "off", "config": config, "clock": clock}
    async with Memory.open(**parts) as memory:
        for scope in (ANA, "user:rested", "org:lima/user:luz"):
            await memory.remember(scope, "Is allergic to nuts")
        await memory.sleep("user:rested")

    async def is_marked_now():
        marks = await memory.host("scheduler").state.scan(SYSTEM, prefix="night/0 3 * * */Europe")
        return [mark.value for mark in marks] == [clock.now.isoformat()]

    async with Memory.open(**parts, plugins=watching(seen)) as memory, Memory.open(**parts, plugins=watching(seen)):
        await until(is_marked_now)
        clock.now = night
        await until(is_marked_now)
    assert seen == [(ANA, False)]


@pytest.mark.parametrize("settings", [{"cron": "at three"}, {"cron": "0 0 31 2 *"}, {"timezone": "Mars/Olympus"}])
def test_a_bad_schedule_is_refused_at_once(settings):
    with pytest.raises(ConfigError, match=next(iter(settings))):
        Memory.open(config={"plugins": {"scheduler": settings}})


async def test_one_pass_sleeps_what_is_due_and_a_second_finds_nothing(store, start_worker):
    long_ago = datetime.now(UTC) - timedelta(days=8)
    async with Memory.open(store, embedder="off", clock=lambda: long_ago) as memory:
        await memory.remember("user:idle", "Likes tea")
        await memory.sleep("user:idle")
        await memory.remember(ANA, "Likes tea")
    assert [json.loads(await finished(start_worker(store, "--once", "--json")))["done"] for _ in range(2)] == [2, 0]


async def test_workers_finish_every_scope_once_though_one_is_killed(postgres_store, start_worker, monkeypatch):
    monkeypatch.setenv("DORMIO_PLUGINS__SCHEDULER__HEARTBEAT_SECONDS", "3")
    scopes = [f"user:{n}" for n in range(12)]
    async with Memory.open(postgres_store, embedder="off") as memory:
        for scope in scopes:
            await memory.remember(scope, "Owns a canoe", at=datetime.now(UTC) - timedelta(days=31))
        victim = start_worker(postgres_store, "--once")
        await until(lambda: Runs(memory).list(scopes[0]))
        others = [start_worker(postgres_store, "--once") for _ in range(2)]
        victim.kill()
        for worker in others:
            await finished(worker)
        importances = [round(fact.importance, 3) for scope in scopes for fact in await memory.find(scope)]
        assert importances == [0.474] * len(scopes)
        assert await failed_jobs(memory) == []


async def test_a_job_is_retried_then_kept_and_can_be_run_again(postgres_store, start_worker, tmp_path):
    async with Memory.open(postgres_store, embedder="off") as memory:
        assert await failed_jobs(memory) == []
        await memory.remember(ANA, "Likes tea")
        (tmp_path / "broken").touch()
        assert await finished(start_worker(postgres_store, "--once")) == "0 done, 1 failed.\n"
        [job] = await failed_jobs(memory)
        assert (job.scope, job.attempts, job.error) == (ANA, 2, 'phase "tag_risk": RuntimeError')
        (tmp_path / "broken").unlink()
        await finished(start_worker(postgres_store, "--retry", str(job.id)))
        assert await finished(start_worker(postgres_store, "--once")) == "1 done, 0 failed.\n"
        assert await failed_jobs(memory) == []


async def test_a_worker_beats_takes_naps_keeps_the_schedule_and_stops_cleanly(
    postgres_store, start_worker, monkeypatch
):
    config, seen = {"plugins": {"scheduler": {"nap_every": 1}}}, []
    monkeypatch.setenv("DORMIO_PLUGINS__SCHEDULER__CRON", "* * * * * */3")
    async with Agent(ScriptedModel(), store=postgres_store, config=config, plugins=watching(seen)) as agent:
        memory, worker = agent.memory, start_worker(postgres_store)
        await until(lambda: workers(memory))
        await agent.run("Hello", scope=ANA)
        for text in ("Likes tea", "Bakes bread", "Plays chess"):
            await memory.remember(ANA, text)
        await until(lambda: texts(memory, "summary"))
        worker.send_signal(signal.SIGTERM)
        await finished(worker)
        assert (worker.returncode, await workers(memory), seen) == (0, [], [])
