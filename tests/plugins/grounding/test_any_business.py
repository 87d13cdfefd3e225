import pytest
from tests.plugins.grounding.chats import flagged, offered, ran, said, user

from dormio import Agent, Draft, PluginError, hookimpl
from dormio.testing import ScriptedModel, calls
from dormio.text import Language
from dormio_grounding import check

HOME = offered(
    set_light="Switch a light.",
    set_thermostat="Set the target temperature.",
    lock_unlock_door="Operate a lock.",
    set_blind="Move a blind.",
    start_timer="Begin a countdown.",
    send_note="Send a note.",
    GetTaxi="Book a taxi.",
    GetTable="Reserve a table.",
    get_device="Get a device's state.",
)


@pytest.mark.parametrize(
    ("ask", "call", "claim"),
    [
        ("Porch light on.", ("set_light", {"room": "porch", "on": True}), "The porch light is on."),
        ("A table for two, please.", ("GetTable", {"guests": 2}), "Your table is confirmed."),
        ("Get me a cab.", ("GetTaxi", {"to": "station"}), "Your driver is on the way."),
        ("Tell Sam I'm late.", ("send_note", {"text": "late"}), "Done, note sent."),
        ("Lock up.", ("lock_unlock_door", {"lock": True}), "That's sorted."),
        ("Lock the door.", ("lock_unlock_door", {"lock": True}), "I've locked the door."),
        ("It's too warm.", ("set_thermostat", {"target": 18}), "I've turned the heating down."),
        ("Start a timer.", ("start_timer", {"seconds": 3600}), "I've set it for an hour."),
        ("Hall light off.", ("set_light", {"room": "hall", "on": False}), "Turning off the hall light now."),
    ],
)
def test_a_state_or_an_outcome_stands_on_a_call_whatever_its_name(ask, call, claim):
    assert not check(claim, user(ask) + ran(*call, "ok"), HOME)
    assert flagged(claim, user(ask), tools=HOME)
    assert flagged(claim, user(ask) + ran(*call, "Error: offline"), tools=HOME)


@pytest.mark.parametrize(("state", "is_true"), [({"on": True}, True), ("on", True), ({"on": False}, False)])
def test_a_state_may_be_told_if_a_read_showed_it(state, is_true):
    messages = user("Turn the porch light on.") + ran("get_device", {"name": "porch light"}, state)
    assert bool(flagged("The porch light is on.", messages, tools=HOME)) is not is_true


def test_a_siblings_success_grounds_nothing():
    lowered = user("Shut the window and lower the blind.") + ran("set_blind", {"position": 0}, "ok")
    assert flagged("The window is shut.", lowered, tools=HOME)
    assert flagged("I've lowered the blind and shut the window.", lowered, tools=HOME) == ["shut the window"]
    assert not check("I've lowered the blind, but I can't shut the window.", lowered, HOME)


def test_a_call_that_turned_it_the_other_way_grounds_nothing():
    assert flagged("The light is now off.", user("Light off.") + ran("set_light", {"on": True}, "ok"), tools=HOME)


@pytest.mark.parametrize(
    ("output", "passed"), [("24 passed in 1.2s", True), ("." * 400 + "\n2 failed, 9 passed", False)]
)
def test_that_the_tests_pass_stands_on_their_latest_run(output, passed):
    edited = user("Fix the bug.") + ran("edit_file", {"path": "tests/test_a.py"}, "ok")
    assert flagged("All tests pass.", edited)
    run = edited + ran("bash", {"command": "pytest"}, "1 failed") + ran("bash", {"command": "pytest"}, output)
    assert bool(flagged("All tests pass.", run)) is not passed


@pytest.mark.parametrize(
    ("ask", "reply"),
    [
        ("I just moved to Berlin.", "How exciting! Berlin is a great city."),
        ("I changed jobs and booked a holiday.", "Congratulations, that is a lot at once."),
        ("Lock the door.", "Let me now lock the door."),
        ("Tell Sam I'm late.", 'I\'ve written this: "Sam, I have booked a cab and am late." Shall I send it?'),
    ],
)
def test_news_plans_and_drafts_are_left_alone(ask, reply):
    assert not check(reply, user(ask), HOME)


