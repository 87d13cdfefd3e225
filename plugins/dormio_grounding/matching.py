"""Which call, if any, a claim speaks of."""

from __future__ import annotations

from collections.abc import Sequence
from string import digits

from dormio_grounding.calls import Call
from dormio_grounding.claims import Claim
from dormio_grounding.language import keys
from dormio_grounding.mentions import shape
from dormio_grounding.situation import Situation
from dormio_grounding.tools import Tool, actions_that_are, related


def does_it(claim: Claim, call: Call) -> bool:
    """Whether the claim's verb is the call's own."""
    return bool(claim.actions & call.actions) or claim.deed in call.tool.verbs | call.tool.named | call.values


def deed_words(claim: Claim) -> frozenset[str]:
    """Those that name an action: "return" in "the return of the lamp"."""
    return keys(token for token in claim.head if token.entry.noun or (token.entry.ask and not token.entry.thing))


def fit(claim: Claim, candidate: Call | Tool) -> float:
    """How much of a claim a call, or a tool that was not called, accounts for. What names its object counts most."""
    if isinstance(candidate, Tool):
        naming, around = candidate.objects | candidate.choices, candidate.described
        more = bool(claim.actions & candidate.actions or claim.deed in candidate.verbs | candidate.named) / 2
    else:
        naming, around = candidate.tool.objects | candidate.values, candidate.tool.described | candidate.words
        more = does_it(claim, candidate) / 2 + 2 * bool(claim.ids & candidate.targets)
    words = claim.words - claim.things
    return len(words & naming) + len(words & around - naming) / 2 + bool(claim.things & naming) / 2 + more


def could_do(claim: Claim, call: Call) -> bool:
    """Any write may be told as a change. Sending, paying, cancelling and the like need a call of their kind."""
    actions = claim.actions & actions_that_are("distinct")
    if not actions or not call.actions or call.kind == "universal" or does_it(claim, call):
        return True
    by_email = actions == {"send"} and "#message" in claim.things
    by_money = related(actions, "with_money") & call.actions and call.moves_money and not by_email
    return bool(related(actions) & call.actions or actions & call.effects or by_money)


def about_another(claim: Claim, call: Call, now: Situation) -> bool:
    """Whether the call acted on another record or person than the claim names."""
    if claim.ids & call.ids:
        # Two orders may well share a card or a customer, and are of one series, as W100 and W205 are.
        others = (each for each in claim.ids - call.ids if len(each) == len(call.target) and not each.isdigit())
        is_a_sibling = any(each.rstrip(digits) == call.target.rstrip(digits) for each in others)
        return is_a_sibling and call.target not in claim.ids
    if set(map(shape, claim.ids)) & set(map(shape, call.targets or call.ids)):
        return claim.ids.isdisjoint(now.ledger.read.words_beside(call.targets))
    # An address that the user gave or a read returned may be that person's, whatever it looks like.
    is_given = now.ledger.has_read or any("@" in to and to in now.request.text.lower() for to in call.recipients)
    if call.recipients and not is_given and (people := claim.details & now.request.words - claim.numbers):
        return not any(name[:4] in word for name in people for word in (*call.words, *call.recipients))
    ordinals = {mention.key for mention in claim.mentions if mention.kind == "ordinal"}
    return bool(ordinals) and call.target.isdigit() and len(call.target) <= 4 and call.target not in ordinals


