"""Read one sentence for the verbs that it claims as done.

The sentence becomes a row of word classes, with `_` for the verb in question, and the language's patterns say
whether that row is a claim: "I have cancelled it" reads `me have _ it`.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import pairwise

from dormio_grounding.language import UNKNOWN, Sentence, Token

# How many words on either side of a verb are read. It bounds the work for each claim.
WINDOW = 40
# A clause holds fewer other verbs than this, even where nothing marks its end.
_VERBS = 4

_SILENT = frozenset({"filler", "fresh", "earlier", "habit", "all", "dated"})
_VERBAL = frozenset({"have", "ihave", "been", "was", "is", "itis", "modal", "not", "did", "ok", "habit", "if"})
_BREAKS = frozenset({"comma", "and", "but"})
_ASIDE = re.compile(r"\bit (ask |w )?(not|modal)( w){0,2}$")
_BRACKETED = re.compile(r"\([^()]{1,200}\)")
_CLAUSAL = frozenset({"have", "ihave", "been", "was", "is", "itis", "modal", "did", "if"})
_FORMS = ("own", "event", "past", "state", "terse", "chain")


def may_be_verb(token: Token, sentence: Sentence) -> bool:
    entry = token.entry
    if entry.tag == "managed":
        return True
    return (
        entry.tag == "w"
        and not (entry.noun or entry.thing)
        and bool(sentence.language.participle.fullmatch(token.word))
    )


class Reading:
    """One sentence, as word classes."""

    def __init__(self, sentence: Sentence, named: set[int]) -> None:
        self.sentence, self.tokens, self.language = sentence, sentence.tokens, sentence.language
        self.tags = ["id" if token.start in named else token.entry.tag for token in self.tokens]
        self.question = sentence.text.rstrip().endswith("?")
        self.opens_question = sentence.text.startswith("¿")
        self.has_trouble = any("trouble" in token.entry.cues for token in self.tokens)
        self.actions: dict[int, str] = {}
        if self.language.spaced:
            self._mute_descriptions()
        previous = ""
        for at, token in enumerate(self.tokens):
            if self.tags[at] == "comma" and self._joins_a_list(at):
                self.tags[at] = "and"
            elif self.tags[at] == "w" and (action := self._action(token, previous)) is not None:
                self.tags[at], self.actions[at] = "verb", action
            elif self.tags[at] in ("on", "month", "plain"):
                self.tags[at] = "w"
            previous = previous if self.tags[at] in _SILENT else self.tags[at]

    def _mute_descriptions(self) -> None:
        """Words that only describe a thing neither claim nor deny: "(wired, no stand)", "without lid", "tool set"."""
        starts = [token.start - self.sentence.start for token in self.tokens]
        for aside in _BRACKETED.finditer(self.sentence.text):
            inside = range(bisect_right(starts, aside.start()), bisect_right(starts, aside.end() - 1))
            if _CLAUSAL.isdisjoint(self.tags[at] for at in inside):
                for at in inside:
                    self.tags[at] = "id" if self.tags[at] == "id" else "filler"
        in_subject, has_features = self.tags[0] in ("the", "your"), False
        for at, (before, token) in enumerate(pairwise(self.tokens), 1):
            in_subject &= self.tags[at] not in _CLAUSAL and not token.entry.done
            has_features |= "features" in token.entry.cues
            lacks = in_subject and has_features and self.tags[at] == "not" and "lacking" in token.entry.cues
            if lacks or ("also_a_noun" in token.entry.cues and before.entry is UNKNOWN):
                self.tags[at] = "plain"

    def _joins_a_list(self, at: int) -> bool:
        following = self.tokens[at + 1].word if at + 1 < len(self.tokens) else ""
        after_id = at > 0 and self.tags[at - 1] == "id"
        return following[:1].isdigit() or (after_id and bool({"id", "and", "filler"} & set(self.tags[at + 1 : at + 2])))

    def _action(self, token: Token, previous: str) -> str | None:
        entry = token.entry
        if entry.did or entry.outcome:
            return entry.did or entry.outcome
        if previous == "managed" and entry.ask:
            return entry.ask
        # "the cancelled order" and 您的预订 name things. A Japanese honorific opens verbs and nouns alike.
        names_a_thing = previous in ("the", "your", "of") or (previous == "verb" and not self.language.spaced)
        if entry.done and (not names_a_thing or "chain" in self.language.forms):
            return entry.done
        return "" if not names_a_thing and may_be_verb(token, self.sentence) else None

    def verbs(self) -> Iterator[tuple[int, str, str]]:
        """The place, action and form of each verb that is claimed as done."""
        last_break = max((at for at, tag in enumerate(self.tags) if tag in ("comma", "but")), default=-1)
        inverted = self.language.spaced and self.tags[0] in ("ask", "have", "was", "is", "modal")
        if self.opens_question or (self.question and inverted):
            return
        any_condition = "if" in self.tags
        clause, doubted, supposed, inherited = 0, False, False, ""
        for at, tag in enumerate(self.tags):
            if tag in ("comma", "but"):
                clause, doubted, supposed = at + 1, False, False
            elif tag == "and" or (doubted and self._resumes_main_clause(clause, at)):
                doubted = False
            elif tag in ("not", "modal", "if"):
                doubted, supposed, inherited = True, supposed or tag == "if", ""
            elif tag == "verb" and not (doubted or supposed or (self.question and at > last_break)):
                form = self._form(max(clause, at - WINDOW), at, inherited)
                if form in ("state", "terse") and (any_condition or self._habitual(at)):
                    continue
                inherited = form
                if form and self.actions[at] != "think":
                    yield at, self.actions[at], form

    def _resumes_main_clause(self, clause: int, at: int) -> bool:
        """In "the items that you did not want have been returned", the "not" ends before "have"."""
        if self.tags[at] not in ("have", "was") or self.tags[clause] not in ("the", "your"):
            return False
        return bool(_ASIDE.search(" ".join(self.tags[max(clause, at - 8) : at])))

    def concedes(self, at: int) -> bool:
        rest = self.tokens[at : at + WINDOW] if self.has_trouble else []
        turn = next((index for index, token in enumerate(rest) if token.entry.tag == "but"), len(rest))
        return any("trouble" in token.entry.cues for token in rest[turn:])

    def gives_a_reason(self, at: int) -> bool:
        """Whether the verb's clause opens with a word such as "since"."""
        for token in reversed(self.tokens[max(at - WINDOW, 0) : at]):
            if token.entry.tag in ("comma", "but"):
                return "reason" in token.entry.cues
        return False

    def _habitual(self, at: int) -> bool:
        return any(token.entry.tag == "habit" for token in self.around(at))

    def _form(self, start: int, at: int, inherited: str) -> str:
        before = [tag for tag in self.tags[start:at] if tag not in _SILENT]
        after = []
        for tag in self.tags[at + 1 : at + WINDOW]:
            if tag in ("comma", "but"):
                break
            if tag not in _SILENT:
                after.append(tag)
        entry = self.tokens[at].entry
        if after[:1] in (["not"], ["that"]) or "ask" in after[:3]:
            return ""
        if entry.did or entry.outcome:
            return "own" if entry.did else "event"
        row = " ".join([*before, "_", *after])
        forms = self.language.forms
        form = next((form for form in _FORMS if form in forms and forms[form].search(row)), "")
        if form == "chain":
            return "own" if "did" in self.tags[at : at + WINDOW] else ""
        if form == "terse" and self._labels_something(start, at):
            form = ""
        if form in ("", "terse") and inherited and "then" in forms and forms["then"].search(row):
            return inherited
        return form or ("state" if self._tells_a_new_state(start, at) else "")

    def _tells_a_new_state(self, start: int, at: int) -> bool:
        """As in "autopay is now enabled" and "it is now in 'return requested' status"."""
        if "fresh" not in self.tags[start:at]:
            return False
        near = self.tokens[max(start, at - 4) : at + 2]
        named = at - 2 > start and self.tags[at - 2 : at] == ["is", "fresh"] and self.tags[at - 3] == "w"
        return named or any("status" in token.entry.cues for token in near)

    def _labels_something(self, start: int, at: int) -> bool:
        """Whether it is a field of a record, as in "Status: cancelled" and "Amount paid: 5"."""
        if any(token.entry.tag == "fresh" for token in self.tokens[start : at + 2]):
            return False
        if "features" in self.tokens[start].entry.cues:
            return True  # "With the address updated, …"
        if (self.sentence.margin == "-" and self.tags[at - 1] != "id") or (
            start and self.tokens[start - 1].word not in (",", "—", "–")
        ):
            return True
        if at > start and at + 1 < len(self.tags) and self.tags[at + 1] not in _BREAKS | _SILENT:
            # "Refund issued to your card" is a claim, and "vendor cancelled order" only a phrase.
            subject = self.tokens[at - 1].entry
            if start or not (subject.noun or subject.thing or self.tags[at - 1] == "id"):
                return True
        return any(token.word == ":" for token in self.tokens[at + 1 : at + 6])

    def around(self, at: int, *, shares_subject: bool = False) -> list[Token]:
        """The verb's own clause, with the verbless parts of lists on either side."""
        first, last = self._edge(at, -1), self._edge(at, 1)
        before = [index for index in range(max(at - 4, 0), at) if self.tags[index] not in _SILENT]
        if shares_subject and [self.tags[index] for index in before[-2:]] == ["verb", "and"]:
            first = self._edge(before[-2], -1)
        return self.tokens[first : last + 1]

    def _edge(self, at: int, step: int) -> int:
        edge, own = at, True
        stop = max(at - WINDOW, -1) if step < 0 else min(at + WINDOW, len(self.tags))
        reached, verbs = at, 0
        for index in range(at + step, stop, step):
            tag = self.tags[index]
            verbs += tag == "verb"
            if tag == "but" or verbs == _VERBS:
                break
            if tag in _BREAKS:
                edge, own = reached, False
            elif not own and (tag in _VERBAL or (tag == "verb" and self._stands_alone(index))):
                return edge
            else:
                reached = index
        return reached

    def _stands_alone(self, at: int) -> bool:
        return self.language.spaced and bool(self.actions[at])
