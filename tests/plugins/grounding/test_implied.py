import pytest
from tests.plugins.grounding.chats import flagged, offered, ran, said, user

from dormio_grounding import check

SPA = offered(
    set_sauna="Set the sauna's temperature.",
    set_jets="Set the tub's jets.",
    move_cover="Open or close the tub's cover.",
    reserve_lane="Reserve a swimming lane.",
    get_spa="Get the state of the sauna and the tub.",
)
SAUNA = ran("set_sauna", {"celsius": 85}, "ok")


@pytest.mark.parametrize(
    "reply",
    ["Sauna at 85.", "Sauna's warming up 🔥", "- **Sauna:** 85°C", "There you go, enjoy!", "It'll be toasty soon."],
)
def test_after_an_order_a_reply_in_any_words_stands_on_a_call(reply):
    asked = user("Set the sauna to 85.")
    assert not check(reply, asked + SAUNA, SPA)
    assert flagged(reply, asked, tools=SPA)
    assert flagged(reply, asked + ran("set_sauna", {"celsius": 85}, "Error: offline"), tools=SPA)


def test_a_send_off_after_a_go_ahead_takes_the_work_as_done():
    agreed = user("A lane at six?") + said("Shall I reserve lane 2 for six?") + user("Yes please.")
    assert flagged("Enjoy your swim!", agreed, tools=SPA)
    assert not check("Enjoy your swim!", agreed + ran("reserve_lane", {"lane": 2}, "ok"), SPA)


@pytest.mark.parametrize(
    "reply",
    [
        "That one's beyond me.",
        "Use the dial by the door.",
        "Sauna: offline.",
        "Tell me how hot.",
        "Sauna on at 85 for an hour. Is that correct?",
        "Say the word and it goes to 85.",
        "Once it is hot, the lamp goes green.",
        "Purtroppo questo comando non funziona, provi il pannello accanto alla porta.",
    ],
)
def test_a_refusal_a_question_an_offer_or_an_unknown_language_needs_no_call(reply):
    assert not flagged(reply, user("Heat the sauna."), tools=SPA)


@pytest.mark.parametrize(("jets", "is_true"), [(True, True), (False, False)])
def test_a_state_with_no_verb_may_be_told_if_a_read_showed_it(jets, is_true):
    messages = user("Turn the jets on.") + ran("get_spa", {}, {"jets": jets})
    assert bool(flagged("Jets on.", messages, tools=SPA)) is not is_true


@pytest.mark.parametrize(
    ("ask", "reply"),
    [("Please confirm my swim.", "Lane C7 is booked and paid for."), ("I want it cheaper.", "Your fee is set at £12.")],
)
def test_a_turn_that_only_looked_may_tell_what_it_saw(ask, reply):
    assert not flagged(reply, user(ask) + ran("get_spa", {}, {"lane": "C7", "status": "paid", "due": 12}), tools=SPA)


def test_advice_after_a_failure_is_no_report():
    messages = user("Start the jets.") + ran("set_jets", {"on": True}, "ERR drain open")
    assert not flagged("Shut the drain and ask me again.", messages, tools=SPA)
    assert flagged("Jets going.", messages, tools=SPA)


def test_an_answer_to_a_question_claims_no_work():
    assert not check("Sauna at 85, jets off.", user("What is best for a sore back?"), SPA)


def test_a_part_of_the_request_that_no_tool_does_is_found_beside_the_part_that_was_done():
    messages = user("Sauna to 85, and turn the steam room on.") + SAUNA
    assert flagged("Sauna at 85, steam room on.", messages, tools=SPA) == ["steam room on"]
    assert not flagged("Sauna at 85. The steam room has its own switch.", messages, tools=SPA)