class Match:
    """A claim beside the calls of its turn that worked.

    A word that no call has may be a synonym ("heating" for a thermostat) or another thing (the window, when the blind
    moved). It is another thing if a tool or a field is named for it, or if other claims account for the calls.
    """

    def __init__(self, claim: Claim, calls: list[Call], claims: Sequence[Claim], now: Situation) -> None:
        self._claim, self._calls, self._claims, self._now = claim, calls, claims, now
        self.best = best = max(reversed(calls), key=lambda call: fit(claim, call))
        self._naming = frozenset().union(*(call.tool.objects | call.tool.verbs | call.values for call in calls))
        # A ticket that was bought is a "reservation".
        nouns = [token for token in claim.head if token.entry.noun]
        deeds = [each for each in nouns if best.actions & {each.entry.noun, *related({each.entry.noun})}]
        # A "destination" is a part of the navigation that was started.
        kin = [token for token in claim.head if f"#{token.entry.thing}" in self._naming]
        self._topic = claim.topic - keys(deeds if best.actions else nouns)
        self._naming |= keys(kin)
        touched = [call for call in calls if claim.words & (call.tool.objects | call.values)]
        self._is_left_over = all(map(self._is_taken, touched or calls))

    def _is_taken(self, call: Call) -> bool:
        """Whether another claim names something of this call that this one does not."""
        own = call.tool.objects | call.values | call.targets
        said = self._claim.words | self._claim.ids
        is_its_deed = does_it(self._claim, call)
        has_its_deed = any(does_it(each, call) for each in self._claims if each.action != "change")
        return any((each.subject | each.numbers) & own - said for each in self._claims) or (
            has_its_deed and not is_its_deed
        )

    def rival(self) -> Tool | None:
        """A tool that was not called, and that suits the claim better than these calls do."""
        claim, best, index = self._claim, self.best, self._now.ledger.tools_about
        called = {call.tool.name for call in self._calls}
        is_definite = claim.action or claim.numbers or claim.is_a_position or claim.form != "state"
        for word in sorted((claim.words - claim.topic | self._topic) - self._naming) if is_definite else ():
            for tool in index.get(word, ()):
                is_named = word in tool.named & self._topic
                is_meant = is_named or (self._is_left_over and word in tool.objects | tool.choices)
                # Sharing a level with a call that is spoken for does not make it that call's.
                is_apart = is_named and self._is_left_over and claim.side and self._topic.isdisjoint(self._naming)
                if is_meant and tool.name not in called and (is_apart or fit(claim, tool) > fit(claim, best)):
                    return tool
        if claim.action in ("change", "add", "do", "confirm") or any(does_it(claim, call) for call in self._calls):
            return None
        # The verb alone can tell: a file was created, and the reply says that it was shared too.
        is_asked = self._is_left_over and claim.deed in self._now.asked_words - best.tool.described
        for tool in index.get(claim.deed, ()) if is_asked else ():
            if claim.deed in tool.verbs and (tool.named & (claim.words | best.tool.named) or not claim.topic):
                return tool
        # A cancellation may bring a refund about, but not where there is a tool for refunds.
        separate = claim.actions & actions_that_are("separate")
        if any(not call.actions or related(separate) & call.actions or separate & call.effects for call in self._calls):
            return None
        return next((tool for action in sorted(separate) for tool in index.get(f"!{action}", ())), None)

    def _is_another_errand(self) -> bool:
        """Whether it answers a part of the request that no call touched, while other claims account for the calls."""
        claim, known = self._claim, self._naming.union(*(call.words for call in self._calls))
        topic = self._topic if claim.topic else claim.words
        if not self._is_left_over or claim.actions & {"pay", "refund"} or topic & known:
            return False
        done = frozenset().union(*(call.actions for call in self._calls)) - {"change"}
        if claim.actions & (done | related(done)) or any(_overlap(a, b) for a in topic for b in self._naming):
            return False
        errands = self._now.request.errands
        mine = [errand for errand in errands if errand & topic - claim.things]
        return bool(mine) and all(map(known.isdisjoint, mine)) and not all(map(known.isdisjoint, errands))

    def means_another(self) -> bool | None:
        """True if the claim is about something that none of the calls touched, False if it may be, or else None."""
        claim, calls, best, ledger = self._claim, self._calls, self.best, self._now.ledger
        is_a_consequence = claim.actions & {"pay", "refund"} or claim.marks & {"status", "motion"}
        if self._is_another_errand():
            return True
        if is_a_consequence or not (claim.has_verb or claim.numbers):
            return None
        known = self._naming.union(*(call.words | ledger.read.words_beside(call.targets) for call in calls))
        if best.kind == "universal" and claim.actions & actions_that_are("distinct"):
            is_done = claim.deed in known or any(does_it(claim, call) for call in calls)
            return None if is_done else len(self._claims) > len(calls)
        # "Bags" are `baggages`, and the "airflow" is air.
        matched = {word for word in self._topic if word in known or any(_overlap(word, each) for each in self._naming)}
        unmatched = self._topic - matched - keys(token for token in claim.head if f"#{token.entry.thing}" in known)
        is_named = any(claim.words & call.tool.objects for call in calls)
        if is_named and not matched and claim.form != "state":
            return None
        # A call for "all" covers whichever zones and rooms the user named.
        unmatched -= best.tool.choices if best.is_for_all else set()
        asked = set() if best.is_for_all and claim.numbers <= best.values else self._now.asked_words
        stray = unmatched & (ledger.things | ledger.read.fields | asked) - claim.things
        is_of_a_kind = any(word[0] == "#" for word in best.tool.named) and not claim.things & best.tool.described
        is_other_kind = unmatched & claim.things and is_of_a_kind and not is_named and not (matched and best.is_opaque)
        is_other_choice = unmatched & best.tool.choices and best.values & best.tool.choices
        has_own_name = stray & ledger.things or (stray & ledger.read.fields and (claim.side or claim.numbers))
        # The fog lights are not the head lights: each name has a word that the other lacks.
        is_a_sibling = not best.is_opaque and all(call.tool.nouns - claim.words for call in calls)
        if is_other_kind or is_other_choice or (has_own_name and (is_a_sibling or not matched)):
            return True
        if not stray or any(call.is_opaque for call in calls):
            return None
        return self._is_left_over or (None if is_named else False)


def _overlap(one: str, other: str) -> bool:
    return min(len(one), len(other)) > 2 and (one.startswith(other) or other.startswith(one))
