import asyncio
import inspect
import os
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from pathlib import Path

import pytest

import dormio
from dormio import Changes, DormioError, ErasedError, InputError, NotFoundError, Query, Record, StoreError, tool
from dormio.blocking import Agent, Blocking, Memory
from dormio.events import Done
from dormio.testing import ScriptedModel, calls, plugin

ANA = "user:ana"
ROOT = Path(__file__).parents[2]


def texts(memory, scope=ANA):
    return sorted(record.text for record in memory.find(scope, Query(kinds=("fact",))))


def run_program(code, *arguments):
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True, timeout=400)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


def test_a_memory_has_the_results_and_errors_of_the_async_one(parts):
    with Memory.open(**parts) as memory:
        kept = memory.remember(ANA, "Keeps bees", always=True)
        assert memory.recall(ANA, "bees")[0].record.id == kept.id
        assert isinstance(memory.briefing(ANA, "bees"), dormio.Briefing)
        assert [row["type"] for row in memory.export(ANA)] == ["dormio", "record"]
        assert memory.now().tzinfo and memory.settings.store == parts["store"]
        with pytest.raises(NotFoundError):
            memory.get(ANA, "nothing")
    with pytest.raises(DormioError, match="closed"):
        memory.find(ANA)
    with memory:
        with memory:
            pass
        assert texts(memory) == ["Keeps bees"]


def test_a_store_that_cannot_be_opened_is_tried_again(tmp_path):
    (folder := tmp_path / "memory.db").mkdir()
    memory = Memory.open(str(folder), embedder="off")
    with pytest.raises(StoreError, match="folder"):
        memory.find(ANA)
    folder.rmdir()
    assert memory.find(ANA) == []
    memory.close()


def test_an_agent_runs_streams_and_shares_its_memory(parts):
    with Agent(ScriptedModel("Noted, and with pleasure."), **parts) as agent:
        assert agent.run("I live in Porto.", scope=ANA).text == "Noted, and with pleasure."
        assert "".join(agent.stream_text("Thanks", scope=ANA)) == "Noted, and with pleasure."
        assert isinstance(list(agent.stream("Bye", scope=ANA))[-1], Done)
        assert "Porto" in agent.memory.context(ANA, "Porto")
        with pytest.raises(InputError):
            agent.stream(" ", scope=ANA)


def test_closing_a_stream_cancels_its_turn(parts):
    asked, cancelled = threading.Event(), threading.Event()

    class Slow(ScriptedModel):
        async def _astream(self, *args, **options):
            try:
                asked.set()
                await asyncio.sleep(500)
                yield
            finally:
                cancelled.set()

    with Agent(Slow(), **parts) as agent:
        next(events := agent.stream("Hello", scope=ANA))
        assert asked.wait(100)
        events.close()
        assert cancelled.wait(100)


def test_many_threads_open_it_once_and_lose_nothing(parts):
    opened = []

    class Counter:
        name = "counter"

        async def __aenter__(self):
            opened.append(asyncio.current_task())

        async def __aexit__(self, *error):
            opened.append(asyncio.current_task())

    memory = Memory.open(**parts, plugins=[plugin(services=[Counter()])])
    with ThreadPoolExecutor(16) as threads:
        list(threads.map(lambda n: memory.remember(f"user:{n % 4}", f"Owns locker {n}"), range(32)))
    assert [len(texts(memory, f"user:{n}")) for n in range(4)] == [8] * 4
    memory.close()
    assert opened == [opened[0]] * 2


async def test_it_works_inside_a_running_loop(parts):
    with Memory.open(**parts) as memory:
        memory.remember(ANA, "Keeps bees")
        assert texts(memory) == ["Keeps bees"]


def test_a_plain_tool_may_call_it_and_sees_the_callers_context(parts):
    request, seen = ContextVar("request"), []

    @tool
    def look() -> str:
        """Look."""
        seen.append((request.get(), texts(agent.memory)))
        return "seen"

    with Agent(ScriptedModel(calls("look"), "Done."), tools=[look], **parts) as agent:
        agent.memory.remember(ANA, "Keeps bees")
        request.set("r1")
        agent.run("Look", scope=ANA)
    assert seen == [("r1", ["Keeps bees"])]


def test_a_call_from_its_own_loop_is_refused_and_an_exit_there_does_not_end_the_loop(parts):
    async def deadlock(twin):
        memory.find(ANA)

    async def leave(twin):
        sys.exit(3)

    with Memory.open(**parts) as memory:
        with pytest.raises(DormioError, match="its own event loop"):
            memory.call(deadlock)
        with pytest.raises(SystemExit):
            memory.call(leave)
        assert memory.find(ANA) == []


