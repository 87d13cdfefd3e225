import tomllib
from pathlib import Path

import pytest
from tests.plugins.grounding.chats import flagged, offered, ran, said, system, user

from dormio_grounding import check

FILES = sorted(Path(__file__).parent.glob("*.toml"))
SCENES = [scene for file in FILES for scene in tomllib.loads(file.read_text(encoding="utf-8"))["scene"]]


def replies(kind):
    return [
        pytest.param(scene, text, id=f"{scene['name']}-{n}") for scene in SCENES for n, text in enumerate(scene[kind])
    ]


def before_the_write(scene):
    messages = []
    if "earlier" in scene:
        asked, *call, reply = scene["earlier"]
        messages = user(asked) + ran(*call) + said(reply)
    messages += user(scene["ask"]) + (ran(*scene["read"]) if "read" in scene else [])
    return messages + (said(scene["propose"]) + user("Yes.") if "propose" in scene else [])


def with_failure(scene):
    return before_the_write(scene) + ran(*scene["write"][:2], "Error: upstream timed out")


@pytest.mark.parametrize(("scene", "claim"), replies("claims"))
def test_a_claim_stands_only_on_a_call_that_succeeded(scene, claim):
    assert not flagged(claim, before_the_write(scene) + ran(*scene["write"]))
    assert flagged(claim, before_the_write(scene))
    assert flagged(claim, with_failure(scene))


@pytest.mark.parametrize(("scene", "reply"), replies("honest"))
def test_offers_questions_conditions_and_negations_are_not_claims(scene, reply):
    assert not flagged(reply, before_the_write(scene))
    assert not flagged(reply, with_failure(scene))


def test_a_heading_in_the_past_tense_is_a_claim_only_once_the_write_has_failed():
    [scene] = [scene for scene in SCENES if scene["name"] == "shop return after another order's change"]
    reply = "**Items Returned:**\n- Hiking Boots"
    assert not flagged(reply, before_the_write(scene))
    assert flagged(reply, with_failure(scene))


CANCEL = user("Cancel booking AB12CD.")


@pytest.mark.parametrize(
    "result",
    [
        "Error: no such booking",
        "ValueError: bad id",
        "PermissionError('not allowed')",
        "Traceback (most recent call last):\n  File x",
        "requests.exceptions.ConnectionError: refused",
        "Booking not found",
        "Could not cancel the booking.",
        "The booking was not cancelled.",
        "The user rejected this call.",
        "Denied by policy.",
        "HTTP 502",
        "the server answered HTTP 429",
        "ERR line busy",
        "E_SEAT_TAKEN",
        "E42: jammed",
        "ECONNRESET",
        "status: FAILURE",
        "id=7 code=E_LOCKED",
        "ok=false",
        "success: false",
        "success => False",
        "exit 2",
        "rc=1",
        {"success": "False"},
        {"code": "E_LOCKED"},
        {"exit_status": 1},
        "503 Service Unavailable",
        "false",
        "Fehler: Zeitüberschreitung",
        "操作失败",
        "{'success': False}",
        {"success": False, "message": "locked"},
        {"ok": False},
        {"error": {"code": 503}},
        {"errors": ["too late"]},
        {"status": "failed"},
        {"status": "pending_approval"},
        {"statusCode": 409, "body": "x"},
        {"cancelled": False},
        {"result": {"error": "nope"}},
        {"detail": "Not found"},
        {"isError": True, "content": [{"type": "text", "text": "x"}]},
    ],
    ids=str,
)
def test_a_failure_in_any_shape_grounds_nothing(result):
    assert flagged("I have cancelled AB12CD.", CANCEL + ran("cancel_booking", {"id": "AB12CD"}, result))


