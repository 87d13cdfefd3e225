"""Whether one call is the one that a claim speaks of."""

from __future__ import annotations

import re
from enum import IntEnum
from string import digits

from dormio_grounding.calls import Call, shape
from dormio_grounding.claims import Claim
from dormio_grounding.language import listed, root
from dormio_grounding.ledger import Ledger
from dormio_grounding.mentions import Mention

_MONEY = frozenset({"pay", "refund", "transfer"})
_PRICE = re.compile(r"[$€£¥] ?(\d[\d.,]{0,17})|(?<![\d.,])(\d[\d.,]{0,17}) ?(?:[$€£円元]|USD|EUR|dollars|euros)")


class Fit(IntEnum):
    NONE = 0
    RELATED = 1
    """A call that can have this effect: a change that added something, a cancellation that refunded."""
    DIRECT = 2


def related(actions: frozenset[str], kind: str = "related") -> frozenset[str]:
    return frozenset().union(*(listed("tools", kind, action) for action in actions))


def fit(claim: Claim, call: Call) -> Fit:
    """How well the call's action suits the claim, whatever it was done to."""
    actions = claim.actions
    if "place" in actions and call.intended & {"book", "order"}:
        return Fit.DIRECT
    if actions & call.intended or root(claim.verb.word) in call.tool.words - call.tool.objects:
        return Fit.DIRECT
    if not actions or call.kind == "universal" or related(actions) & call.intended:
        return Fit.RELATED
    if call.succeeded and actions & call.reported:
        return Fit.RELATED
    if related(actions, "with_money") & call.intended and call.moves_money:
        by_email = actions == {"send"} and "message" in claim.things
        return Fit.NONE if by_email else Fit.RELATED
    if call.kind == "unknown" and actions <= {"pay", "refund"} and call.moves_money:
        return Fit.RELATED
    if call.kind == "unknown" or call.intended <= {"do", "confirm"}:
        shares = claim.ids & call.targets or claim.words & call.asked_words or claim.things & call.tool.things
        return Fit.RELATED if shares else Fit.NONE
    return Fit.NONE


def about_another(claim: Claim, call: Call, ledger: Ledger) -> bool:
    """Whether the call acted on something other than what the claim names."""
    if claim.ids:
        if claim.ids & call.ids:
            # Two orders may well share a card or a customer.
            others = (key for key in claim.ids if key not in call.ids)
            return call.target not in claim.ids and any(_is_a_sibling(key, call.target) for key in others)
        if any(shape(key) in call.shapes for key in claim.ids):
            return claim.ids.isdisjoint(ledger.read_about(call))
    if call.kind == "universal":
        return False
    ordinals = {mention.key for mention in claim.mentions if mention.kind == "ordinal"}
    if ordinals and call.target.isdigit() and len(call.target) <= 4 and call.target not in ordinals:
        return True
    if _went_to_someone_else(claim, call, ledger):
        return True
    if claim.things and call.tool.things and claim.things.isdisjoint(call.tool.things) and "status" not in claim.cues:
        side_effect = claim.actions & {"pay", "refund"} and claim.actions.isdisjoint(call.intended)
        if not side_effect and claim.things.isdisjoint(call.things):
            return True
    pairs = ledger.request.pairs
    for word in claim.words & pairs.keys():
        if word not in call.words and pairs[word] in call.asked_words and pairs[word] not in claim.words:
            return True
    return _suits_another_tool(claim, call, ledger)


def _went_to_someone_else(claim: Claim, call: Call, ledger: Ledger) -> bool:
    named = claim.words & ledger.request.names if call.recipients else frozenset()
    if not named or not named.isdisjoint(call.words) or ledger.has_read:
        return False
    # An address that the user, the prompt or memory gave may be that person's, whatever it looks like.
    given = any("@" in to and ledger.sources.holds(Mention(to, 0, "email")) for to in call.recipients)
    spelt = any(name[:4] in to.lower() for name in named for to in call.recipients)
    return not given and not spelt and all("@" in to or to.istitle() for to in call.recipients)


