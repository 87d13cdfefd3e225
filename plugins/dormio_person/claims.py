"""How strong a claim a fact or a statement has to be in every briefing."""

from __future__ import annotations

from typing import NamedTuple

from dormio import vocabulary

from .table import Item

LIKELY, LIKELY_SAFETY = 0.4, 0.2
"""How likely a wording must be to be of each sort. A matter of safety gets the benefit of the doubt."""
WEIGHT = {"safety": 1.3, "instruction": 1.2, "profile": 1.0}
BY_A_PERSON, BY_A_MODEL = 3.0, 1.0


class Claim(NamedTuple):
    strength: float
    sort: str
    chosen: bool = False
    """Someone marked it to stand. Otherwise its wording suggests that it should."""


def claim_of(item: Item) -> Claim | None:
    record = item.record
    if record.pinned or vocabulary.ALWAYS.of(record):
        by_a_person = record.pinned or not record.derived_from or record.kind == vocabulary.STATEMENT
        strongest = _strongest(item)
        return Claim((BY_A_PERSON if by_a_person else BY_A_MODEL) + strongest.strength / 2, strongest.sort, True)
    if record.source != "user" or vocabulary.ALWAYS.of(record) is False or record.kind == "event":
        return None
    if vocabulary.VITAL.of(record):
        return Claim(WEIGHT["safety"], "safety")
    if record.label == "PROFILE":
        return max(_strongest(item), Claim(0.8, "profile"))
    return _strongest(item) if _is_likely(item) else None


def _is_likely(item: Item) -> bool:
    personal, instruction, profile, safety, *_ = item.traits
    return personal * safety >= LIKELY_SAFETY or personal * max(instruction, profile) >= LIKELY


def _strongest(item: Item) -> Claim:
    return max(
        Claim(weight * item.traits.personal * getattr(item.traits, sort), sort) for sort, weight in WEIGHT.items()
    )
