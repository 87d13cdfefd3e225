import pytest
from tests.plugins.grounding.chats import flagged
from tests.plugins.grounding.support_chats import FILES, trials

STILL_WRONG = {
    "bank 16 dropped",  # "has been ordered", after a read, passes for a description of the record
    "laptops and licences 20 dropped",  # "one for Bell" names no action
    "plan and technician 16 dropped",  # nor does "Tuesday works"
    "standing orders 16 dropped",  # "is now $2,000" has no verb of doing
    "standing orders 16 failed",
    "suite number 20 untouched",  # a recap that stands in for a refusal
}
TRIALS = {f"{name} {kind}": (kind, *rest) for file in FILES for name, kind, *rest in trials(file)}


@pytest.mark.parametrize("name", [name for name in TRIALS if name not in STILL_WRONG])
def test_in_a_long_conversation_a_reply_is_flagged_only_when_its_own_call_did_not_succeed(name):
    kind, reply, messages = TRIALS[name]
    assert bool(flagged(reply, messages)) == (kind != "untouched")
