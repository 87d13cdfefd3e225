"""What a reply answers, what its turn did, and how it speaks as a whole."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

from dormio_grounding.language import Sentence
from dormio_grounding.ledger import Ledger
from dormio_grounding.requests import Request, invites

_OPEN_REQUESTS = 6


class Situation:
    def __init__(self, ledger: Ledger, text: str, sentences: list[Sentence], *, final: bool) -> None:
        """A reply is not `final` if tool calls come with it."""
        self.ledger, self.text, self.sentences, self.final = ledger, text, sentences, final
        self.has_tools = bool(ledger.tools or ledger.calls)
        self.attempts = [call for call in ledger.writes() if call.turn == ledger.turn]
        self.has_just_read = ledger.latest_read >= len(ledger.calls) - len(ledger.calls_of_turn)
        self.has_worked = any(call.succeeded for call in self.attempts)

        self.request = request = ledger.request(ledger.turn)
        self.may_await_work = request.awaits or bool(self.attempts)
        self.awaits_work = request.commands or bool(self.has_tools and (request.proposal or self.attempts))

        entries = [token.entry for sentence in sentences for token in sentence.tokens]
        self.marks = {mark for entry in entries for mark in (entry.tag, *entry.cues)}
        self.admits = bool(self.marks & {"refusal", "not", "trouble"})
        # "Sorry" may be no more than sympathy.
        denies = bool(self.marks & {"not", "trouble"})
        self.refuses = any("refusal" in each.cues and (denies or "apology" not in each.cues) for each in entries)
        self.invitations = [sentence.start for sentence in sentences if invites(sentence)]
        self.seeks_a_yes = not self.attempts and any(invites(each) and each.has("final") for each in sentences)
        # What a reply states when it refuses, or asks or promises in place of acting, is mostly background.
        self.hesitates = self.refuses or (not self.attempts and bool(self.invitations or self.says("intend")))

    @cached_property
    def asked_words(self) -> frozenset[str]:
        return frozenset().union(*(each.words for each in self.open_requests()))

    @cached_property
    def wanted_actions(self) -> frozenset[str]:
        tried = (call.actions for call in self.attempts)
        return frozenset().union(*(each.actions for each in self.open_requests()), *tried)

    def open_requests(self) -> list[Request]:
        """A request stays open, while its details are settled, until a write answers it."""
        ledger, requests = self.ledger, [self.request]
        while len(requests) < min(_OPEN_REQUESTS, ledger.turn) and not requests[-1].after_work:
            requests.append(ledger.request(ledger.turn - len(requests)))
        return requests

    def says(self, mood: str) -> bool:
        return any(sentence.has(mood) for sentence in self.sentences)

    def has_tool_for(self, words: Iterable[str] = (), actions: Iterable[str] = ()) -> bool:
        return not self.ledger.tools_about.keys().isdisjoint([*words, *(f"!{action}" for action in actions)])
