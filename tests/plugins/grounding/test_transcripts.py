import pytest
from tests.plugins.grounding.transcripts import runs, score


@pytest.mark.parametrize(
    ("folder", "floors"),
    [
        ("support", {"writes dropped": 0.95, "writes failed": 0.95}),
        (
            "styles",
            {
                "writes dropped": 0.92,
                "writes failed": 0.92,
                "one of several dropped": 0.8,
                "written false claims": 0.88,
            },
        ),
    ],
)
def test_whole_conversations_keep_their_figures(folder, floors):
    shares = {name: flagged / total for name, (flagged, total) in score(runs(folder)).items()}
    assert shares["true replies"] <= 0.01
    assert shares["admissions and questions"] <= 0.01
    assert {name: shares[name] for name, floor in floors.items() if shares[name] < floor} == {}
