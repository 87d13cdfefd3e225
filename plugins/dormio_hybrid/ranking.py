"""Adding up the signals."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from dormio import PluginError

from .passages import Passages
from .postings import Column
from .protocols import Signal


@dataclass(frozen=True)
class Ranking:
    signals: dict[str, Column]
    score: Column
    """The sum of the signals; minus infinity for a row that nothing found."""
    evidence: Callable[[list[int]], list[float]]
    """For each of these rows, apart from any other, how surely it bears on the query. From 1 up, chance is unlikely."""


def rank(passages: Passages, signals: Sequence[Signal], report: Callable[[str, Exception], None]) -> Ranking:
    """A signal that fails is reported and left out, so that it does not cost the recall."""
    columns = {}
    for signal in signals:
        try:
            column = np.asarray(signal.score(passages), np.float32)
            if column.shape != (len(passages),) or not np.isfinite(column).all():
                raise PluginError("a signal must return one finite number for each passage")
        except Exception as error:
            report(f'signal "{signal.name}" failed', error)
        else:
            columns[signal.name] = column
            passages.total = passages.total + column
    return Ranking(columns, passages.total, passages.evidence)
