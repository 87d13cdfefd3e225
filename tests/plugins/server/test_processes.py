import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from tests.service import ANA, ORG, SECRET, bearer, process

SHOP = '''
from types import SimpleNamespace
from dormio import Domain, hookimpl
from dormio.testing import ScriptedModel, calls

def refund():
    """Refund."""
    with open("refunds", "a") as log:
        log.write("refunded\\n")

@hookimpl
def dormio_domains():
    return [Domain(name="shop", tools=[refund])]

@hookimpl
def dormio_providers():
    model = ScriptedModel(lambda request: calls("refund") if request[-1].text.endswith("Refund") else "OK.")
    return [SimpleNamespace(name="canned", accepts=lambda setting: setting == "canned", open=lambda setting: model)]
'''


def dormio(*arguments):
    return subprocess.run([sys.executable, "-m", "dormio", *arguments], capture_output=True, text=True)


def test_with_nothing_configured_it_prints_a_link_that_signs_you_in():
    with process(DORMIO_EMBEDDER="off") as (server, url):
        link = server.stdout.readline().split()[-1]
        assert link.startswith("http://127.0.0.1:")
        for token in (link.partition("#token=")[2], dormio("token").stdout.strip()):
            me = httpx.get(f"{url}/api/v1/tenants/me", headers={"Authorization": f"Bearer {token}"}, timeout=60)
            assert me.json()["scope"] == "user:local"
        taken = dormio("serve", "--port", url.rpartition(":")[2])
        assert (taken.returncode, taken.stderr.count("\n"), "cannot listen" in taken.stderr) == (2, 1, True)


def test_with_nothing_configured_it_listens_on_loopback_only():
    refused = dormio("serve", "--host", "0.0.0.0")
    assert (refused.returncode, "DORMIO_SECRET" in refused.stderr) == (2, True)


def test_two_processes_on_one_postgres_share_a_pause_a_budget_and_a_rate_limit(postgres_store):
    Path("shop.py").write_text(SHOP)
    Path("shop-1.dist-info").mkdir()
    Path("shop-1.dist-info/METADATA").write_text("Metadata-Version: 2.1\nName: shop\nVersion: 1\n")
    Path("shop-1.dist-info/entry_points.txt").write_text("[dormio]\nshop = shop\n")
    Path("dormio.toml").write_text(
        'model = "canned"\nembedder = "off"\nenable = ["shop"]\ninterrupt_before_tools = ["refund"]'
    )
    variables = {"DORMIO_STORE": postgres_store, "DORMIO_SECRET": SECRET}
    with (
        process(**variables) as (_, one),
        process(**variables) as (_, other),
        httpx.Client(headers=bearer(ANA), timeout=60) as client,
    ):
        [pause] = client.post(f"{one}/api/v1/chat", json={"message": "Refund"}).json()["pauses"]
        answer = {"token": pause["token"], "answer": "approve"}
        assert [client.post(f"{url}/api/v1/resume", json=answer).status_code for url in (other, one)] == [200, 409]
        assert Path("refunds").read_text() == "refunded\n"

        used = client.get(f"{one}/api/v1/billing/usage").json()["month"]
        assert used["calls"] == 2
        limit = {"monthly_tokens": used["input_tokens"]}
        client.post(f"{one}/api/v1/admin/tenants/acme/budget", json=limit, headers=bearer(ORG, role="owner"))
        assert client.post(f"{other}/api/v1/chat", json={"message": "Hi"}).status_code == 429

        exports = [client.get(f"{url}/api/v1/tenants/me/export").status_code for url in (one, other) * 3]
        assert exports == [200] * 5 + [429]


@pytest.mark.timeout(900)
def test_schemathesis_finds_no_server_error(store):
    variables = {"DORMIO_STORE": store, "DORMIO_SECRET": SECRET, "DORMIO_EMBEDDER": "off"}
    with process(**variables, DORMIO_PLUGINS__SERVER__REQUESTS_PER_MINUTE="1000000") as (_, url):
        httpx.get(f"{url}/ready", timeout=60)
        # Random scopes would be refused at the gate, and no route would be reached.
        Path("schemathesis.toml").write_text(
            f'[parameters]\n"query.scope" = "{ANA}"\n"header.x-dormio-scope" = "{ANA}"'
        )
        options = "--checks not_a_server_error --phases examples,fuzzing --max-examples 12 --seed 1"
        options += " --suppress-health-check all --request-timeout 300"
        header = f"Authorization: {bearer(ORG, role='admin')['Authorization']}"
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{url}/openapi.json", "-H", header]
        result = subprocess.run([*command, *options.split()], capture_output=True, text=True)
        assert result.returncode == 0, result.stdout[-6000:]
        log = httpx.get(f"{url}/api/v1/admin/audit", headers=bearer(ORG, role="admin"), timeout=60).json()["items"]
        assert log, "no generated request changed anything"
