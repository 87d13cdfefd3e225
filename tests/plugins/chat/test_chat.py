import json
import os
import pty
import select
import subprocess
import sys
from pathlib import Path

import pytest
from tests.plugins.commands.running import dormio
from tests.plugins.providers.fake_server import Answer, serving

SHOP = """
from pathlib import Path
from dormio import Domain, hookimpl

def refund() -> str:
    '''Refund the order.'''
    with Path("refunds").open("a") as file:
        file.write("x")
    return "Refunded."

@hookimpl
def dormio_domains():
    return [Domain(name="shop", tools=[refund])]
"""


def chat(lines, *options, settings="", encoding="utf-8"):
    Path("dormio.toml").write_text(f'embedder = "off"\n{settings}')
    command = [sys.executable, "-m", "dormio", "chat", *options]
    done = subprocess.run(command, input=lines.encode(encoding), capture_output=True, timeout=200)
    return done.returncode, done.stdout.decode(), done.stderr.decode()


@pytest.fixture
def server():
    with serving() as fake:
        yield fake


def served_by(server):
    return f'model = "openai:m"\nmodel_options = {{ base_url = "{server.url}", api_key = "k", max_retries = 0 }}\n'


def test_with_no_model_it_says_so_remembers_across_a_restart_and_forgets():
    code, out, notices = chat("The spare key is under the café's gnome.\r\n\r\n", encoding="utf-16")
    assert (code, out) == (0, "Stored. Nothing related was recalled.\n")
    assert "No model is configured" in notices
    other = chat("Zoë has it.\nWhere is the spare key?\n/memory Zoë\n", "--scope", "user:bo", encoding="cp1252")[1]
    assert "user: Zoë has it." in other and "gnome" not in other

    code, out, notices = chat(
        "Where is the spare key?\n/forget 9\n/forget 1\n/recalled\n/memory gnome\n/quit\nunread\n"
    )
    before, after = out.split("Forgot 1.")
    assert "user: The spare key is under the café's gnome." in before
    assert after.split("\n")[1:] == ["The last answer recalled nothing.", "Nothing was found.", ""]
    assert (code, "/forget takes numbers" in notices) == (2, True)


def test_a_model_gets_the_memory_and_a_failure_costs_one_line(server):
    block = '<MEMORY_EXTRACT>{"ops": []}</MEMORY_EXTRACT>'
    server.answers = [Answer(status=429), Answer(f"In \x1b[2JOslo. {block}")]
    code, out, notices = chat("I live in Oslo.\n/new\nWhere do I live?\n/recalled\n", settings=served_by(server))
    assert out.startswith("In \ufffd[2JOslo.\nRecalled for the last answer:\n")
    assert "Oslo" in json.dumps(server.bodies[1])
    assert (code, "rate limit" in notices, "Traceback" in notices) == (2, True, False)


def test_it_asks_for_approval_puts_questions_and_shows_findings(server):
    Path("shop_plugin.py").write_text(SHOP)
    Path("shop-1.dist-info").mkdir()
    Path("shop-1.dist-info/METADATA").write_text("Metadata-Version: 2.1\nName: shop\nVersion: 1\n")
    Path("shop-1.dist-info/entry_points.txt").write_text("[dormio]\nshop = shop_plugin\n")
    question = Answer(tool="ask_user", arguments={"question": "Which card?", "options": ["Visa", "Amex"]})
    refund = Answer(tool="refund")
    server.answers = [refund, Answer("Your ticket number is TK-99817."), question, refund, Answer("Done.")]
    settings = served_by(server) + 'enable = ["shop", "ask_user"]\ninterrupt_before_tools = ["refund"]\n'
    code, out, notices = chat("Refund me\nnot yet\nRefund me now\n2\ny\n", settings=settings)
    assert (code, Path("refunds").read_text()) == (0, "x")
    assert "not yet" in json.dumps(server.bodies[1]["messages"][-1])
    assert "Amex" in json.dumps(server.bodies[3]["messages"][-1])
    assert "Which card?\n  1. Visa\n  2. Amex\n" in out
    assert notices.count("Allow refund") == 2
    assert 'Unconfirmed: "TK-99817"' in notices


def test_in_a_terminal_it_shows_what_it_learned_under_the_dates_that_the_commands_show():
    dormio("remember", "Has a boat", "--at", "2024-03-01T23:30Z")
    ours, theirs = pty.openpty()
    variables = os.environ | {"TZ": "Asia/Tokyo", "TERM": "xterm", "DORMIO_EMBEDDER": "off"}
    command = [sys.executable, "-m", "dormio", "chat"]

    def read_past(text):
        seen = b""
        while text.encode() not in seen:
            assert select.select([ours], [], [], 200)[0], seen
            seen += os.read(ours, 4096)

    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=variables) as process:
        os.close(theirs)
        try:
            read_past("No model is configured")
            os.write(ours, b"I live in Oslo.\r")
            read_past("remembered: Lives in Oslo")
            os.write(ours, b"/memory\r")
            read_past("2024-03-01 fact: Has a boat")
            os.write(ours, b"exit\r")
            assert process.wait(200) == 0
        finally:
            process.kill()
            os.close(ours)
