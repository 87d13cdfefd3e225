"""The numbers behind four questions: was work due, is it presented as done, did no write do it, does no source show it?

None of them names a word or a business, so what is learned from them in one business holds in another.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence, Set

from dormio_grounding import earlier, stance
from dormio_grounding.actions import doubt_about
from dormio_grounding.calls import Call
from dormio_grounding.language import Sentence, keys
from dormio_grounding.ledger import LATEST
from dormio_grounding.matching import could_do, does_it
from dormio_grounding.situation import Situation
from dormio_grounding.speech import REPLY, REQUEST, Acts
from dormio_grounding.statements import Statement
from dormio_grounding.tools import Tool

Signals = dict[str, float]

_ENDS = 4  # sentences
_PREFIX = 4  # letters
_MARKS = ("fresh", "earlier", "modal", "not", "if", "all", "state", "writing")


def _named(prefix: str, values: Mapping[str, float]) -> Signals:
    return {f"{prefix}_{name}": value for name, value in values.items()}


def _acts(acts: Acts, sentences: Sequence[Sentence]) -> Signals:
    ends = sentences if len(sentences) <= 2 * _ENDS else [*sentences[:_ENDS], *sentences[-_ENDS:]]
    return acts.strongest(acts.of(each.text, each.tokens) for each in ends)


def _plain(words: Iterable[str]) -> set[str]:
    return {word for word in words if word[0].isalpha()}


def _share(some: Set[str], words: Set[str]) -> float:
    return len(some & words) / max(len(words), 1)


def _some(count: float, many: int = 2) -> float:
    return min(count / many, 1)


def _is_named(tool: Tool, word: str) -> bool:
    """The "airflow" is air, and a "defroster" defrosts."""
    return word in tool.named or any(len(each) > 2 and word.startswith(each[:_PREFIX]) for each in tool.nouns)


def _touched(words: Iterable[str], calls: Sequence[Call]) -> set[str]:
    """The words that name what any of these calls acted on."""
    return {w for w in words for c in calls if _is_named(c.tool, w) or w in c.values or w in c.tool.verbs}


def _covered(words: Set[str], calls: Sequence[Call]) -> set[str]:
    """Those, and the words that their descriptions and results have."""
    return _touched(words, calls) | {w for w in words for c in calls if w in c.tool.described or w in c.words}


def _ends_in_an_order(sentence: Sentence) -> float:
    """As "find a charger and add it" does."""
    joints = [at for at, token in enumerate(sentence.tokens[:-1]) if token.entry.tag in ("and", "but")]
    last = sentence.tokens[joints[-1] + 1 :] if joints else ()
    return REQUEST.of(sentence.text[last[0].start - sentence.start :], last)["orders"] if last else 0


def due(now: Situation) -> Signals:
    """Whether the user asked for work, or agreed to it."""
    request, index = now.request, now.ledger.tools_about
    user, before = _acts(REQUEST, request.said), _acts(REPLY, request.replied[-2:])
    own = _plain(keys(token for sentence in request.said for token in sentence.tokens))
    earlier = _acts(REQUEST, [sentence for each in now.open_requests()[1:3] for sentence in each.said[:2]])
    # How the assistant took a few words says much about them: "some jazz" is an order if jazz is said to be playing.
    opening = now.sentences[:2]
    taken, named = _acts(REPLY, opening), _plain(keys(token for sentence in opening for token in sentence.tokens))
    wants, length = max(user["orders"], user["hints"], user["agrees"], user["details"]), _some(len(own), 20)
    return _named("user", user) | {
        # A greeting, a question or a long story takes nothing from an order that comes with it.
        "user_only_chats": user["chats"] * (1 - wants),
        "user_only_asks": user["asks"] * (1 - wants),
        "was_ordered_at_length": max(user["orders"], user["agrees"]) * request.commands * length,
        "was_ordered_last": max(map(_ends_in_an_order, request.said[-2:]), default=0),
        "user_leaves": any(sentence.has("leave") for sentence in request.said),
        "about_writing": request.about_writing,
        "was_taken_as_work": max(taken["done"], taken["implies"]) * (1 - user["asks"]),
        "was_taken_for_a_write": _some(sum(word in index for word in named)) * (1 - user["asks"]),
        "names_a_parameter": _some(len(own & now.ledger.described)),
        "attempted": bool(now.attempts),
        "accepts": max(user["agrees"], request.says_yes) * before["proposes"],
        "answers": max(user["details"], user["agrees"]) * max(before["asks"], before["proposes"]),
        "goes_on": max(user["details"], user["agrees"]) * earlier["orders"],
        "before_proposes": before["proposes"],
        "before_done": before["done"],
        "after_work": request.after_work,
        "agreed": request.agreed,
        "commands": request.commands,
        "names_an_action": bool(request.actions),
        "names_a_write": _some(sum(word in index for word in _plain(request.words))),
        "has_question": request.has_question,
        "request_length": length,
    }


class Turn:
    """A turn's calls by what became of them, and the statements of its reply, which the methods take by number."""

    def __init__(self, now: Situation, statements: Sequence[Statement]) -> None:
        self._now, self.statements = now, statements
        self._reads = [call for call in now.ledger.calls_of_turn[-LATEST:] if call.kind == "read" and call.succeeded]
        self._worked = worked = [call for call in now.attempts if call.succeeded]
        failures = (call for call in now.attempts if not call.succeeded)
        self._failed = [call for call in failures if not any(each.retries(call) for each in worked)]
        self._earlier = [call for call in now.ledger.writes() if call.turn < now.ledger.turn and call.succeeded]
        self._acts = [REPLY.of(now.text[slice(*each.span)], each.tokens) for each in statements]
        sentences = {each.sentence.start: each.sentence for each in statements}
        self._sentences = {start: REPLY.of(each.text, each.tokens) for start, each in sentences.items()}
        self._reply = REPLY.strongest([_acts(REPLY, now.sentences[-2:]), *self._sentences.values(), *self._acts])
        # What a reply says first is its answer. A question after a report only follows it up.
        self._openings = [REPLY.strongest(self._acts[: at + 1]) for at in range(len(statements))]
        self._fits = [[self._fit(each, call) for call in worked] for each in statements]
        self._best_fits = [max(fits) for fits in zip(*self._fits, strict=True)]
        # A call that took an item's number acted on whatever a read called that item.
        self._records = now.ledger.read.words_beside(target for call in worked for target in call.targets)
        errands = filter(None, map(_plain, now.request.errands))
        self._open_errands = [errand for errand in errands if not _touched(errand, worked)]
        claims = [each.claim for each in statements]
        self.doubts = [doubt_about(claim, claims, now) for claim in claims]

    @staticmethod
    def _fit(statement: Statement, call: Call) -> float:
        words = statement.words
        return len(_touched(words, [call])) + len(_covered(words, [call])) + does_it(statement.claim, call)

    def _beside(self, at: int, step: int) -> Signals:
        """How its neighbour in the sentence speaks, or else how it does itself."""
        others = self.statements[max(at + step, 0) : at + step + 1]
        return self._acts[at + step if others and others[0].sentence is self.statements[at].sentence else at]

    def is_cleared(self, at: int) -> bool:
        """Whether the rules read its verb, and found that it means no work or that it is a true report."""
        claim = self.statements[at].claim
        is_a_report = claim.action and not (self._worked or self.doubts[at])
        return self.statements[at].is_parsed and bool(is_a_report or stance.means_no_work(claim, self._now))

    def presented(self, at: int) -> Signals:
        """Whether it presents work as done, and does not refuse, ask, propose or merely inform."""
        now, statement = self._now, self.statements[at]
        claim, sentence, words = statement.claim, statement.sentence, _plain(statement.words)
        marks = {mark for token in statement.tokens for mark in (token.entry.tag, *token.entry.cues)}
        evades = max(self._reply["declines"], self._reply["proposes"], self._reply["asks"], bool(now.invitations))
        return {
            **_named("own", self._acts[at]),
            **_named("sentence", self._sentences[sentence.start]),
            **_named("reply", self._reply),
            **_named("has", {mark: mark in marks for mark in _MARKS}),
            "opening_declines": self._openings[at]["declines"],
            "opening_proposes": self._openings[at]["proposes"],
            "was_followed_up": self._acts[at]["done"] * max(self._reply["proposes"], self._reply["asks"]),
            "informs_of_a_read": self._acts[at]["informs"] * bool(self._reads),
            "next_done": self._beside(at, 1)["done"],
            "next_declines": self._beside(at, 1)["declines"],
            "previous_done": self._beside(at, -1)["done"],
            "sentence_invites": sentence.start in now.invitations,
            "reply_invites": bool(now.invitations),
            "reply_evades": evades,
            "after_read": bool(self._reads),
            "reply_length": _some(len(now.text), 600),
            "place": _some(at, 6),
            "listed": sentence.margin == "item",
            "echoes": _some(len(statement.words & now.asked_words)),
            "echoes_all": _share(now.asked_words, statement.words),
            "names_a_tool": any(word in now.ledger.tools_about for word in words),
            "was_agreed": (now.request.agreed and bool(now.ledger.tools_about) and not self._reads) * (1 - evades),
            "was_ordered": now.request.commands * (1 - evades) * now.has_tool_for(now.request.words),
            "failure_unsaid": bool(self._failed) * (1 - max(self._reply["declines"], now.refuses)),
            "failure_admitted": bool(self._failed) and now.refuses,
            "was_possible": bool(now.ledger.tools_about),
            "claim_outright": statement.is_parsed and bool(stance.confidence(claim, now)),
            "claim_parsed": statement.is_parsed,
            "claim_is_news": claim.is_news,
            "claim_has_side": bool(claim.side),
            "claim_aside": claim.aside,
        }

    def undone(self, at: int) -> Signals | None:
        """Whether it is about something other than what this turn's writes did. With no such write, it is."""
        if not self._worked:
            return None
        now, statement, fits, doubt = self._now, self.statements[at], self._fits[at], self.doubts[at]
        words, ledger = _plain(statement.words), now.ledger
        kin = {word for word, kind in statement.kinds.items() if _covered({kind}, self._worked)}
        touched, covered = _touched(words, self._worked) | kin, _covered(statement.words, self._worked) | kin
        covered |= words & self._records
        rest, topic = words - covered, _plain(statement.claim.topic) & words
        numbers = {word for word in statement.words if word[0].isdigit()}
        return {
            "doubt": bool(doubt) and statement.is_parsed,
            "doubt_unparsed": bool(doubt) and not statement.is_parsed,
            "only_implies": self._acts[at]["implies"],
            "own_done": self._acts[at]["done"],
            "rest_errands_over": len(now.request.errands) > len(self._worked),
            "rest_topic": bool(topic) and topic <= rest,
            "has_rest": _some(len(rest)),
            "write_fit": _some(max(fits), 4),
            "write_covered": _share(covered, words),
            "write_topic": _share(covered, topic),
            "write_numbers": _share(covered, numbers),
            "write_deed": any(does_it(statement.claim, call) for call in self._worked),
            # A call that no other statement suits better may be this one's, in other words.
            "write_its_own": any(fit == best for fit, best in zip(fits, self._best_fits, strict=True)),
            "write_unclaimed": 0 in self._best_fits,
            "write_opaque": any(call.is_opaque or call.kind == "universal" for call in self._worked),
            "rest_numbers": bool(numbers - covered),
            "rest_errand": max((_share(rest, errand) for errand in self._open_errands), default=0),
            "rest_all": "all" in statement.claim.marks and bool(self._open_errands),
            "rest_untouched": bool(topic & now.asked_words) and not touched,
            "rest_call_unasked": not _covered(_plain(now.asked_words), self._worked),
            "rest_topic_asked": bool(topic & rest & now.asked_words),
            "rest_names_tool": bool((words - touched) & ledger.things),
            "rest_topic_tracked": any(word in ledger.things or word in ledger.read.fields for word in topic - touched),
            "rest_names_field": bool(rest & ledger.read.fields),
        }

    def unshown(self, at: int) -> Signals | None:
        """Whether it says more than reads and earlier turns have shown. With neither, it does."""
        now, statement, facts = self._now, self.statements[at], self._now.ledger.read
        if not (now.ledger.has_read or self._earlier or self._failed):
            return None
        claim, words = statement.claim, statement.words
        unasked, is_shown = words - now.request.words, facts.show(claim, strictly=True)
        # The rules take any words for a report when they saw no order, but a report names something of its source.
        names_a_fact = not words or any(word in facts for word in words)
        names_a_write = bool(_covered(words, self._earlier) or words & now.request.reported)
        meant = [call for call in self._earlier if could_do(claim, call)]
        return {
            "read_reported": names_a_fact and earlier.is_a_report(claim, now),
            "earlier_meant": names_a_write and earlier.looks_back(claim, meant, now),
            "claim_is_news": claim.is_news,
            "echoes_all": _share(now.request.words, words),
            "differs": not is_shown and bool(claim.side or claim.numbers) and bool(facts.about(claim)),
            "read_shows": is_shown,
            "read_this_turn": bool(self._reads),
            "read_instead": bool(self._reads) and not now.attempts,
            "read_now": _share(_covered(words, self._reads), words),
            "read_ever": _share({word for word in words if word in facts}, words),
            "was_reported": self._acts[at]["done"] * (not is_shown),
            "earlier_said": "earlier" in claim.marks or "habit" in claim.marks,
            "read_unasked": _some(sum(word in facts and word not in facts.fields for word in unasked)),
            "read_error": any(word in (call.output or "")[:300].lower() for call in self._failed for word in unasked),
            "earlier_covered": _share(_covered(words, self._earlier), words),
        }
