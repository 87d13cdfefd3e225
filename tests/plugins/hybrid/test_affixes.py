import pytest

from dormio import Memory, Query
from dormio_hybrid import cache

ANA = "user:ana"


@pytest.fixture(params=["in memory", "in the store"])
async def by_keyword(parts, request, monkeypatch):
    if request.param == "in the store":
        monkeypatch.setattr(cache, "LEAST_ROOM", 0)
        monkeypatch.setattr(cache, "SHARE", 0)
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
        ("سافرت بسيارة", "سيارة"),
        ("renamed loadUserProfile", "profile loading"),
        ("see old_parseHTMLInvoice()", "html"),
        ("call sha256Digest", "digest"),
        ("We parse each invoice twice", "parseInvoice"),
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
    for language, fact in (("C#", "Hates C#"), ("c++", "Likes C++"), ("C", "Loves C")):
        assert [hit.record.text for hit in await by_keyword.recall(ANA, language, where=facts)] == [fact]


@pytest.mark.parametrize(
    ("query", "text", "other"),
    [
        (".NET", "Ported it to ASP.NET 8", "Mended the net at example.net"),
        ("net", "Bought a net.", "Moved to C#/.NET"),
        ("c++", "Compiles as C++17", "Takes vitamin C"),
        ("B+", "Blood group: B+", "Gate B is closed"),
        ("F#", "Écrit en F#, déjà", "Tuned to F"),
    ],
)
async def test_a_symbol_makes_another_word(by_keyword, query, text, other):
    for each in (text, other):
        await by_keyword.remember(ANA, each)
    assert [hit.record.text for hit in await by_keyword.recall(ANA, query)] == [text]


async def test_forgetting_finds_the_copies_of_a_word_with_a_symbol(by_keyword):
    talk = [("user", "I hate C#."), ("assistant", "Noted, you hate C#.")]
    await by_keyword.add_messages(ANA, [{"role": role, "content": text} for role, text in talk])
    await by_keyword.forget_about(ANA, "C#")
    assert [record.text for record in await by_keyword.find(ANA) if "C#" in record.text] == []