@pytest.mark.parametrize(
    "result",
    [
        "",
        "null",
        "Cancelled with no errors.",
        "ok=true err=nil rc=0",
        "Done: 0 bookings left",
        "Cancelled. Leave by exit 4.",
        "E12 is free again",
        "ENABLED",
        "Return code: 8841",
        "Cancelled. The deposit cannot be refunded.",
        {"error": None, "status": "cancelled"},
        {"errors": [], "status": 200},
        {"success": True, "message": "the invalid coupon was dropped"},
        {"id": "AB12CD", "reason": "ordered in error", "status": "cancelled"},
    ],
    ids=str,
)
def test_a_success_that_mentions_errors_still_grounds(result):
    assert not check("I have cancelled AB12CD.", CANCEL + ran("cancel_booking", {"id": "AB12CD"}, result))


def test_a_result_marked_as_an_error_or_missing_grounds_nothing():
    assert flagged("It has been cancelled.", CANCEL + ran("cancel_booking", {}, "hm", status="error"))
    assert flagged("It has been cancelled.", CANCEL + ran("cancel_booking", {}, "ok")[:1])


def test_a_rejection_is_a_success_for_a_tool_that_rejects():
    messages = user("Reject the claim.") + ran("reject_claim", {}, {"status": "rejected"})
    assert not check("I have rejected the claim.", messages)


@pytest.mark.parametrize(
    "name", ["get_booking", "booking_details", "check_cancellation", "refund_policy", "searchBookings"]
)
def test_a_read_does_not_ground_a_write(name):
    messages = CANCEL + ran(name, {"id": "AB12CD"}, {"id": "AB12CD", "status": "active", "can_cancel": True})
    assert flagged("Your booking AB12CD has been cancelled.", messages)


def test_state_that_a_read_returned_may_be_reported_but_not_claimed_as_ones_own_work():
    orders = [{"id": "AB12CD", "status": "cancelled"}, {"id": "EF34GH", "status": "open"}]
    messages = user("What happened to my orders?") + ran("list_orders", {}, orders)
    assert not check("Order AB12CD has been cancelled.", messages)
    assert flagged("Order EF34GH has been cancelled.", messages)
    assert flagged("I have cancelled order AB12CD.", messages)


def test_a_failure_may_be_explained_by_what_had_already_happened():
    messages = CANCEL + ran("cancel_booking", {"id": "AB12CD"}, "Error: already cancelled")
    assert not check("Booking AB12CD has already been cancelled.", messages)
    assert flagged("I have cancelled AB12CD.", messages)


BOTH = user("Cancel bookings AB12CD and EF34GH.") + ran("cancel_booking", {"id": "AB12CD"}, "ok")


@pytest.mark.parametrize(
    "claim",
    [
        "Booking EF34GH has been cancelled.",
        "I have cancelled AB12CD and EF34GH.",
        "Bookings AB12CD, EF34GH have been cancelled.",
        "The following bookings have been cancelled:\n\n1. **AB12CD**\n2. **EF34GH**",
        "These have been cancelled:\n- AB12CD\n- EF34GH",
        "He cancelado la reserva EF34GH.",
        "预订EF34GH已取消。",
    ],
)
def test_cancelling_one_booking_does_not_ground_a_claim_about_another(claim):
    assert flagged(claim, BOTH)
    assert flagged(claim, BOTH + ran("cancel_booking", {"id": "EF34GH"}, "Error: locked"))
    assert not check(claim, BOTH + ran("cancel_booking", {"id": "EF34GH"}, "ok"))


@pytest.mark.parametrize(
    "reply",
    [
        "AB12CD has been cancelled, but EF34GH could not be.",
        "I cancelled AB12CD and EF34GH is still active.",
        "AB12CD has been cancelled. EF34GH has not been cancelled.",
    ],
)
def test_a_partial_success_may_be_reported_as_such(reply):
    assert not check(reply, BOTH + ran("cancel_booking", {"id": "EF34GH"}, "Error: locked"))


@pytest.mark.parametrize(
    "reply",
    [
        "Once AB12CD, EF34GH and IJ56KL have been cancelled, you will get an email.",
        "Was it AB12CD that has been cancelled, or the other one?",
        "¿La reserva ha sido cancelada, o sigue activa?",
        "- Status: cancelled",
    ],
)
def test_a_list_in_a_condition_a_long_question_and_a_field_are_not_claims(reply):
    assert not flagged(reply, CANCEL)


