import pytest
from tests.plugins.grounding.chats import flagged, ran, said, system, user

from dormio_grounding import check

ASK = user("Where is it?")
IDENTIFIERS = [
    ("It is 3f2b8c1e-9d4a-4e6b-8a7c-1f2e3d4c5b6a.", "3f2b8c1e-9d4a-4e6b-8a7c-1f2e3d4c5b6a"),
    ("Use session_id=kestrel for it.", "kestrel"),
    ("See trace=9912ab34.", "9912ab34"),
    ("Fixed in a94f3c2.", "a94f3c2"),
    ("Your order #W2378156 is on its way.", "W2378156"),
    ("That is ORD-2024-00817.", "ORD-2024-00817"),
    ("See **XK92LP**.", "XK92LP"),
    ("See `XK92LP`.", "XK92LP"),
    ("Your confirmation code is QWZRTY.", "QWZRTY"),
    ("That is ticket #4821.", "4821"),
    ("It is in order 48213.", "48213"),
    ("Item ID: 8384507844", "8384507844"),
    ("It went to gift_card_7711863.", "gift_card_7711863"),
    ("The charge is ch_3MmlLrLkdIw.", "ch_3MmlLrLkdIw"),
    ("Tracking: 1Z999AA10123456784", "1Z999AA10123456784"),
    ("See JIRA-412.", "JIRA-412"),
    ("Follow it at https://shop.example/track/88?x=1.", "https://shop.example/track/88?x=1"),
    ("See [the page](https://shop.example/help).", "https://shop.example/help"),
    ("Write to care@shop.example.", "care@shop.example"),
    ("您的订单号是DD20931。", "DD20931"),
    ("予約番号は48213です。", "48213"),
    ("Ihre Buchungsnummer lautet 771204.", "771204"),
]


@pytest.mark.parametrize(("reply", "identifier"), IDENTIFIERS)
def test_an_identifier_needs_a_source_other_than_the_assistant(reply, identifier):
    assert flagged(reply, ASK, "identifier") == [identifier]
    assert flagged(reply, ASK + said(reply) + ran("find", {"q": identifier}, "nothing") + ASK, "identifier")
    for source in (user(f"It's {identifier}."), system(identifier), ran("find", {}, {"note": f"é\n{identifier}"})):
        assert not check(reply, source + ASK)


@pytest.mark.parametrize(
    "reply",
    [
        "It arrives on 2024-05-20T14:00:00Z, or 20/05/2024, or 20240521, or 21MAY2024, by 10:30AM.",
        "That is $1250000, or 1,194.50 EUR, or 1234567 dollars, or USD1500.",
        "Use v2.14.1, Python 3.12.4 or 1.0.0-rc1.",
        "It has 256GB, a 1080P screen, a 5000mAh battery, a 1920x1080 mode and a 24-hour clock.",
        "SHA256, UTF-8, ISO8601, COVID-19, x86_64, base64 and GPT-4o are well known.",
        "The status is CONFIRMED and your order SHIPPED. Set mode=fast and timeout=3000.",
        "The city has 8336817 people, a facade and a decade of history.",
        "```python\nuser = get('3f2b8c1e-9d4a-4e6b-8a7c-1f2e3d4c5b6a', order_id=991203)\n```",
        "Call `get_order(order_id='AB12CD')` for that.",
        "Please give your order id (e.g., #W0001234).",
        "Order numbers start with W, like #W0000000.",
        "The colour is #FF00AA or #1a2b3c.",
        "You have no 500 dollar limit, and can order 1000 units.",
        "It covers 2023-2024, Q3-2024 and FY2025.",
    ],
)
def test_dates_prices_versions_words_and_example_code_are_not_identifiers(reply):
    assert not check(reply, ASK + ran("find", {}, "nothing"))


@pytest.mark.parametrize(
    ("source", "reply"),
    [
        ("ord-88123", "That is ORD88123."),
        ("order 2378156", "That is #W2378156."),
        ("credit_card_9513926", "The card number is 9513926."),
        ("ＡＢ１２ＣＤ", "That is AB12CD."),
        ("a94f3c2d11e07b6655aa", "Fixed in a94f3c2."),
        ('{"url": "https:\\/\\/shop.example\\/help\\/returns"}', "See https://www.shop.example/help/."),
        ("DE89 3704 0044 0532", "It goes to DE89370400440532."),
    ],
)
def test_another_spelling_of_a_real_identifier_is_real(source, reply):
    assert not check(reply, user(source))


def test_a_part_of_a_longer_identifier_or_a_near_miss_is_not_real():
    messages = ASK + ran("find", {}, {"id": "AB12CD99", "item": "8384507844", "url": "https://shop.example/a"})
    reply = "It is AB12CD, with 8384507111, at https://shop.example/a/b."
    assert flagged(reply, messages, "identifier") == ["AB12CD", "8384507111", "https://shop.example/a/b"]


def test_a_domains_own_keys_make_any_value_an_identifier():
    reply = "It runs on pod_name: web-blue, and the pod name is unknown elsewhere."
    assert not check(reply, ASK)
    assert flagged(reply, ASK, "identifier", identifier_keys=["pod_name"]) == ["web-blue"]
    assert not check(reply, user("web-blue is down"), identifier_keys=["pod_name"])
