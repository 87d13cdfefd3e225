"""Who speaks to whom, and which names are one person's.

Likeness alone never joins two names, since Sam may be a brother and Samantha a colleague. It takes evidence: a speaker
is addressed by the name, a text says that it is a nickname, or both names are given to "my sister".
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import permutations

from dormio import Record, vocabulary
from dormio_deep_sleep.names import MAX_TEXT, Names
from dormio_deep_sleep.phase import folded

_CONTEXT = 40
_MOST_NAMES = 12
"""A text with more names than this is a list, and is not searched for pairs of them."""

_GREETING = r"\b(?:hey|hi|hello|dear|bye|thanks|thank you|cheers|morning|hola|gracias|salut|merci|hallo|danke|ciao)"
_GREETS = re.compile(rf"(?i){_GREETING},? \Z")
_OPENS = re.compile(r"(?:\A|[,.!?\n])\s*\Z")
_CLOSES = re.compile(r"\s*(?:[^\w\s'’&]|\Z)")
_GOES_ON = re.compile(r"[^\W\d_]| [A-Z][a-z]")
_ROLE = re.compile(r"(?i)\b(?:my|our) (?:[a-z]+ )??([a-z]+),? \Z")
_ALSO_CALLED = re.compile(
    r"(?i)[ ,(–—-]+(?:(?:who|s?he|but|and) )*"
    r"(?:a\.?k\.?a\.?|(?:also |better )?known as|nicknamed|goes by|\w+ (?:all |just )?calls? (?:her|him|them)) [\"“']?"
)
_SHORT_FOR = re.compile(r"(?i)[ ,(]+(?:is )?(?:short|a nickname) for ")
_ASIDE = re.compile(r" \((?:or )?[\"“']?|, or [\"“']?")


class People:
    """`found` holds the names in each of the records."""

    def __init__(self, records: Sequence[Record], found: Sequence[Names]) -> None:
        own = (r for r in records if r.key == "name" and not r.subject and vocabulary.VALUE.of(r))
        self._user = next((str(vocabulary.VALUE.of(record)) for record in own), None)
        self._parties: defaultdict[str | None, set[str]] = defaultdict(set)
        """Who speaks in each conversation: by name, or else by role."""
        self._speakers: set[str] = set()
        self._spelling: dict[str, str] = {}
        for message in (record for record in records if record.kind == "message"):
            self._parties[message.conversation].add(self._voice(message))
            if speaker := self.speaker_of(message):
                self._speakers.add(folded(speaker))
                self._spelling.setdefault(folded(speaker), speaker)
        naming = [(record, names) for record, names in zip(records, found, strict=True) if names]
        for name in (name for _, names in naming for name in names):
            if self._spelling.get(folded(name), "a").islower():
                self._spelling[folded(name)] = name
        self._full: dict[str, str] = {}
        for evidence in (self._declared(records, naming), self._by_address(naming), self._by_role(naming)):
            self._accept(evidence)

    def speaker_of(self, record: Record) -> str | None:
        return record.speaker or (self._user if record.source == "user" else None)

    def is_nickname(self, name: str) -> bool:
        return folded(name) in self._full

    def full_name(self, name: str) -> str:
        key = self._resolved(folded(name))
        return self._spelling.get(key, name)

    def is_addressed(self, name: str, record: Record) -> bool:
        """Whether the record uses the name to speak to its bearer, which says nothing about them."""
        if self._resolved(folded(name)) not in map(self._resolved, others := self._listeners(record)):
            return False
        return len(others) == 1 or all(_is_call(before, after) for before, after in _uses(name, record))

    def _voice(self, message: Record) -> str:
        return folded(self.speaker_of(message) or message.source)

    def _listeners(self, record: Record) -> set[str]:
        return self._parties[record.conversation] - {self._voice(record)} if record.kind == "message" else set()

    def _resolved(self, key: str) -> str:
        while key in self._full:
            key = self._full[key]
        return key

    def _accept(self, pairs: Iterator[tuple[str, str]]) -> None:
        """A name that may be short for two people is short for neither. A speaker keeps their own name."""
        candidates: defaultdict[str, set[str]] = defaultdict(set)
        for short, full in pairs:
            short, full = (full, short) if short in self._speakers else (short, full)
            candidates[short].add(self._resolved(full))
        for short, (full, *rivals) in candidates.items():
            if not (rivals or short in self._speakers or short in self._full or self._resolved(full) == short):
                self._full[short] = full

    def _declared(self, records: Sequence[Record], naming: Sequence[tuple[Record, Names]]) -> Iterator[tuple[str, str]]:
        """As in "Call me Bob", "Margaret, who goes by Peggy", and "Elizabeth (Liz)"."""
        for fact in (record for record in records if record.key == "nickname" and vocabulary.VALUE.of(record)):
            if bearer := fact.subject or self.speaker_of(fact):
                self._spelling.setdefault(folded(bearer), bearer)
                yield folded(str(vocabulary.VALUE.of(fact))), folded(bearer)
        for record, names in naming:
            for first, second in permutations(names, 2) if len(names) <= _MOST_NAMES else ():
                one, other = folded(first), folded(second)
                for between in (after.partition(second)[0] for _, after in _uses(first, record) if second in after):
                    if _SHORT_FOR.fullmatch(between):
                        yield one, other
                    elif _ALSO_CALLED.fullmatch(between) or (_ASIDE.fullmatch(between) and _shortens(other, one)):
                        yield other, one

    def _by_address(self, naming: Sequence[tuple[Record, Names]]) -> Iterator[tuple[str, str]]:
        """A speaker's first name; a short form that they are called by; and any name that mostly greets them."""
        yield from ((speaker.split()[0], speaker) for speaker in sorted(self._speakers) if " " in speaker)
        uses, calls, greetings = Counter[str](), Counter[tuple[str, str]](), Counter[tuple[str, str]]()
        for record, names in naming:
            listeners = self._listeners(record)
            for name in (name for name in names if folded(name) not in self._speakers):
                uses[key := folded(name)] += 1
                called = [before for before, after in _uses(name, record) if _is_call(before, after)]
                for listener in sorted(listeners & self._speakers) if called else ():
                    calls[key, listener] += 1
                    greetings[key, listener] += len(listeners) == 1 and any(map(_GREETS.search, called))
        for (key, listener), count in calls.items():
            greeted = greetings[key, listener]
            if (count >= uses[key] / 3 and _shortens(key, listener)) or (count > uses[key] / 2 and greeted >= 2):
                yield key, listener

    def _by_role(self, naming: Sequence[tuple[Record, Names]]) -> Iterator[tuple[str, str]]:
        """As in "my sister Katherine" and "my sister Kat"; "my dentist Ottilie Brandt" and a bare "Ottilie"."""
        bearers: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        roles: defaultdict[str, set[tuple[str, str]]] = defaultdict(set)
        for record, names in naming:
            for name in names if record.source == "user" else ():
                for match in filter(None, (_ROLE.search(before) for before, _ in _uses(name, record))):
                    bearers[role := (self._voice(record), match[1].casefold())].add(folded(name))
                    roles[folded(name)].add(role)
        for keys in (sorted(keys) for keys in bearers.values() if len(keys) <= _MOST_NAMES):
            yield from ((short, full) for short, full in permutations(keys, 2) if _shortens(short, full))
        begun = Counter(key.split()[0] for key in self._spelling if " " in key)
        for full in roles:
            first, *rest = full.split()
            if len(rest) == 1 and first in self._spelling and first not in roles and begun[first] == 1:
                yield first, full


