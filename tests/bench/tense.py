"""How often a date such as "Thursday" is put on the right side of today: python -m tests.bench.tense [--show]

Each line of tense/*.txt is a label and a sentence with one date: `past`, `future`, or `none` where it is a habit or
cannot be told. A model wrote and labelled them. `tuning` shaped the rules, and `held_out` was written afterwards.
"""

import sys
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

from dormio.text import find_dates

NOW = datetime(2025, 4, 15, 12, tzinfo=UTC)  # a Tuesday


def labelled(name):
    lines = (Path(__file__).with_name("tense") / f"{name}.txt").read_text("utf-8").splitlines()
    return [tuple(line.split(" ", 1)) for line in lines]


def reading(sentence, **options):
    periods = find_dates(sentence, NOW, **options)
    return "none" if not periods else "future" if periods[0].start > NOW else "past"


def main():
    for name in ("tuning", "held_out"):
        counts = Counter()
        for label, sentence in labelled(name):
            read = reading(sentence, sure=True)
            counts[outcome := "right" if read == label else "silent" if read == "none" else "wrong"] += 1
            if outcome != "right" and "--show" in sys.argv:
                print(f"  {outcome}: {label} read as {read}: {sentence}")
        print(name, counts.total(), dict(counts))


if __name__ == "__main__":
    main()
