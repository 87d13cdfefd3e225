from datetime import UTC, datetime
from itertools import accumulate

import pytest

from dormio_scheduler.nightly import Schedule


@pytest.mark.parametrize(
    ("cron", "start", "times"),
    [
        ("0 3 * * *", (10, 29, 12), ["30 00:00", "31 00:00", "01 01:00"]),
        ("30 3 * * *", (3, 26, 12), ["27 01:30", "28 01:00", "29 00:30"]),
        ("0 * * * *", (10, 30, 23), ["31 00:00", "31 01:00", "31 02:00"]),
    ],
    ids=["clocks go back", "clocks go forward", "hourly"],
)
def test_a_night_comes_once_when_the_clocks_change(cron, start, times):
    schedule = Schedule(cron, "Europe/Helsinki")
    _, *found = accumulate(range(3), lambda time, _: schedule.after(time), initial=datetime(2027, *start, tzinfo=UTC))
    assert [f"{time:%d %H:%M}" for time in found] == times