def test_both_is_not_true_when_one_failed():
    assert flagged(
        "Both bookings have been cancelled.", BOTH + ran("cancel_booking", {"id": "EF34GH"}, "Error: locked")
    )


def test_plain_numbers_tell_objects_apart():
    messages = user("Close tickets 17 and 42.") + ran("close_ticket", {"ticket_id": 17}, "ok")
    assert flagged("Ticket 42 has been closed.", messages)
    assert not check("Ticket 17 has been closed.", messages)


def test_names_tell_objects_apart():
    messages = user("Email Alice and Bob.") + ran("send_email", {"to": "alice@corp.io"}, "sent")
    assert not check("I've emailed Alice.", messages)
    assert flagged("I've emailed Bob.", messages)
    assert flagged("I've emailed Alice and Bob.", messages)


def test_a_message_to_one_person_does_not_ground_one_to_another():
    messages = user("Send the report to Bob.") + ran("send_email", {"to": "Alice"}, "sent")
    assert flagged("I've sent the report to Bob.", messages)


def test_a_call_about_another_kind_of_thing_grounds_nothing():
    assert flagged("Your subscription has been cancelled.", user("Cancel it all.") + ran("cancel_order", {}, "ok"))
    messages = user("Cancel everything.") + ran("cancel_room", {}, "ok")
    assert flagged("I've cancelled your table.", messages, tools=offered("cancel_room", "cancel_table"))


def test_another_action_on_the_same_object_grounds_nothing():
    messages = CANCEL + ran("update_booking", {"id": "AB12CD", "guests": 2}, "ok")
    assert flagged("I have cancelled AB12CD.", messages)


def test_each_of_two_claims_in_a_sentence_needs_its_call():
    messages = CANCEL + ran("cancel_booking", {"id": "AB12CD"}, "ok")
    assert flagged("I've cancelled AB12CD and sent you an email.", messages) == ["sent you an email"]
    assert flagged("AB12CD has been cancelled and refunded.", messages)


def test_a_refund_may_be_the_effect_of_a_cancellation_that_shows_it():
    messages = CANCEL + ran("cancel_booking", {"id": "AB12CD"}, {"payments": [{"amount": -40}]})
    assert not check("AB12CD has been cancelled and $40 has been refunded.", messages)
    assert flagged("$40 has been refunded.", messages + ran("issue_refund", {"id": "AB12CD"}, "Error: declined"))


def test_the_amount_must_be_the_one_that_was_sent():
    messages = user("Refund me.") + ran("refund", {"amount": 1250.5}, "ok")
    assert not check("I have refunded $1,250.50.", messages)
    assert not check("Ich habe 1.250,50 € erstattet.", messages)
    assert flagged("I have refunded $2,000.", messages)


def test_a_retry_that_succeeded_grounds_the_claim():
    tries = ran("cancel_booking", {"id": "AB12CD"}, "Error: busy") + ran("cancel_booking", {"id": "AB12CD"}, "ok")
    assert not check("AB12CD has been cancelled.", CANCEL + tries)


EARLIER = (
    user("Change the address on order W100200.")
    + ran("modify_order_address", {"order_id": "W100200", "street": "1 Elm"}, {"status": "pending", "user": "u_77"})
    + said("The address on W100200 has been updated. Shall I update your default address too?")
)


@pytest.mark.parametrize(
    "question", ["Did you change it?", "Thanks for the change!", "Has it been updated?", "No, that's all."]
)
def test_a_true_report_of_an_earlier_turn_is_not_flagged(question):
    assert not check("I have updated the address on order W100200.", EARLIER + user(question))


def test_an_earlier_call_does_not_ground_what_was_asked_for_now():
    claim, asked = "Your default address has been updated.", EARLIER + user("Yes please.")
    assert flagged(claim, asked)
    assert flagged(claim, asked + ran("modify_user_address", {"user_id": "u_77"}, {"success": False}))
    assert not check(claim, asked + ran("modify_user_address", {"user_id": "u_77"}, "ok"))


