import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dormio.text import count_tokens, cut, passages, query_terms, sentences, terms

seeded = settings(derandomize=True, max_examples=150, deadline=None)
any_text = st.text(st.characters() | st.sampled_from(" \n.!?'。\0\ud800"), max_size=200)


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("cafe", "Meet me at the Café"),
        ("buying", "I bought a kayak"),
        ("Ana", "That is Ana’s"),
        ("son", "My son is nine"),
        ("alergico", "Soy alérgica a los cacahuetes"),
        ("¿Dónde vive?", "Yo vivo en Sevilla"),
        ("Katze", "Ich habe zwei Katzen"),
        ("Wo wohnt sie?", "Ich wohne in Köln"),
        ("strasse", "Die Straße ist lang"),
        ("école", "Je vais à l'école"),
        ("travailler", "Nous travaillons à Lyon et je travaille le soir"),
        ("morar", "Eu moro em Lisboa"),
        ("собака", "Я гуляю с собакой"),
        ("花生", "我对花生过敏"),
        ("猫", "私は猫が好きです"),
        ("ピーナッツ", "ﾋﾟｰﾅｯﾂアレルギーがあります"),
        ("iPhone", "我的iPhone坏了"),
        ("שלום", "שָׁלוֹם עולם"),
        ("🐝", "Three hives🐝🐝"),
    ],
)
def test_a_query_shares_a_term_with_the_text_it_should_find(query, text):
    assert set(query_terms(query)) & set(terms(text))


def test_the_commonest_words_and_search_syntax_yield_no_terms():
    assert terms('What is it? I don\'t -- "*" (') == []


def test_a_word_has_the_same_main_term_in_any_company():
    assert set(terms("cacahuetes")) <= set(terms("Soy alérgica a los cacahuetes"))


@seeded
@given(any_text)
def test_terms_are_short_and_storable(text):
    for term in terms(text + "x" * 100):
        assert 0 < len(term) <= 40
        assert b"\0" not in term.encode()


def test_sentences_end_at_stops_and_lines_but_not_at_abbreviations():
    text = 'Dr. Lee paid 3.50. "Really?" Yes\n1. First item\n好。行！'
    found = [text[start:end] for start, end in sentences(text)]
    assert found == ["Dr. Lee paid 3.50.", '"Really?"', "Yes", "1. First item", "好。", "行！"]


@seeded
@given(any_text)
def test_sentences_and_passages_cover_all_but_the_space(text):
    for spans in (sentences(text), passages(text, 30)):
        assert "".join("".join(text[start:end] for start, end in spans).split()) == "".join(text.split())
    assert all(end - start <= 30 for start, end in passages(text, 30))


@seeded
@given(any_text, st.integers(0, 60))
def test_a_cut_text_fits_and_is_the_start_of_the_original(text, budget):
    shorter = cut(text, budget)
    assert count_tokens(shorter) <= budget
    assert text.startswith(shorter.removesuffix("…"))
    assert shorter == text or count_tokens(text) > budget


def test_passages_of_no_length_are_refused():
    with pytest.raises(ValueError, match="at least 1"):
        passages("Keeps bees", 0)
