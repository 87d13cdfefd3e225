import json
from pathlib import Path

import pytest
from tests.plugins.commands.running import dormio

from dormio import Memory, StoreError


@pytest.fixture(autouse=True)
def each_store(store, own_folder, monkeypatch):
    monkeypatch.setenv("DORMIO_STORE", store)


def recalled(result):
    return [hit["record"]["text"] for hit in result.json]


def test_a_fact_is_recalled_as_it_is_now_or_as_it_was():
    dormio("remember", "Lives in Oslo", "--key", "home_city", "--at", "2023-01-01")
    assert dormio("remember", "Lives in Rome", "--key", "home_city", "--at", "2024-01-01", "--json").json["key"]
    [hit] = dormio("recall", "lives", "--json").json
    assert hit["record"]["text"] == "Lives in Rome" and hit["score"] > 0 and hit["why"]
    assert recalled(dormio("recall", "lives", "--as-of", "2023-06-01", "--json")) == ["Lives in Oslo"]
    assert "2023-01-01 to 2024-01-01" in dormio("history", "home_city").out
    assert [len(dormio("list", *more, "--json").json) for more in ((), ("--all",))] == [1, 2]


def test_filters_narrow_recall():
    dormio("remember", "The lamp is broken", "--label", "TICKET", "--at", "2024-01-01", "--importance", "0.9")
    dormio("remember", "The lamp is green")
    for where in (("--label", "TICK"), ("--before", "2024-06-01"), ("--min-importance", "0.8")):
        assert recalled(dormio("recall", "lamp", *where, "--json")) == ["The lamp is broken"]
    assert recalled(dormio("recall", "lamp", "--layer", "episodic", "--json")) == []


def test_a_record_a_key_or_a_document_can_be_forgotten():
    id = dormio("remember", "Has a boat", "--json").json["id"]
    dormio("remember", "Lives in Oslo", "--key", "home_city")
    dormio("import", "-", "--name", "rules.md", stdin="# Rules\nBe kind.")
    assert len(dormio("list", "--metadata", "document=rules.md", "--json").json) == 1
    for what in ((id,), ("--key", "home_city"), ("--document", "rules.md")):
        assert dormio("forget", *what).out == "Forgot 1 record.\n"
    assert dormio("list", "--all", "--json").json == []


def test_an_export_goes_back_to_its_own_scope_unless_another_is_named():
    dormio("remember", "Has a boat", "--scope", "org:a/user:ana")
    dormio("export", "--scope", "org:a", "-o", "backup.jsonl")
    assert dormio("export", "--scope", "org:a").out == Path("backup.jsonl").read_text()
    assert dormio("erase", "--scope", "org:a", "--yes", "--json").json["records"] == 1
    assert dormio("import", "backup.jsonl", "--json").json["scopes"] == ["org:a/user:ana"]
    piped = dormio("import", "-", "--scope", "org:b", "--json", stdin=Path("backup.jsonl").read_text())
    assert (piped.json["added"], piped.json["skipped"], piped.json["scopes"]) == (1, 0, ["org:b/user:ana"])


def test_import_says_what_it_skipped_and_why():
    lines = json.dumps([{"role": "system", "content": "Be kind"}, {"role": "user", "content": "I live in Oslo"}])
    assert dormio("import", "-", "--dry-run", stdin=lines).out.splitlines() == [
        "Would add 1 record, 1 fact (openai).",
        "Scope: user:local",
        "Skipped 1: system message",
    ]


def test_one_piped_note_does_not_replace_another():
    dormio("import", "-", stdin="Buy milk")
    dormio("import", "-", stdin="[ ] Buy eggs")
    assert len(dormio("list", "--json").json) == 2


def test_stored_text_cannot_drive_the_terminal():
    dormio("remember", "[red]lamp[/red] \x1b]0;title\x07 \x9b2J", "--key", "a\x1b[2J")
    for result in (dormio("list"), dormio("recall", "lamp", "--why"), dormio("export"), dormio("list", "--json")):
        assert "[red]lamp[/red]" in result.out
        assert not set(result.out) & set("\x1b\x07\x9b")


def test_erase_needs_a_yes():
    dormio("remember", "Has a boat")
    assert "--yes" in dormio("erase", stdin="y\n").err
    assert len(dormio("list", "--json").json) == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("remember", " "), "empty"),
        (("remember", "x", "--at", "soon"), "ISO 8601"),
        (("list", "--scope", "ana"), "kind:id"),
        (("list", "--layer", "deep"), "semantic"),
        (("list", "--metadata", "x"), "NAME=VALUE"),
        (("recall", "x", "--limit", "0"), "limit"),
        (("forget",), "what to forget"),
        (("forget", "nothing"), "no record"),
        (("import", "missing.json"), "no such file"),
        (("import", "-"), "empty"),
        (("import", ".", "--format", "csv"), "chatgpt"),
    ],
)
def test_a_mistake_gets_one_clear_line(arguments, cause):
    result = dormio(*arguments)
    assert (result.code, result.out, result.err.count("\n")) == (2, "", 1)
    assert cause in result.err


def test_plugins_shows_what_is_enabled_and_provided():
    Path("dormio.toml").write_text('disable = ["rules", "mem0"]')
    plugins = {row["name"]: row for row in dormio("plugins", "--json").json}
    assert (plugins["rules"]["enabled"], plugins["importers"]["enabled"]) == (False, True)
    assert {"chatgpt", "mem0"} & set(plugins["importers"]["provides"]["importers"]) == {"chatgpt"}
    assert "filters: redaction" in dormio("plugins").out


@pytest.mark.parametrize("format", ["jsonl", "graphml", "neo4j"])
def test_an_export_that_fails_leaves_the_earlier_one_whole(format, monkeypatch):
    def saved():
        return {path: path.is_file() and path.read_bytes() for path in Path("backups").rglob("*")}

    async def broken(memory, scope):
        yield {"type": "dormio"}
        raise StoreError("the connection was lost")

    Path("backups").mkdir()
    dormio("remember", "Has a boat")
    dormio("export", "--format", format, "-o", "backups/all")
    earlier = saved()
    monkeypatch.setattr(Memory, "export", broken)
    assert "connection was lost" in dormio("export", "--format", format, "-o", "backups/all").err
    assert saved() == earlier
    assert any(b"Has a boat" in content for content in earlier.values() if content)


def test_a_new_export_keeps_the_permissions_of_the_file_and_the_link_to_it():
    dormio("remember", "Has a boat")
    Path("private.jsonl").touch(0o600)
    Path("latest.jsonl").symlink_to("private.jsonl")
    dormio("export", "-o", "latest.jsonl")
    assert "Has a boat" in Path("private.jsonl").read_text()
    assert Path("private.jsonl").stat().st_mode & 0o777 == 0o600


def test_an_export_does_not_overwrite_a_store():
    dormio("remember", "Has a boat", "--store", "other.db")
    assert "is a database" in dormio("export", "-o", "other.db").err
    assert "Has a boat" in dormio("list", "--store", "other.db").out


def test_an_empty_scope_points_to_those_that_hold_something():
    assert dormio("list").err == "This store is empty.\n"
    dormio("remember", "Has a boat", "--scope", "user:ana")
    for arguments in (("list",), ("recall", "boat"), ("export",)):
        assert "--scope can name user:ana" in dormio(*arguments).err
    assert dormio("recall", "zebra", "--scope", "user:ana").err == ""
