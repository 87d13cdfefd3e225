"""How strong a claim a fact or a statement has to be in every briefing."""

from __future__ import annotations

from typing import NamedTuple

from dormio import vocabulary

from .table import Item

BY_A_PERSON, BY_A_MODEL = 3.0, 1.0


class Sort(NamedTuple):
    likely: float
    """How likely a wording must be to be of this sort."""
    least: float
    most: float
    """The strength of its claim runs from `least` to `most` with that chance."""
    each_further: float
    """What a claim keeps for each stronger one of its sort, so that many of one sort leave room for the others."""


# A matter of safety gets the benefit of the doubt. So does a home or a job: a person has one, and often says so only
# in passing, so the likeliest wording stands and the next seldom does.
SORTS = {
    "safety": Sort(0.2, 0, 1.3, 0.93),
    "instruction": Sort(0.4, 0, 1.2, 0.93),
    "home": Sort(0.1, 0.8, 1.3, 0.6),
    "job": Sort(0.4, 0.5, 1.1, 0.6),
    "profile": Sort(0.4, 0, 1.0, 0.93),
}


class Claim(NamedTuple):
    strength: float
    sort: str
    chosen: bool = False
    """Someone marked it to stand. Otherwise its wording suggests that it should."""


VITAL, _LABELLED = Claim(SORTS["safety"].most, "safety"), Claim(0.8, "profile")


def claim_of(item: Item) -> Claim | None:
    record, worded = item.record, _by_wording(item)
    if record.pinned or vocabulary.ALWAYS.of(record):
        by_a_person = record.pinned or not record.derived_from or record.kind == vocabulary.STATEMENT
        strength, sort, _ = worded or Claim(0, "profile")
        return Claim((BY_A_PERSON if by_a_person else BY_A_MODEL) + strength / 2, sort, True)
    if record.source != "user" or vocabulary.ALWAYS.of(record) is False or record.kind == "event":
        return None
    if vocabulary.VITAL.of(record):
        return VITAL
    if record.label == "PROFILE":
        return max(worded or _LABELLED, _LABELLED)
    return worded


def _by_wording(item: Item) -> Claim | None:
    found = None
    for name, sort in SORTS.items():
        if (chance := item.traits.personal * getattr(item.traits, name)) >= sort.likely:
            claim = Claim(sort.least + chance * (sort.most - sort.least), name)
            found = max(found or claim, claim)
    return found