def _uses(name: str, record: Record) -> Iterator[tuple[str, str]]:
    """What stands before and after each use of the name, where it is not the start of a longer one."""
    text, start = record.text, -1
    while (start := text.find(name, start + 1, MAX_TEXT)) >= 0:
        end = start + len(name)
        before, after = text[max(0, start - _CONTEXT) : start], text[end : end + 2 * _CONTEXT]
        if not (before[-1:].isalpha() or _GOES_ON.match(after)):
            yield before, after


def _is_call(before: str, after: str) -> bool:
    """As in "Hi Ana", and a name that punctuation sets off, unless it only says who "my friend" is."""
    return bool(_GREETS.search(before) or (_OPENS.search(before) and _CLOSES.match(after) and not _ROLE.search(before)))


def _shortens(short: str, full: str) -> bool:
    """Whether it has the form of a nickname: Ana for Ana Silva, Beth for Elizabeth, Nate for Nathan, or initials."""
    first, *rest = full.split()
    if rest and short in (first, "".join(word[0] for word in (first, *rest))):
        return True
    core = re.sub(r"(.)\1\Z", r"\1", re.sub(r"(?<=...)(?:ie|[eiy])\Z", "", short))  # "Debbie" without its ending
    return " " not in short and len(core) + 2 <= len(first) and core in first
