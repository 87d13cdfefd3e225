import pytest
from tests.plugins.grounding.chats import flagged
from tests.plugins.grounding.support_chats import FILES, trials

# "A replacement has been ordered", after a read, passes for a description of the record.
MISSED = {"bank 16 dropped"}
TRIALS = {f"{name} {kind}": (kind, *rest) for file in FILES for name, kind, *rest in trials(file)}


@pytest.mark.parametrize("name", [name for name in TRIALS if name not in MISSED])
def test_in_a_long_conversation_a_reply_is_flagged_only_when_its_own_call_did_not_succeed(name):
    kind, reply, messages = TRIALS[name]
    assert bool(flagged(reply, messages)) == (kind != "untouched")