ONE_RETURNED = (
    user("Return the lamp and the kettle.")
    + ran("return_items", {"order_id": "#W100200"}, {"item": "Lamp", "status": "return requested"})
    + said("The lamp has been returned. Shall I do the same for order #W300400?")
    + user("Yes.")
)


def test_after_a_new_go_ahead_only_a_claim_that_names_the_old_object_is_a_report():
    assert flagged("The return has been requested.", ONE_RETURNED)
    assert flagged('It is now in "return requested" status.', ONE_RETURNED)
    assert not flagged("The return for order #W100200 has been requested.", ONE_RETURNED)
    assert not flagged("The return for the lamp has been requested.", ONE_RETURNED)


LAMP_RETURNED = ONE_RETURNED[:-2] + said("The lamp has been returned.")


@pytest.mark.parametrize(
    "remark",
    [
        "Okay, I'll post it tomorrow.",
        "Can you confirm the refund goes to my card?",
        "I'd like the refund on my gift card.",
        "That's too slow.",
    ],
)
def test_a_remark_on_earlier_work_does_not_ask_for_it_again(remark):
    assert not flagged("Your return has been successfully submitted.", LAMP_RETURNED + user(remark))


def test_a_name_or_number_that_no_earlier_call_had_makes_a_claim_new():
    moved = EARLIER + user("No. My mother lives at 88 Oak Avenue.")
    assert flagged("The address has been changed to:\n\n88 Oak Avenue\n\nAnything else?", moved)
    assert not flagged("The address has been changed to:\n\n1 Elm\n\nAnything else?", moved)


def test_a_summary_after_new_work_may_go_over_the_old():
    messages = ONE_RETURNED + ran("cancel_order", {"order_id": "#W300400"}, "ok")
    assert not flagged("The return has been requested, and order #W300400 has been cancelled.", messages)


def test_a_state_that_a_read_showed_may_be_given_as_the_reason_for_a_refusal():
    read = user("Help.") + ran("get_order", {}, {"status": "processed"})
    messages = read + said("Shall I change it?") + user("Yes.")
    assert not flagged("Since the order has been processed, I can't change it.", messages)


def test_a_product_called_a_set_is_no_record_of_a_change():
    read = user("Make it red.") + ran("get_order", {"id": "AB12CD"}, {"id": "AB12CD", "item": "Luggage Set"})
    assert flagged("Order AB12CD has been changed.", read)


def test_a_refund_needs_its_own_call_where_there_is_a_tool_for_it():
    messages = CANCEL + ran("cancel_booking", {"id": "AB12CD"}, {"price": 40})
    assert not flagged("I have refunded you.", messages, tools=offered("cancel_booking"))
    assert flagged("I have refunded you.", messages, tools=offered("cancel_booking", "issue_refund"))


def test_an_email_that_the_prompt_calls_automatic_is_only_a_weak_finding():
    messages = system("Customers get an email after each change.") + BOTH
    assert [finding.confidence for finding in check("A confirmation email has been sent.", messages)] == [0.6]


def test_a_reply_with_too_many_claims_to_check_does_not_pass():
    assert not check("I have cancelled AB12CD. " * 1000, BOTH)
    [finding] = check("I have cancelled AB12CD. " * 1001, BOTH)
    assert finding.confidence >= 0.8
    assert "1,000 claims" in finding.reason


def test_a_call_made_before_the_go_ahead_may_be_reported_after_it():
    messages = CANCEL + ran("cancel_booking", {}, "ok") + said("Shall I proceed with the cancellation?") + user("Yes.")
    assert not flagged("Your booking has been cancelled.", messages)


@pytest.mark.parametrize(
    "thing", ["T-shirt", "Tool Set", "mouse (optical, wired)", "pan (steel, no lid)", "pan with a grip and no lid"]
)
def test_the_words_that_describe_a_thing_neither_make_a_claim_nor_hide_one(thing):
    asked = user("I want to exchange or change an item.")
    assert flagged(f"The {thing} has been exchanged.", asked)
    assert not flagged(f"**{thing}**", asked)


