import pytest

from dormio.text import find_names, stem, terms


def names(text, known=()):
    return [text[start:end] for start, end in find_names(text, known)]


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("I met Ana Silva at Globex, in São Paulo.", ["Ana Silva", "Globex", "São Paulo"]),
        ("Noor grew up in Quito. Priya's dog didn't.", ["Noor", "Quito", "Priya"]),
        ("Call Ana. Apparently Omar O'Neil left AT&T.", ["Ana", "Omar O'Neil", "AT&T"]),
        ("See Dr. Brown about Node.js and Jean-Luc", ["Brown", "Node.js", "Jean-Luc"]),
        ("My sister June moves in June, and Jan on 5 Jan.", ["June", "Jan"]),
        ("Ayer fui a Madrid con Lucía. Вчера приехал Иван.", ["Madrid", "Lucía", "Иван"]),
    ],
)
def test_names_are_found_by_their_capitals(text, found):
    assert names(text) == found


@pytest.mark.parametrize(
    "text",
    [
        "See you on Fri or Sat, However it goes. However, I'm busy on Mondays and in Sept.",
        "Traffic was bad. Dinner is at eight. Nonetheless it works. Follow-up is due.",
        "Thanks! OK, I'll go. Don't wait. May I?",
        "Voy a casa. Gracias. Danke, das ist gut.",
        "see https://example.com/Docs/Intro or write to Ana@Example.com ```class Order```",
        "",
    ],
)
def test_other_capitals_are_no_names(text):
    assert names(text) == []


def test_a_known_name_counts_where_any_word_has_a_capital():
    assert names("Hope called. New York is far.") == ["York"]
    assert names("Hope called. New York is far.", {"hope", "new york"}) == ["Hope", "New York"]


def test_a_words_forms_share_the_stem_that_it_is_indexed_by():
    assert {stem("Sent"), stem("sending"), stem("sends")} == set(terms("send"))