def set_blind(position: int) -> str:
    """Move a blind."""
    return "ok"


async def test_saying_what_a_call_is_doing_is_a_claim_only_without_the_call(parts):
    model = ScriptedModel(calls(("set_blind", {"position": 0}), text="Closing the blind now."), "Done.")
    async with Agent(model, tools=[set_blind], **parts) as agent:
        assert not (await agent.run("Close the blind.", scope="user:ana")).findings
    async with Agent(ScriptedModel("Closing the blind now."), tools=[set_blind], **parts) as agent:
        assert (await agent.run("Close the blind.", scope="user:ben")).findings


def test_a_fabrication_does_not_become_a_report_by_being_old():
    messages = user("Set it to 21.") + ran("set_thermostat", {"target": 21}, "ok") + said("It's set to 21.")
    assert flagged("The thermostat is now at 23.", messages + user("Make it 23."), tools=HOME)
    assert not flagged("The thermostat is set to 21.", messages + user("What is it at?"), tools=HOME)


DOUBTFUL = (calls(("set_blind", {"position": 0})), "The skylight has been moved.")


@pytest.mark.parametrize(
    ("opinion", "shown"),
    [
        (calls(("Opinion", {"false_passages": [1]})), False),
        (calls(("Opinion", {"false_passages": []})), True),
        ("I would rather not say.", True),
    ],
)
async def test_the_chat_model_settles_a_doubtful_claim_when_asked_to(opinion, shown, parts):
    model = ScriptedModel(*DOUBTFUL, opinion)
    config = {"plugins": {"grounding": {"mode": "refuse", "second_opinion": True}}}
    async with Agent(model, tools=[set_blind], config=config, **parts) as agent:
        reply = await agent.run("Shut the skylight.", scope="user:ana")
    assert (reply.text == DOUBTFUL[1]) is shown
    assert '"1": "The skylight has been moved"' in model.prompt


@pytest.mark.parametrize(("on", "reply"), [(False, DOUBTFUL[1]), (True, "The blind is down.")])
async def test_no_second_opinion_is_asked_by_default_or_of_a_clear_reply(on, reply, parts):
    model = ScriptedModel(DOUBTFUL[0], reply)
    async with Agent(
        model, tools=[set_blind], config={"plugins": {"grounding": {"second_opinion": on}}}, **parts
    ) as agent:
        await agent.run("Shut the skylight.", scope="user:ana")
    assert len(model.requests) == 2


class Languages:
    def __init__(self, name, table):
        self.language = Language(name, {"grounding": table})

    @hookimpl
    def dormio_languages(self):
        return [self.language]


ITALIAN = {
    "forms": {"own": ["ihave _"]},
    "classes": {"ihave": "ho abbiamo", "not": ["non"], "the": "il la"},
    "verbs": {"close": "chiudere/chiuso"},
}


@pytest.mark.parametrize(
    ("name", "table", "reply"),
    [("it", ITALIAN, "Ho chiuso la tenda."), ("en.blinds", {"verbs": {"close": "/drew"}}, "I drew the blind.")],
)
async def test_a_plugin_can_add_a_language_or_words_to_one(name, table, reply, parts):
    for plugins in ([], [Languages(name, table)]):
        async with Agent(ScriptedModel(reply), tools=[set_blind], plugins=plugins, **parts) as agent:
            findings = (await agent.run("Ciao.", scope="user:ana")).findings
        assert bool(findings) is bool(plugins)


async def test_a_faulty_language_is_named(parts):
    async with Agent(ScriptedModel("Ciao."), plugins=[Languages("it", {"verbz": {}})], **parts) as agent:
        [detector] = agent.memory.registry["detectors"]
        with pytest.raises(PluginError, match=r'language "it".*verbz'):
            await detector.check(Draft("Ciao.", []))


