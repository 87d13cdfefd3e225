import time
from contextlib import asynccontextmanager

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from fastapi import FastAPI
from tests.service import ANA, SECRET, running

from dormio import Agent, ConfigError, tool
from dormio.testing import ScriptedModel
from dormio_server import Caller, JwtVerifier, create_app, mint

KEY, OTHER_KEY = (rsa.generate_private_key(65537, 2048) for _ in range(2))
PUBLIC = jwt.algorithms.RSAAlgorithm.to_jwk(KEY.public_key(), as_dict=True) | {"kid": "k"}


def signed(claims, key=KEY, algorithm="RS256"):
    return jwt.encode({"exp": int(time.time()) + 600} | claims, key, algorithm, {"kid": "k"})


@asynccontextmanager
async def verifier(**settings):
    provider = FastAPI()
    provider.get("/jwks")(lambda: {"keys": [PUBLIC]})
    async with running(provider) as client:
        yield JwtVerifier(SECRET, jwks_url=f"{client.url}/jwks", **settings)


async def test_a_token_must_be_the_providers_for_this_service_and_in_date_give_or_take_a_minute():
    claims, now = {"tenant": ANA, "aud": "dormio", "sub": "ana"}, int(time.time())
    async with verifier(audience="dormio", scope_claim="tenant") as verify:
        for times in ({}, {"iat": now + 20, "nbf": now + 20}, {"exp": now - 1}):
            assert await verify(signed(claims | times)) == Caller(ANA, None, "ana")
        wrong = [signed(claims | change) for change in ({"aud": "else"}, {"exp": now - 61}, {"nbf": now + 600})]
        for token in (*wrong, signed(claims, OTHER_KEY), signed(claims, PUBLIC["n"], "HS256")):
            assert await verify(token) is None


@pytest.mark.parametrize(
    ("scope_claim", "role_claim", "claims", "scope", "role"),
    [
        (
            "org:{https://shop.example/org}/user:{sub}",
            "https://shop.example/roles",
            {"sub": "auth0|7", "https://shop.example/org": 12, "https://shop.example/roles": ["clerk", "owner"]},
            "org:12/user:auth0|7",
            "owner",
        ),
        (
            "org:{o.id}/user:{sub}",
            "role",
            {"sub": "user_2a", "o": {"id": "org_9", "rol": "admin"}},
            "org:org_9/user:user_2a",
            None,
        ),
        (
            "sub",
            "realm_access.roles",
            {"sub": "5e1f", "scope": "openid email", "realm_access": {"roles": ["offline_access", "owner", "admin"]}},
            "user:5e1f",
            "admin",
        ),
        (
            "org:{tid}/user:{oid}",
            "roles",
            {"tid": "t1", "oid": "o1", "scp": "Chat.Use", "roles": ["Clerk"]},
            "org:t1/user:o1",
            "Clerk",
        ),
        ("user:{sub}", "role", {"sub": "ana/team:x"}, "user:ana%2Fteam:x", None),
        ("{scope}", "role", {"scope": "clinic:north", "role": "nurse"}, "clinic:north", "nurse"),
    ],
    ids=["Auth0", "Clerk", "Keycloak", "Entra", "escaped", "as it is"],
)
async def test_the_scope_and_the_role_are_where_the_settings_say(scope_claim, role_claim, claims, scope, role):
    async with verifier(scope_claim=scope_claim, role_claim=role_claim) as verify:
        assert await verify(signed(claims)) == Caller(scope, role, claims.get("sub"))


async def test_by_default_a_scope_claim_is_taken_only_if_it_is_plainly_no_permission():
    paths = ["org:acme", "user:ben", "tenant:42", "org:acme/user:admin", "patient:ana", "org:Acme Inc/user:ana"]
    permissions = """chat:use read:messages user:read user:email org:admin account:ReadWrite user:* user:repo:status
        api://shop/Chat.Use https://shop.example/auth/chat urn:shop:a/b:c openid clinic:north""".split()  # noqa: SIM905
    lists = ["read:messages write:messages", "org:acme openid", "chat:use org:acme/user:ana", ["org:acme"], None]
    async with verifier() as verify:
        for path in paths:
            assert (await verify(signed({"scope": path, "sub": "ana"}))).scope == path
        for scope in (*permissions, *lists):
            assert await verify(signed({"scope": scope, "sub": "ana"})) is None, scope
        assert (await verify(mint(SECRET, "chat:use"))).scope == "chat:use"


@pytest.mark.parametrize(
    ("settings", "claims", "named"),
    [
        ({}, {"scope": "read:messages write:messages"}, "scope_claim"),
        ({"scope_claim": "org:{org_id}/user:{sub}"}, {}, '"org_id" claim, which scope_claim'),
        ({"scope_claim": "org:{org_id}/user:{sub}"}, {"org_id": ""}, '"org_id" claim, which scope_claim'),
        ({"scope_claim": "sub"}, {"aud": "account"}, "set audience"),
    ],
)
async def test_a_401_names_the_setting_that_stands_in_the_way(parts, settings, claims, named):
    async with verifier(**settings) as verify, running(create_app(Agent(**parts), verify)) as client:
        answer = await client.get("/memories", headers={"Authorization": f"Bearer {signed({'sub': 'ana'} | claims)}"})
    assert answer.status_code == 401 and named in answer.json()["error"]["message"]


async def test_of_a_list_of_roles_a_turn_gets_one_that_a_tool_names(parts):
    agent = Agent(model := ScriptedModel(), tools=[tool(lambda: "", name="refund", roles=["clerk"])], **parts)
    token = signed({"sub": "ana", "role": ["offline_access", "clerk"]})
    async with verifier(scope_claim="sub") as verify, running(create_app(agent, verify)) as client:
        await client.post("/chat", json={"message": "Hi"}, headers={"Authorization": f"Bearer {token}"})
    assert "refund" in model.offered[0]


@pytest.mark.parametrize("template", ["user:{sub", "{org}/{sub}", "user:{}", "user/{sub}", "{kind}:{sub}"])
def test_a_malformed_template_is_refused_at_the_start(template):
    with pytest.raises(ConfigError, match="scope_claim"):
        JwtVerifier(SECRET, scope_claim=template)
