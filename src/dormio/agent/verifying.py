"""What the detectors are shown of a turn."""

from __future__ import annotations

from dormio.contracts.protocols import Draft
from dormio.contracts.turn import Prompt, Turn
from dormio.hosting.runtime import Runtime
from dormio.memory.detecting import Verdict, identifier_keys, judge, policies, without_own_word
from dormio.memory.messages import to_message

__all__ = ["Verdict", "holds_text", "review"]


def holds_text(runtime: Runtime, turn: Turn) -> bool:
    """Whether a draft must be checked before any of it is streamed."""
    return any(policy.mode != "observe" for _, policy in policies(runtime, turn))


async def review(runtime: Runtime, turn: Turn, prompt: Prompt, text: str, *, may_revise: bool, final: bool) -> Verdict:
    if not (active := policies(runtime, turn)):
        return Verdict()
    draft = _draft(runtime, turn, prompt, text, final)
    return await judge(runtime, active, draft, "revise" if may_revise else "refuse")


def _draft(runtime: Runtime, turn: Turn, prompt: Prompt, text: str, final: bool) -> Draft:
    messages = [
        {"role": "system", "content": f"{prompt.system}\n\n{without_own_word(turn, prompt.volatile)}"},
        *map(to_message, turn.history),
        {"role": "user", "content": turn.text},
        *map(to_message, turn.messages[1:]),
    ]
    for message in messages:
        if message["role"] == "tool" and "<memory" in message["content"]:
            message["content"] = without_own_word(turn, message["content"])
    tools = [tool.spec | {"annotations": {"readOnlyHint": tool.read_only}} for tool in turn.tools.values()]
    return Draft(text, messages, tools, identifier_keys(runtime), turn, final)
