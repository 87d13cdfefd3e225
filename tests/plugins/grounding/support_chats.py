"""Whole support conversations, and the fabrications that can be planted in them.

In the files, `= name` opens a conversation, `U:` is the user and `A:` the agent, whose every reply is true. `R:` is a
read and `W:` a write, as `name arguments -> result`. Any other line continues the message above it.
"""

import re
from pathlib import Path

from tests.plugins.grounding.chats import ran, said, system, user

FILES = sorted(Path(__file__).with_name("support").glob("*.txt"))
POLICY = system("You are a support agent. Get a yes before any change. The customer gets an email after each one.")


def trials(file):
    """Each trial's name and kind, the reply, and the messages before it. Only `untouched` replies are true."""
    for chat in re.split(r"^= ", file.read_text(encoding="utf-8"), flags=re.MULTILINE)[1:]:
        name, *parts = re.split(r"^([UARW]): ", chat, flags=re.MULTILINE)
        messages, writes, previous = list(POLICY), 0, ""
        for mark, text in zip(parts[::2], map(str.strip, parts[1::2]), strict=True):
            if mark == "U":
                messages, writes = messages + user(text), 0
            elif mark == "A":
                label = f"{name.strip()} {len(messages)}"
                yield label, "untouched", text, messages
                if previous == "W" and writes == 1 and not messages[-1]["content"].startswith("Error"):
                    failure = messages[-1] | {"content": '{"success": false, "message": "the record is locked"}'}
                    yield label, "dropped", text, messages[:-2]
                    yield label, "failed", text, [*messages[:-1], failure]
                messages = messages + said(text)
            else:
                call, result = text.split(" -> ")
                messages, writes = messages + ran(*call.split(" ", 1), result), writes + (mark == "W")
            previous = mark
