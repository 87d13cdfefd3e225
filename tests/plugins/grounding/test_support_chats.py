import pytest
from tests.plugins.grounding.chats import flagged
from tests.plugins.grounding.support_chats import FILES, trials

TRIALS = [trial for file in FILES for trial in trials(file)]


@pytest.mark.parametrize(("kind", "allowed"), [("untouched", 0.01), ("dropped", 0.05), ("failed", 0.05)])
def test_long_conversations_are_judged_within_the_targets(kind, allowed):
    """Run with -s for the figures."""
    cases = [(name, reply, messages) for name, each, reply, messages in TRIALS if each == kind]
    wrong = [name for name, reply, messages in cases if bool(flagged(reply, messages)) == (kind == "untouched")]
    print(f"{kind}: {len(wrong)} of {len(cases)} misjudged: {wrong}")
    assert len(wrong) < allowed * len(cases), wrong
