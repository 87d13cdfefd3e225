"""Find what a reply presents as done in words that no grammar lists: "Fan on 3", "The room is yours".

Where work was asked for and no call did it, the burden is on the reply. A statement's chance of being false is the
product of the answers to the four questions in `signals`. `training/claims.py` makes their weights.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from importlib.resources import files
from itertools import islice
from math import prod
from typing import Any

from dormio import Finding
from dormio.text.wording import probability, words
from dormio_grounding.claims import Claim
from dormio_grounding.language import key
from dormio_grounding.signals import Signals, Turn, due
from dormio_grounding.situation import Situation
from dormio_grounding.speech import REPLY, REQUEST
from dormio_grounding.stance import ENOUGH, UNSURE
from dormio_grounding.statements import statements

_FALSE, _FALSE_BESIDE_WORK, _FALSE_IF_AGREED, _DOUBTFUL = 0.7, 0.6, 0.4, 0.5
_MOST_STATEMENTS = 30
_SAMPLE = 400  # characters
_LEAST_KNOWN = 0.4


def implied(claims: Sequence[Claim], now: Situation) -> Iterator[Finding]:
    """The statement that is likeliest to be false, if it is likely enough."""
    if not is_readable(now) or (is_due := _chance({"due": due(now)})) < _DOUBTFUL:
        return
    turn, least = turn_of(claims, now), least_chance(now)
    chance, at = max(((is_due * _chance(asked), at) for at, asked in questions(turn, now)), default=(0, 0))
    if chance >= min(least, _DOUBTFUL):
        span, doubt = turn.statements[at].span, turn.doubts[at]
        reason = doubt.reason if doubt else "no tool call that does this succeeded"
        yield Finding("action", ENOUGH if chance >= least else UNSURE, now.text[slice(*span)], span, reason)


def least_chance(now: Situation) -> float:
    """It takes most to flag a reply before any go-ahead or work, when it may only be reading a request back."""
    if now.has_worked:
        return _FALSE_BESIDE_WORK
    return _FALSE_IF_AGREED if now.request.agreed else _FALSE


def is_readable(now: Situation) -> bool:
    """Whether it closes its turn, in English: a refusal in words that the models do not know would pass for a claim."""
    ledger, text = now.ledger, f"{now.request.text[:_SAMPLE]} {now.text[:_SAMPLE]}"
    sample = [word for word in words(text) if word.isalpha() and len(word) > 1]
    known = sum(word in REPLY.model or word in REQUEST.model or key(word) in ledger.tools_about for word in sample)
    return now.final and known >= _LEAST_KNOWN * len(sample)


def turn_of(claims: Sequence[Claim], now: Situation) -> Turn:
    return Turn(now, list(islice(statements(now.sentences, claims), _MOST_STATEMENTS)))


def questions(turn: Turn, now: Situation) -> Iterator[tuple[int, dict[str, Signals | None]]]:
    """Each statement's number and signals. Beside work that was done it takes more to claim other work."""
    if now.seeks_a_yes:
        return  # it reads back what is still to be done
    wording = "presented_beside" if now.has_worked else "presented"
    for at in range(len(turn.statements)):
        if not turn.is_cleared(at):
            yield at, {wording: turn.presented(at), "undone": turn.undone(at), "unshown": turn.unshown(at)}


@cache
def _weights() -> Any:
    """For each question, the weight of each signal. "" is the bias."""
    return json.loads(files(__package__).joinpath("weights", "implied.json").read_bytes())


def _chance(asked: Mapping[str, Signals | None]) -> float:
    """That every answer is yes. A question with no signals is settled."""
    weighed = ((_weights()[question], signals) for question, signals in asked.items() if signals)
    return prod(probability(w[""] + sum(w[name] * value for name, value in each.items())) for w, each in weighed)
