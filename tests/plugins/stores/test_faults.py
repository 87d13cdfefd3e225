import asyncio
import multiprocessing
import os
import random
import shutil
import subprocess
import tempfile
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest
from tests.plugins.stores import writer
from tests.postgres_server import AS_USER, ask, with_database

from dormio import Memory, Query, StoreError, installed
from dormio.testing import WordEmbedder

ANA = writer.SCOPE
# So that a killed writer's successor starts at once.
PRELOADED = ["pytest", "dormio.testing", "dormio.cli", "dormio_sqlite.store", "dormio_postgres.store"]
PRELOADED += [points[0].module for points in installed().values()]


class Writers:
    def __init__(self, store, folder):
        self.store = store
        self.logs = [folder / f"w{number}" for number in range(4)]
        self.context = multiprocessing.get_context("forkserver")
        self.context.set_forkserver_preload(PRELOADED)
        self.running = {}

    def start(self, log):
        self.running[log] = self.context.Process(target=writer.main, args=(self.store, log))
        self.running[log].start()

    def kill(self, log):
        process = self.running.pop(log)
        process.kill()
        process.join()

    async def progress(self, log):
        before = len(writer.acknowledged(log))
        async with asyncio.timeout(120):
            while len(writer.acknowledged(log)) < before + 2:
                assert self.running[log].is_alive()
                await asyncio.sleep(0.01)


async def kill_writers_twenty_times(store, folder, restart_database):
    writers, chance = Writers(store, folder), random.Random(0)
    try:
        for log in writers.logs:
            writers.start(log)
        for kill in range(20):
            await writers.progress(victim := writers.logs[kill % 4])
            await asyncio.sleep(chance.uniform(0, 0.02))
            writers.kill(victim)
            writers.start(victim)
            if kill == 10:
                restart_database(writers)
        for log in writers.logs:
            await writers.progress(log)
    finally:
        for log in list(writers.running):
            writers.kill(log)

    acknowledged = [name for log in writers.logs for name in writer.acknowledged(log)]
    async with Memory.open(store, embedder="off") as memory:
        records = await memory.find(ANA, Query(kinds=("message",)))
        indexed = await memory.host("sqlite").store.matching([ANA], {"parcel": 1}, Query(kinds=("message",)), 10**6)
    stored = Counter(record.message_id for record in records)
    assert len(acknowledged) >= 48
    assert [name for name in acknowledged if stored[name] != 1] == []
    assert len(records) <= len(acknowledged) + 4
    assert sorted(match.id for match in indexed) == sorted(record.id for record in records)


async def test_killed_writers_lose_no_acknowledged_write_in_sqlite(tmp_path):
    def kill_all_so_that_the_log_must_be_recovered(writers):
        for log in writers.logs:
            writers.kill(log)
        for log in writers.logs:
            writers.start(log)

    await kill_writers_twenty_times(str(tmp_path / "memory.db"), tmp_path, kill_all_so_that_the_log_must_be_recovered)


async def test_killed_writers_and_a_crashed_server_lose_no_acknowledged_write_in_postgres(own_postgres, tmp_path):
    with own_postgres(fsync="off") as server:

        def crash_and_recover(writers):
            server.stop()
            server.start()

        await kill_writers_twenty_times(server.url, tmp_path, crash_and_recover)


@contextmanager
def small_disk(megabytes):
    with tempfile.TemporaryDirectory() as folder:
        command = ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs", folder]
        if not shutil.which("mount") or subprocess.run(command, capture_output=True).returncode:
            pytest.skip("a small tmpfs cannot be mounted without root")
        try:
            (Path(folder) / "ballast").write_bytes(bytes(2**22))
            yield Path(folder)
        finally:
            subprocess.run(["umount", folder], check=True)


async def fill_the_disk(store, disk):
    chance, kept = random.Random(0), []
    async with Memory.open(store, embedder=WordEmbedder()) as memory:
        with pytest.raises(StoreError, match="the disk is full"):
            while True:
                kept.append(await memory.remember(ANA, chance.randbytes(5000).hex(), layer="episodic"))
        assert await memory.find(ANA, Query(limit=len(kept))) == kept
    async with Memory.open(store, embedder=WordEmbedder()) as memory:
        assert await memory.find(ANA, Query(limit=len(kept))) == kept != []
        assert await memory.recall(ANA, kept[0].text[:40])
        (disk / "ballast").unlink()
        await memory.remember(ANA, "There is room again")


async def test_a_full_disk_is_named_and_leaves_a_sqlite_store_that_opens():
    with small_disk(6) as disk:
        await fill_the_disk(disk / "memory.db", disk)


async def test_a_full_disk_is_named_and_leaves_a_postgres_store_that_opens(own_postgres):
    with small_disk(16) as disk, own_postgres(fsync="off") as server:
        os.mkdir(disk / "space")
        if AS_USER:
            shutil.chown(disk / "space", "nobody")
        await ask(server.url, f"CREATE TABLESPACE small LOCATION '{disk / 'space'}'")
        await ask(server.url, "CREATE DATABASE small TABLESPACE small")
        await fill_the_disk(with_database(server.url, "small"), disk)
