"""Time two commands from a cold process, beside another release: python -m tests.bench.commands HISTORIES OTHER

OTHER is the `dormio` script of another environment, and HISTORIES a folder in the format that recall.py reads. Each
side imports the same messages into a store of its own with its default embedder, and then recalls from it. The sides
take turns, and the figures are medians.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path
from statistics import median

from tests.bench.filling import Corpus


def timed(script, *arguments):
    """The seconds that a command takes, and its processor time."""
    started = time.perf_counter()
    process = subprocess.Popen([script, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{script} {arguments[0]} failed")
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime


def compare(title, scripts, rounds, arguments):
    """`arguments` gives a command's arguments from the side and the round."""
    runs = [[timed(script, *arguments(side, turn)) for side, script in enumerate(scripts)] for turn in range(rounds)]
    (own, own_cpu), (other, other_cpu) = (map(median, zip(*side, strict=True)) for side in zip(*runs, strict=True))
    print(
        f"{title:28} {own:6.2f} s against {other:6.2f}: {other / own:.2f} times as fast"
        f"   (processor {own_cpu:.2f} s against {other_cpu:.2f}; load {os.getloadavg()[0]:.1f})",
        flush=True,
    )


def as_one_user(messages):
    """A user and an assistant by turns. Memory also reads such a user's messages for what they tell of themselves."""
    roles = cycle(("user", "assistant"))
    return [message | {"role": role, "name": None} for message, role in zip(messages, roles, strict=False)]


def measure(scripts, corpus, count, folder, options):
    messages = as_one_user(corpus.messages(count)) if options.one_user else corpus.messages(count)
    export = folder / f"{count}.json"
    export.write_text(json.dumps({"messages": messages}), encoding="utf-8")

    def store(side, turn=0):
        return "--store", folder / f"{count}-{side}-{turn}.db"

    compare(f"import of {count:,}", scripts, options.imports, lambda side, turn: ("import", export, *store(side, turn)))
    compare(
        f"recall among {count:,}",
        scripts,
        options.recalls,
        lambda side, turn: ("recall", corpus.queries[turn], *store(side)),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("histories", type=Path)
    parser.add_argument("other", type=Path)
    parser.add_argument("--messages", type=int, nargs="+", default=[100, 10_000])
    parser.add_argument("--imports", type=int, default=1, help="how many times each side imports")
    parser.add_argument("--recalls", type=int, default=9)
    parser.add_argument("--one-user", action="store_true", help="a user and an assistant, and not two named people")
    options = parser.parse_args()
    scripts, corpus = [Path(sys.executable).with_name("dormio"), options.other], Corpus(options.histories)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    with tempfile.TemporaryDirectory() as folder:
        for side, script in enumerate(scripts):  # downloads the model, and compiles the modules
            timed(script, "remember", "Keeps bees", "--store", Path(folder, f"{side}.db"))
        for count in options.messages:
            measure(scripts, corpus, count, Path(folder), options)


if __name__ == "__main__":
    main()