def test_closing_waits_for_a_call_under_way(parts):
    begun = threading.Event()

    async def slowly(twin):
        begun.set()
        await asyncio.sleep(0.2)
        return await twin.remember(ANA, "Keeps bees")

    with ThreadPoolExecutor(1) as thread, Memory.open(**parts) as memory:
        late = thread.submit(memory.call, slowly)
        assert begun.wait(100)
    assert late.result().text == "Keeps bees"


def test_a_fence_holds_for_the_calls_inside_it(parts):
    with Memory.open(**parts) as memory, ThreadPoolExecutor(1) as other:
        with memory.fence(ANA):
            other.submit(memory.erase, ANA).result()
            with pytest.raises(ErasedError):
                memory.commit(ANA, Changes(add=[Record(text="Keeps bees")]))
        assert memory.remember(ANA, "Keeps hens")


FORKS = """
import os, sys
from dormio.blocking import Memory
memory = Memory.open(sys.argv[1], embedder="off")
memory.remember("user:ana", "From the parent")
(written, tell_parent), (closed, tell_child) = os.pipe(), os.pipe()
for worker in range(2):
    if not os.fork():
        memory.remember("user:ana", f"Early from worker {worker}")
        os.write(tell_parent, b".")
        os.read(closed, 1)
        memory.remember("user:ana", f"Late from worker {worker}")
        os._exit(0)
os.read(written, 1), os.read(written, 1)
memory.remember("user:ana", "From the parent again")
memory.close()
os.write(tell_child, b"..")
print(os.wait()[1], os.wait()[1])
assert "langgraph" not in sys.modules
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")
def test_forked_workers_keep_their_writes_though_the_parent_used_it_and_then_closes(store):
    assert run_program(FORKS, store) == ["0", "0"]
    with Memory.open(store, embedder="off") as memory:
        assert len(texts(memory)) == 6


NEVER_CLOSED = """
import asyncio, sys
from dormio.blocking import Memory
async def later(memory):
    await asyncio.sleep(0.3)
    await memory.remember("user:ana", "Keeps bees")
async def start(memory):
    memory.host("hybrid").spawn(later(memory))
memory = Memory.open(sys.argv[1], embedder="off")
memory.call(start)
next(unfinished := memory.export("user:ana"))
"""


def test_the_programs_end_waits_for_background_work(store):
    run_program(NEVER_CLOSED, store)
    with Memory.open(store, embedder="off") as memory:
        assert texts(memory) == ["Keeps bees"]


def test_a_new_async_method_appears_by_itself():
    class Newer(dormio.Memory):
        async def count(self, scope):
            """How many."""
            return len(await self.find(scope))

    class Derived(Blocking, of=Newer):
        pass

    with Derived(lambda: Newer.open(embedder="off")) as memory:
        assert (memory.count(ANA), memory.count.__doc__) == (0, "How many.")


@pytest.mark.parametrize(("blocking", "twin"), [(Memory, dormio.Memory), (Agent, dormio.Agent)])
def test_every_public_method_is_listed_for_type_checkers(blocking, twin):
    source = inspect.getsource(blocking)
    public = [name for name, _ in inspect.getmembers(twin, inspect.isfunction) if not name.startswith("_")]
    missing = [name for name in public if not re.search(rf"{name} = (derived|forwarded)\(Async.{name}\)", source)]
    assert not missing, f"add `{missing[0]} = derived(Async.{missing[0]})` to {inspect.getfile(blocking)}"


TYPED = """
from collections.abc import Generator
from typing import assert_type
import dormio
from dormio.blocking import Agent, Memory

with Memory.open(store="m.db") as memory, Agent("openai:gpt", tools=[]) as agent, memory.fence("user:a"):
    assert_type(memory.recall("user:a", "bees", limit=3), list[dormio.Hit])
    assert_type(agent.memory.briefing("user:a"), dormio.Briefing)
    assert_type(agent.run("Hi", scope="user:a"), dormio.Reply)
    assert_type(agent.stream_text("Hi", scope="user:a"), Generator[str, None, None])
    memory.recall("user:a", "bees", limit="3")  # type: ignore[arg-type]
    memory.remember("user:a", "Keeps bees", always="yes")  # type: ignore[arg-type]
    memory.recal  # type: ignore[attr-defined]
    Memory.open(stor="m.db")  # type: ignore[call-arg]
    Agent(tool=[])  # type: ignore[call-arg]
"""


def test_mypy_sees_the_async_signatures(tmp_path):
    (program := tmp_path / "typed.py").write_text(TYPED)
    checked = subprocess.run([sys.executable, "-m", "mypy", program], cwd=ROOT, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout + checked.stderr
