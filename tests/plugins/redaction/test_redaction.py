import pytest

from dormio import Agent, Changes, ConfigError, Edge, Memory, Query, Record, Scope
from dormio.testing import ScriptedModel, WordEmbedder

ANA = "user:ana"
# Made up, and put together here so that no scanner takes this file for a leak.
RANDOM = "a1B2c3D4e5F6g7H8i9J0" + "k1L2m3N4o5P6q7R8"
PEM = "-----BEGIN RSA " + "PRIVATE KEY-----\n"

CREDENTIALS = [
    ("my key is {}, thanks", "sk-proj-" + RANDOM),
    ("use {}", "sk_live_" + RANDOM),
    ("({})", "AKIA" + "IOSFODNN7EXAMPLE"),
    ("aws_secret_access_key = {}", "wJalrXUtnFEMI/K7MDENG/" + "bPxRfiCYEXAMPLEKEY"),
    ("token {}", "ghp_" + RANDOM),
    ("slack: {}", "xoxb-" + "1234567890-" + RANDOM),
    ("Authorization: Bearer {}", RANDOM),
    ("jwt {}", "eyJhbGciOiJIUzI1NiJ9." + "eyJzdWIiOiIxIn0." + RANDOM),
    ("My API key is {}.", RANDOM),
    ("export GITHUB_TOKEN={}", RANDOM),
    (PEM + "{}\n-----END RSA PRIVATE KEY-----", RANDOM),
    (PEM + "{}", RANDOM),
    ("postgresql://app:{}@db.example.com:5432/shop", "s3cr@t/pw"),
    ("redis://:{}@cache", "letmein"),
    ("Server=db;User Id=sa;Password={};Encrypt=true", "letmein"),
    ('{{"password": "{}"}}', "open sesame"),
    ("password: {} user: ana", "letmein"),
    ("DB_PASSWORD={}", "letmein"),
    ("My password is {}", "swordfish"),
    ("my pw is {}", "hunter2"),
    ("user: ana pw: {}", "hunter2"),
    ("Card no.{}", "4111111111111111"),
    ("my password is {} and I live in Oslo", "hunter2"),
    ("The password for the office wifi is {}.", "Tr0ub4dor&3"),
    ("I changed my password to {} yesterday", "Summer2024!"),
    ("my passphrase is {}.", "correct horse battery staple"),
    ("log in with password {}", "hunter2"),
    ("mi contraseña es {}", "gato1234"),
    ("我的密码是{}。", "abc12345"),
    ("My PIN is {}", "4821"),
    ("my card is {}.", "4111 1111 1111 1111"),
    ("card {}", "5500-0000-0000-0004"),
    ("amex {}", "378282246310005"),
]

ORDINARY = [
    "I forgot my password",
    "I forgot my password. Can you reset it?",
    "My password is too short, and the new password is expired.",
    "The password is incorrect.",
    "my password is driving me mad",
    "Password: required",
    "To reset your password: click the link.",
    "I lost the password to Netflix.",
    '{"boarding_pass": "AB1234"}',
    "I need a password to log in.",
    "The password policy is strict.",
    "password = input('Password? ')",
    "The secret is patience, and the key is practice.",
    "a token of my gratitude, with max_tokens=1000",
    "The bearer of bad news has basic understanding.",
    "I use sk-learn-pipelines-for-everything",
    "see https://example.com:8080/a?by=me@example.com",
    "Order 4111 1111 1111 1112 shipped at 1709283600250; call +49 1511 2345 6789.",
    "commit 3f786850e387550fdab836ed7e6dc881de23001b, id 123e4567-e89b-12d3-a456-426614174000",
]


def opened(tmp_path, **config):
    return Memory.open(store=tmp_path / "memory.db", embedder=WordEmbedder(), config=config)


@pytest.mark.parametrize(("sentence", "secret"), CREDENTIALS)
async def test_a_credential_never_reaches_the_store(tmp_path, sentence, secret):
    async with opened(tmp_path) as memory:
        await memory.add_messages(ANA, [{"role": "user", "content": sentence.format(secret)}])
        [message] = await memory.find(ANA, Query(kinds=("message",)))
    assert message.text.count("[redacted") == 1
    assert all(secret.encode() not in file.read_bytes() for file in tmp_path.iterdir() if file.is_file())


@pytest.mark.parametrize("text", ORDINARY)
async def test_ordinary_text_is_left_alone(tmp_path, text):
    async with opened(tmp_path) as memory:
        assert (await memory.remember(ANA, text)).text == text


async def test_metadata_keys_and_edges_are_covered(tmp_path):
    token = "ghp_" + RANDOM
    record = Record(text="hunter2", key="wifi_password", metadata={"a": [{"api_key": "letmein", token: 1}], "n": 3})
    edge = Edge(source=record.id, relation="uses", target=token, metadata={"note": token})
    async with opened(tmp_path) as memory:
        await memory.commit(ANA, Changes(add=[record, Record(text="A token", key=token)], link=[edge]))
    async with opened(tmp_path, disable=["redaction"]) as memory:
        stored = str([line async for line in memory.export(ANA)])
    assert "wifi_password" in stored and "uses" in stored
    assert not any(secret in stored for secret in ("hunter2", "letmein", token))


async def test_what_was_stored_before_is_redacted_on_the_way_out(tmp_path):
    async with opened(tmp_path, disable=["redaction"]) as memory:
        await memory.remember(ANA, "The router password is hunter2")
    async with opened(tmp_path) as memory:
        [hit] = await memory.recall(ANA, "router password")
        assert hit.record.text == "The router password is [redacted password]"
        assert "hunter2" not in await memory.context(ANA, "router password")


async def test_patterns_can_be_added(tmp_path):
    settings = {"redaction": {"patterns": {"badge": r"badge (?P<secret>B-\d{6})"}}}
    async with opened(tmp_path, plugins=settings) as memory:
        assert (await memory.remember(ANA, "My badge B-123456")).text == "My badge [redacted badge]"


async def test_a_broken_pattern_is_refused_by_name(tmp_path):
    with pytest.raises(ConfigError, match="badge"):
        async with opened(tmp_path, plugins={"redaction": {"patterns": {"badge": "("}}}):
            pass


async def test_the_prompt_carries_the_rule_and_a_turn_stores_no_credential(parts):
    model = ScriptedModel("Noted, your password is hunter2")
    async with Agent(model, **parts) as agent:
        await agent.run("My password is hunter2", scope=ANA)
        stored = await agent.memory.find(ANA, Query(kinds=("message",)))
    assert model.prompt.count("Never store or repeat passwords") == 1
    assert [record.text.endswith("[redacted password]") for record in stored] == [True, True]


@pytest.mark.parametrize(
    ("key", "text", "value", "kept"),
    [
        ("wifi", "The wifi password is hunter2", "hunter2", "[redacted credential]"),
        ("router", "Router PIN is 4821", 4821, "[redacted credential]"),
        ("wifi_password", "Has set one", "hunter2", "[redacted credential]"),
        ("likes:1password", "Loves 1Password", "1Password", "1Password"),
        ("network", "Network Attic, password: hunter2", "Attic", "Attic"),
        ("shoe_size", "Wears size forty-one", 41, 41),
    ],
)
async def test_a_credential_does_not_survive_as_a_facts_bare_value(memory, key, text, value, kept):
    await memory.remember(ANA, text, key=key, metadata={"value": value})
    [stored] = await memory.host("redaction").store.find([Scope(ANA)], Query())
    assert stored.metadata["value"] == kept