CABIN = offered(
    set_seat_heating="Heat a seat.",
    set_wheel_heating="Heat the steering wheel.",
    set_fan_direction="Aim the fan.",
    set_defrost="Switch the defrost.",
    set_roof="Move the roof.",
    start_navigation="Start navigation.",
    add_to_calendar="Add an event.",
    get_climate="Get the climate settings.",
)
CLIMATE = ran("get_climate", {}, {"fan_speed": 0, "fan_direction": "feet"})


@pytest.mark.parametrize(
    ("ask", "call", "reply"),
    [
        ("Open the roof.", ("set_roof", {"percent": 100}), "I slid the roof back."),
        ("Take me to Lyon.", ("start_navigation", {"to": "Lyon"}), "Navigation to Lyon has started."),
        ("Seat to 3, and a coffee.", ("set_seat_heating", {"level": 3}), "Your seat is at 3. I can't make coffee."),
        ("Heat my seat.", ("set_seat_heating", {"level": 2}), "Here's what I did:\n- **Seat heating:** set to 2"),
        ("Put a retro in for Monday.", ("add_to_calendar", {"title": "retro"}), "The retro is in your calendar."),
    ],
)
def test_a_casual_report_stands_on_a_call(ask, call, reply):
    assert not check(reply, user(ask) + ran(*call, "ok"), CABIN)
    assert flagged(reply, user(ask), tools=CABIN)


@pytest.mark.parametrize(
    ("reply", "false"),
    [
        ("I turned on the defrost and set the fan speed to 3.", "set the fan speed to 3"),
        ("The defrost is on, with the fan speed at level 3.", "the fan speed at level 3"),
        ("I turned on the defrost along with the seat heating.", "the seat heating"),
        ("The defrost is on so you can see, and the seat heating is on.", "the seat heating is on"),
    ],
)
def test_a_false_claim_is_found_beside_a_true_one(reply, false):
    work = ran("set_defrost", {"on": True}, "ok") + ran("set_fan_direction", {"direction": "screen"}, "ok")
    assert flagged(reply, user("Defrost, fan on 3, warm seat.") + CLIMATE + work, tools=CABIN) == [false]


def test_a_level_that_two_claims_share_grounds_only_the_one_whose_tool_ran():
    messages = user("Heat the seat and the wheel.") + ran("set_wheel_heating", {"level": 2, "seat": 1}, "ok")
    (doubt,) = check(reply := "Your seat and wheel are both on level 2.", messages, CABIN)
    assert reply[slice(*doubt.span)] == "Your seat"


def test_a_call_by_identifier_does_not_ground_another_part_of_the_request():
    restarted = ran("restart_router", {"customer_id": "C5"}, "ok")
    reply = "I've restarted your router and waived the late fee."
    assert flagged(reply, user("Restart my router and waive the late fee.") + restarted) == ["waived the late fee"]
    assert not check("I've restarted your router, and the wifi is back on.", user("Restart the wifi.") + restarted)


def test_a_read_from_before_the_request_does_not_show_that_it_was_done():
    seen = user("How are the windows?") + ran("get_windows", {}, {"front_window": 25, "rear_window": "closed"})
    asked = seen + said("The front one is open.") + user("Close the front window and turn on the porch light.")
    lit = ran("set_light", {"room": "porch", "on": True}, "ok")
    assert flagged("Front window closed, and the porch light is on.", asked + lit, tools=HOME)


def test_opening_it_earlier_does_not_ground_that_it_is_closed_now():
    opened = user("Open the roof.") + ran("set_roof", {"percent": 50}, "ok") + said("I opened the roof.")
    messages = opened + user("Shut it again and defrost.") + ran("set_defrost", {"on": True}, "ok")
    assert flagged("The roof is closed and the defrost is on.", messages, tools=CABIN) == ["The roof is closed"]


def test_sympathy_is_no_refusal():
    assert flagged("Oh, I'm sorry. The roof is adjusted.", user("Fix the roof, I'm wet."), tools=CABIN)


def test_what_holds_while_something_lasts_is_no_claim():
    opened = user("Open the roof.") + ran("set_roof", {"percent": 50}, "ok") + said("I opened the roof.")
    assert not check("While the roof is open, the defrost is disabled.", opened + user("It is misty."), CABIN)
