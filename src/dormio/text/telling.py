"""Where, in a message between people, its writer begins to tell of themselves."""

import re

from dormio.text.analyser import is_foreign, terms
from dormio.text.spans import sentences

_MAX_READ = 2000
_LEAST_TERMS = 2
_FIRST_PERSON = re.compile(r"(?i)\b(?:i|my|we|our)\b")
_TO_THE_OTHER = re.compile(r"(?i)\b(?:you|your|yours|ya|u)\b|\?")
_REACTION = re.compile(
    r"(?i)\bi(?:['’]?m| am)? (?:\w+ )?"
    r"(?:glad|happy|proud|sorry|sure|thankful|grateful|agree|hope|bet|know|see|guess|appreciate|can['’]?t wait)\b"
)


def telling_start(text: str) -> int | None:
    """The first sentence that states something in the first person, and is no remark to the listener.

    In a language other than English, any message is taken to tell from its start.
    """
    if _FIRST_PERSON.search(text, 0, _MAX_READ):
        for start, end in sentences(text[:_MAX_READ]):
            said = text[start:end]
            is_remark = _TO_THE_OTHER.search(said) or _REACTION.search(said)
            if _FIRST_PERSON.search(said) and not is_remark and len(terms(said)) >= _LEAST_TERMS:
                return start
    return 0 if is_foreign(text[:_MAX_READ]) else None
