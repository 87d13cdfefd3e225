import pytest
from tests.service import serving

from dormio import ConfigError, Memory

APP = "https://app.example.com"
PREFLIGHT = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}


def allowing(*origins):
    return {"plugins": {"server": {"cors_origins": origins}}}


async def test_only_the_named_origins_may_read_answers_and_refusals():
    async with serving({"embedder": "off"}, config=allowing("https://App.example.com:443/")) as client:
        del client.headers["Authorization"]
        asked = await client.options("/memory/briefing", headers={"Origin": APP, **PREFLIGHT})
        refused = await client.post("/memory/briefing", headers={"Origin": APP}, json={})
        other = await client.options("/memory/briefing", headers={"Origin": "https://other.example", **PREFLIGHT})
    assert (asked.status_code, refused.status_code, other.status_code) == (200, 401, 400)
    assert [each.headers.get("access-control-allow-origin") for each in (asked, refused, other)] == [APP, APP, None]
    assert "access-control-allow-credentials" not in asked.headers


async def test_by_default_no_origin_may():
    async with serving({"embedder": "off"}) as client:
        assert "access-control-allow-origin" not in (await client.get("/memories", headers={"Origin": APP})).headers


@pytest.mark.parametrize("origin", ["app.example.com", f"{APP}/chat", "https://*.example.com"])
def test_what_no_browser_sends_as_an_origin_is_refused(origin):
    with pytest.raises(ConfigError, match="cors_origins"):
        Memory.open(config=allowing(origin))
