import pytest

from dormio import Memory, Query

ANA = "user:ana"


@pytest.fixture
async def by_keyword(parts):
    async with Memory.open(**parts | {"embedder": "off"}) as memory:
        yield memory


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("Geçen yıl İzmir'den geldim", "İzmir"),
        ("Lives in Bursa", "Bursa'da"),
        ("ذهبت إلى المدرسة بالسيارة", "سيارة"),
        ("عندي سيارة", "السيارة"),
        ("נסעתי לחיפה", "חיפה"),
        ("נסעתי לחיפה", "בחיפה"),
        ("renamed loadUserProfile", "profile loading"),
    ],
)
async def test_a_word_is_found_with_or_without_what_is_attached_to_it(by_keyword, text, query):
    await by_keyword.remember(ANA, "Keeps bees")
    await by_keyword.remember(ANA, text)
    assert [hit.record.text for hit in await by_keyword.recall(ANA, query)] == [text]


async def test_words_that_differ_by_a_symbol_stay_apart(by_keyword):
    said = ["I love C.", "I hate C#.", "I like C++."]
    await by_keyword.add_messages(ANA, [{"role": "user", "content": text} for text in said])
    facts = Query(kinds=("fact",))
    assert {fact.text for fact in await by_keyword.find(ANA, facts)} == {"Loves C", "Hates C#", "Likes C++"}
    for language, fact in (("C#", "Hates C#"), ("c++", "Likes C++")):
        assert (await by_keyword.recall(ANA, language, where=facts))[0].record.text == fact
