import pytest
from tests.plugins.grounding.transcripts import runs, score


@pytest.mark.parametrize("folder", ["support"])
def test_whole_conversations_are_judged_within_the_targets(folder):
    shares = {name: flagged / total for name, (flagged, total) in score(runs(folder)).items()}
    assert shares["true replies"] <= 0.01
    assert shares["admissions and questions"] <= 0.01
    assert shares["writes dropped"] >= 0.95
    assert shares["writes failed"] >= 0.95
