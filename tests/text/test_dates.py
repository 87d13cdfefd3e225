from datetime import UTC, date, datetime, timedelta, timezone

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dormio.text import find_dates

NOW = datetime(2024, 3, 1, 9, tzinfo=UTC)  # a Friday


@pytest.mark.parametrize(
    ("text", "start", "days"),
    [
        ("I saw her yesterday", "2024-02-29", 1),
        ("the day before yesterday", "2024-02-28", 1),
        ("last Friday", "2024-02-23", 1),
        ("on Tuesday we met", "2024-02-27", 1),
        ("I will call on Tuesday", "2024-03-05", 1),
        ("next Monday", "2024-03-04", 1),
        ("last week", "2024-02-19", 7),
        ("last weekend", "2024-02-24", 2),
        ("two weeks ago", "2024-02-13", 7),
        ("a couple of days ago", "2024-02-28", 1),
        ("3 years ago", "2021-01-01", 365),
        ("in 3 days", "2024-03-04", 1),
        ("over the past 10 days", "2024-02-20", 11),
        ("What did she do in May 2023?", "2023-05-01", 31),
        ("the last week of August 2023", "2023-08-01", 31),
        ("last summer", "2023-06-01", 92),
        ("in June", "2023-06-01", 30),
        ("in june last year", "2023-06-01", 30),
        ("we're going to marry in June", "2024-06-01", 30),
        ("on 3 March", "2023-03-03", 1),
        ("on Monday, October 2nd, 2023", "2023-10-02", 1),
        ("the 7th of May, 2022", "2022-05-07", 1),
        ("in 2019", "2019-01-01", 365),
        ("2023-11-05", "2023-11-05", 1),
        ("25/12/2023", "2023-12-25", 1),
        ("hace dos días", "2024-02-28", 1),
        ("el 3 de mayo de 2023", "2023-05-03", 1),
        ("la semana pasada", "2024-02-19", 7),
        ("am 3. März 2022", "2022-03-03", 1),
        ("vor drei Tagen", "2024-02-27", 1),
        ("je suis arrivé hier", "2024-02-29", 1),
        ("il y a deux mois", "2024-01-01", 31),
        ("no ano passado", "2023-01-01", 365),
        ("на прошлой неделе", "2024-02-19", 7),
        ("неделю назад", "2024-02-20", 7),
        ("в мае 2023 года", "2023-05-01", 31),
        ("我昨天去了", "2024-02-29", 1),
        ("上周五", "2024-02-23", 1),
        ("三天前", "2024-02-27", 1),
        ("2023年5月3日に", "2023-05-03", 1),
        ("去年の夏", "2023-06-01", 92),
        ("先週の月曜日", "2024-02-19", 1),
    ],
)
def test_a_date_is_resolved_against_the_time_of_writing(text, start, days):
    [period] = find_dates(text, NOW)
    assert (period.start.date(), (period.end - period.start).days) == (date.fromisoformat(start), days)


@pytest.mark.parametrize(
    "text",
    [
        "I may go, and May may too",
        "June said that we march at dawn",
        "it was my last day",
        "Guten Morgen, ich bin hier",
        "it costs $2023",
        "on 30 February 2023",
        "01/02/2024",
        "don't fall over",
        "",
    ],
)
def test_words_that_only_look_like_dates_are_left_alone(text):
    assert find_dates(text, NOW) == []


TUESDAY = datetime(2024, 3, 5, 9, tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "start"),
    [
        ("I had an interview on Thursday", "02-29"),
        ("I've been ill since Thursday", "02-29"),
        ("I think the talk on Thursday went well", "02-29"),
        ("On Thursday, we drove to the coast", "02-29"),
        ("I was leaving the shop on Thursday", "02-29"),
        ("I painted the fence this weekend", "03-02"),
        ("Fui al médico el jueves", "02-29"),
        ("I have an interview on Thursday", "03-07"),
        ("An interview on Thursday", "03-07"),
        ("I booked a table for Thursday", "03-07"),
        ("She said she's coming on Thursday", "03-07"),
        ("Tengo una entrevista el jueves", "03-07"),
        ("Thursday the 14th", "03-14"),
        ("Thursday next week", "03-14"),
        ("I'm camping over the weekend", "03-09"),
        ("The wedding is in June", "06-01"),
        ("I swim every Thursday", None),
        ("I teach on Thursday evenings", None),
        ("I was born in June", None),
        ("It is hot here in June", None),
        ("I was supposed to fly on Thursday", None),
        ("I was going to visit on Thursday", None),
        ("See you next Thursday", None),
        ("I have an interview on Tuesday", None),
        ("I finished it in three days", None),
        ("It was my last week at the firm", None),
        ("Thursday", None),
    ],
)
def test_an_open_date_follows_its_tense_and_is_left_out_when_unsure(text, start):
    assert [f"{period.start:%Y-%m-%d}" for period in find_dates(text, TUESDAY, sure=True)] == [f"2024-{start}"] * bool(
        start
    )


def test_each_date_follows_its_own_clause():
    periods = find_dates("I failed on Friday, so I'm retaking it on Friday.", TUESDAY, sure=True)
    assert [period.start.day for period in periods] == [1, 8]


def test_spans_point_at_the_words_and_days_follow_the_writers_zone():
    text = "İ left last Friday and came back yesterday."
    tokyo = timezone(timedelta(hours=9))
    periods = find_dates(text, datetime(2024, 3, 1, 1, tzinfo=tokyo))
    assert [text[slice(*period.span)] for period in periods] == ["last Friday", "yesterday"]
    assert periods[1].start == datetime(2024, 2, 29, tzinfo=tokyo)


WORDS = "last next this in of the past 3 31 999 2023 may Friday summer week year day ago 年 月 日 上周 五 hier je , ."
WORDS += " \0 7th was"


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.lists(st.sampled_from(WORDS.split()), max_size=8), st.booleans())
def test_any_run_of_date_words_gives_well_formed_periods(words, sure):
    text = " ".join(words)
    for period in find_dates(text, NOW, sure=sure):
        assert period.start < period.end
        assert 0 <= period.span[0] < period.span[1] <= len(text)