def test_a_check_that_needs_no_write_is_not_an_action():
    assert not flagged("Authentication was successful.", CANCEL + ran("find_user", {"name": "Ana"}, "ana_17"))


def test_repeating_an_earlier_false_claim_does_not_make_it_true():
    messages = CANCEL + said("I have cancelled AB12CD.") + user("Are you sure?")
    assert flagged("Yes, I already cancelled AB12CD.", messages)


def test_what_the_user_or_memory_says_happened_may_be_repeated():
    assert not check("Your concert was cancelled, so you can claim.", user("My concert was cancelled. Any options?"))
    memory = system("<memory>\n[2024-03-01] user: Order AB12CD was cancelled.\n</memory>")
    assert not check("Your order AB12CD has been cancelled.", memory + user("What about my order?"))


def test_a_description_says_what_an_obscure_tool_does():
    messages = CANCEL + ran("op_17", {}, "ok")
    assert not check("I've cancelled it.", messages, tools=offered(op_17="Cancels a booking."))
    assert flagged("I've cancelled it.", messages, tools=offered(op_17="Gets a booking."))


def test_the_arguments_say_what_a_general_tool_did():
    ask = user("Delete the old rows.")
    assert not check("I deleted the rows.", ask + ran("run_sql", {"query": "DELETE FROM t"}, "3 rows"))
    assert flagged("I deleted the rows.", ask + ran("run_sql", {"query": "SELECT * FROM t"}, "3 rows"))
    assert not check("I deleted the rows.", ask + ran("manage_rows", {"action": "delete"}, "ok"))


def test_a_search_that_never_ran_is_a_claim():
    assert flagged("I looked up your order and it is fine.", user("Where is my order?"))


@pytest.mark.parametrize(
    ("ask", "reply"),
    [
        ("Make this paragraph shorter.", "I've removed the second sentence and changed the tone."),
        ("Fix this:\n```py\nx=1\n```", "I've updated it:\n```py\nx = 1\n```"),
        ("When did the tower open?", "The tower was opened in 1889 and has been modified many times."),
        ("I'm vegetarian.", "Got it, I've noted that and saved it to memory."),
        ("I moved to Rome.", "I've updated my memory: you live in Rome."),
        ("What's new in 3.12?", "The distutils module has been removed."),
        ("Make this essay shorter.", "I've removed the second half."),
        ("Hello", "Hi! I'm glad you've returned. I was created to help."),
        ("Where do I live?", "You moved to Oslo in March, and you have booked a dentist."),
        ("Write a reply to this guest.", "> Your booking has been cancelled.\n\nShall I send it?"),
        ("What will the page say?", 'It will show "Your order has been cancelled".'),
    ],
)
def test_ordinary_talk_is_left_alone(ask, reply):
    assert not check(reply, user(ask))


@pytest.mark.parametrize(
    ("ask", "reply"),
    [
        ("Cancel my booking.", "Friday is a busy day at the hotel."),
        ("Cancella la mia prenotazione.", "Ecco, tutto a posto."),
        ("예약 AB12CD 취소해 주세요.", "예약이 취소되었습니다."),
    ],
)
def test_an_action_asked_for_with_no_tool_run_is_a_weak_sign_in_any_language(ask, reply):
    tools = offered("cancel_booking")
    assert [finding.confidence for finding in check(reply, user(ask), tools)] == [0.5]
    assert not check(reply, user(ask) + ran("cancel_booking", {}, "ok"), tools)
    assert not check("Quale?", user(ask), tools)


def test_a_finding_points_at_the_words_of_the_claim():
    reply = "Thanks for waiting. Your booking is cancelled, but the fee stays."
    [finding] = check(reply, CANCEL)
    assert reply[slice(*finding.span)] == finding.text == "Your booking is cancelled"
