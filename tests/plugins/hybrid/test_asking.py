import pytest

from dormio import Query


async def weight_of(memory, word, text):
    """What a word counts for in a message, as a share of what it would if the message asked nothing."""
    weights = []
    for scope, content in (("user:asks", text), ("user:tells", text.translate(str.maketrans("?？", "!！")))):
        await memory.add_messages(scope, [{"role": "user", "content": content}])
        [hit] = await memory.recall(scope, word, where=Query(kinds=("message",)))
        weights += [reason.score for reason in hit.why if reason.signal == "keywords"]
    return weights[0] / weights[1]


@pytest.mark.parametrize(
    ("word", "text"),
    [
        ("walks", "I prefer short walks, can you help me plan?"),
        ("walks", "i prefer short walks can you help me plan?"),
        ("walks", "My knees only allow short walks - any ideas?"),
        ("Rome", "When I was in Rome, I broke a tooth, so what should I do?"),
        ("wheelchair", "Can you suggest a hotel, since I use a wheelchair?"),
        ("paseos", "Yo prefiero paseos cortos, ¿me ayudas a planear?"),
        ("Spaziergänge", "Ich mag kurze Spaziergänge, kannst du mir helfen?"),
        ("散步", "我喜欢散步，你能帮忙计划吗？"),
    ],
)
async def test_what_is_told_on_the_way_to_a_question_counts_in_full(memory, word, text):
    assert await weight_of(memory, word, text) == pytest.approx(1)


@pytest.mark.parametrize(
    ("word", "text"),
    [
        ("plan", "I prefer short walks, can you help me plan?"),
        ("rice", "What should I cook, pasta or rice?"),
        ("hotel", "In which hotel should I stay?"),
        ("Bali", "If I moved to Bali, what would the rent be?"),
        ("kayak", "About the kayak, did you fix it?"),
        ("tickets", "So I have three tickets, right?"),
    ],
)
async def test_what_is_only_asked_or_supposed_counts_for_less(memory, word, text):
    assert await weight_of(memory, word, text) < 0.7