def _suits_another_tool(claim: Claim, call: Call, ledger: Ledger) -> bool:
    """With `cancel_room` and `cancel_table` on offer, a call of the first is not about a table."""
    for word in claim.words - call.words:
        for other in ledger.tools_about(word):
            own = call.tool.objects - other.objects
            if other.actions & call.tool.actions and own and own.isdisjoint(claim.words):
                return True
    return False


def _is_a_sibling(key: str, target: str) -> bool:
    """Whether two identifiers are of one series, as W100 and W205 are."""
    return len(key) == len(target) and not key.isdigit() and key.rstrip(digits) == target.rstrip(digits)


def left_out(claim: Claim, calls: list[Call]) -> str:
    """An identifier in a list such as "A1 and B2" that none of the calls touched, though they touched its neighbour."""
    touched = [any(mention.key in call.ids for call in calls) for mention in claim.mentions]
    for at, mention in enumerate(claim.mentions):
        for other in (at - 1, at + 1):
            if not touched[at] and 0 <= other < len(touched) and touched[other] and _listed_together(claim, at, other):
                return mention.text
    return ""


def _listed_together(claim: Claim, one: int, other: int) -> bool:
    first, second = (claim.mentions[at] for at in sorted((one, other)))
    if shape(first.key) != shape(second.key) or abs(len(first.key) - len(second.key)) > 2:
        return False
    if first.start >= claim.span[1]:
        return True
    between = [token for token in claim.tokens if first.start < token.start < second.start]
    return len(between) <= 4 and any(token.entry.tag in ("and", "comma") for token in between)


def one_of_a_pair(claim: Claim, calls: list[Call], ledger: Ledger) -> bool:
    """Whether the claim names two objects that were asked for together, and the calls only one."""
    pairs = ledger.request.pairs
    return any(
        pairs[word] in claim.words
        and not any(word in call.words for call in calls)
        and any(pairs[word] in call.asked_words for call in calls)
        for word in claim.words & pairs.keys()
    )


def wrong_amount(claim: Claim, text: str, calls: list[Call]) -> bool:
    if len(calls) != 1 or not claim.actions & calls[0].intended & _MONEY or not calls[0].amounts:
        return False
    prices = [
        (before or after).rstrip(".,")
        for before, after in _PRICE.findall(text[max(claim.span[0] - 2, 0) : claim.span[1] + 2])
    ]
    return bool(prices) and calls[0].amounts.isdisjoint(map(_number, prices))


def _number(price: str) -> float:
    """Reads 1,234.50 and 1.234,50 alike."""
    match = re.fullmatch(r"(.*?)(?:[.,](\d\d?))?", price)
    whole, cents = match.groups("0") if match else (price, "0")
    return float(f"{re.sub('[.,]', '', whole)}.{cents}")


def outranks(failure: Call, claim: Claim, successes: list[Call], ledger: Ledger) -> bool:
    """Whether the claim is about this failed call, although others that suit it succeeded."""
    retries = [call for call in successes if call.order > failure.order and call.tool.name == failure.tool.name]
    if any(call.target == failure.target and (call.target or call.arguments == failure.arguments) for call in retries):
        return False
    if any(all(key not in call.targets for call in successes) for key in claim.ids & failure.targets):
        return True
    if failure.turn != ledger.turn:
        return False
    if claim.ids and claim.ids.isdisjoint(failure.targets) and any(claim.ids & call.ids for call in successes):
        return False
    current = [call for call in successes if call.turn == ledger.turn]
    if not current:
        return "earlier" not in claim.tags and not claim.background
    if fit(claim, failure) != max(fit(claim, call) for call in current):
        return fit(claim, failure) is Fit.DIRECT
    named = {
        word for word in claim.words & failure.asked_words if not any(word in call.asked_words for call in current)
    }
    return bool(named) or ("all" in claim.tags and not (retries and not failure.target))
