from tests.plugins.commands.running import dormio


def remember(text, *options):
    return dormio("remember", text, "--json", *options).json["id"]


def test_it_shows_the_briefing_and_lets_a_person_choose_what_stands():
    assert "Nothing is known" in dormio("briefing").out
    paper, _ = remember("Invoices go out on green paper"), remember("Sign off as Dee", "--always")
    assert "green paper" not in dormio("briefing", "--json").json["standing"]
    standing = dormio("briefing", "--always", paper, "--json").json["standing"]
    assert "green paper" in standing and "Sign off as Dee" in standing
    assert f"{paper}  standing, marked always" in dormio("briefing", "--ids").out
    assert "green paper" not in dormio("briefing", "--not-always", paper, "--json").json["standing"]


def test_it_says_why_a_record_is_left_out():
    old = remember("Drives a Corsa", "--key", "car", "--at", "2024-01-01")
    new = remember("Drives a Jazz", "--key", "car", "--at", "2025-02-03")
    assert "stopped being true on 2025-02-03" in dormio("briefing", "Hello", "--why", old).out
    assert dormio("briefing", "Which Jazz?", "--why", new).out.startswith("Shown: ")
    assert "lack of room" in dormio("briefing", "Hello", "--why", new, "--max-tokens", "12").out
    missing = dormio("briefing", "--why", "nothing")
    assert (missing.code, missing.err) == (2, "dormio: no record has that id\n")
