"""Moving a hit's score, which stays between 0 and 1."""

import math

from dormio import Hit, Reason


def odds(hit: Hit) -> float:
    return max(hit.score, 1e-9) / max(1 - hit.score, 1e-9)


def raised(hit: Hit, signal: str, lift: float) -> Hit:
    """The hit with `lift` added to its log-odds."""
    lifted, reason = odds(hit) * math.exp(lift), Reason(signal=signal, score=round(lift, 3))
    return hit.model_copy(update={"score": lifted / (1 + lifted), "why": (*hit.why, reason)})
