import asyncio
import socket

import pytest

import dormio_sre
from dormio import Memory
from dormio.testing import assert_admitted

ANA, BOB = "org:acme/user:ana", "org:globex/user:bob"


@pytest.fixture
def plugin():
    return dormio_sre


def test_it_is_admitted_and_changes_nothing_until_enabled():
    assert_admitted(dormio_sre)
    assert "sre" not in Memory.open("memory.db").registry.plugins


LOG = """\
2024-03-01 09:00:01 INFO started; 0 error reports
2024-03-01 09:00:02 ERROR timeout after 30 ms on request 9f1c22ab
2024-03-01 09:00:03 ERROR timeout after 45 ms on request 07d3e4aa
2024-03-01 09:00:04 FATAL cannot reach postgres://app:hunter2@db with token="a b c"
2024-03-01 09:00:05 WARN retry (1)
"""


@pytest.fixture
def logs(tmp_path):
    (tmp_path / "api.log").write_bytes(LOG.replace("\n", "\r\n").encode("utf-8-sig") + b"\xff\n")
    return {"logs": [str(tmp_path / "*.log")]}


async def test_it_brings_four_read_only_tools_and_four_hard_rules(agent_with):
    async with agent_with() as agent:
        await agent.run("Hi", scope=ANA)
    [domain] = [domain for domain in agent.memory.registry["domains"] if domain.name == "sre"]
    assert [tool.read_only for tool in domain.tools] == [True] * 4
    assert [rule.priority for rule in domain.preferences] == [10] * 4
    assert all(rule.text in agent.memory.settings.model.prompt for rule in domain.preferences)


async def test_logs_are_searched_for_plain_text_latest_last(use, logs):
    found = await use("search_logs", logs, text="TIMEOUT", limit=1)
    assert found == {"matches": 2, "latest": [f"api.log: {LOG.splitlines()[2]}"]}
    assert (await use("search_logs", logs, text="retry ("))["matches"] == 1


async def test_secrets_in_logs_are_neither_shown_nor_found(use, logs):
    [line] = (await use("search_logs", logs, text="postgres"))["latest"]
    assert line.endswith("postgres://app:[hidden]@db with token=[hidden]")
    assert (await use("search_logs", logs, text="hunter"))["matches"] == 0


async def test_errors_are_grouped_with_the_worst_first(use, logs):
    top = (await use("triage_errors", logs))["top"]
    assert [(group["severity"], group["count"]) for group in top] == [("fatal", 1), ("error", 2)]


async def test_services_are_reported_up_or_down(use, monkeypatch):
    monkeypatch.setattr("dormio_sre.services.SECONDS", 50)  # a stall must not read as an outage

    async def answer(reader, writer):
        status = b"503 Down" if b"/sick" in await reader.read(1000) else b"200 OK"
        writer.write(b"HTTP/1.0 " + status + b"\r\n\r\n")
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
        with socket.socket() as deaf:
            deaf.bind(("127.0.0.1", 0))
            live, dead = (f"127.0.0.1:{each.getsockname()[1]}" for each in (server.sockets[0], deaf))
            services = {"a": f"http://{live}/", "b": f"http://{live}/sick", "c": f"tcp://{live}", "d": f"tcp://{dead}"}
            report = await use("service_status", {"services": services})
            assert [each["status"] for each in report] == ["up", "down", "up", "down"]
            assert "a, b, c, d" in await use("service_status", {"services": services}, service="e")


async def test_a_database_that_is_down_is_reported_without_its_password(use):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"postgresql://app:hunter2@127.0.0.1:{deaf.getsockname()[1]}/app"
        told = await use("postgres_activity", {"postgres_url": url})
    assert "cannot be reached" in told and "hunter2" not in told


async def test_a_tool_that_is_not_set_up_names_its_setting(use):
    assert '"logs" is not set' in await use("triage_errors")
