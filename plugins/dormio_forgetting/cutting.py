"""A message without the parts that tell something."""

import json

from dormio import Record
from dormio.text import sentences, terms

CUT = "[forgotten]"


def without(message: Record, words: set[str], needed: float) -> Record | None:
    """The message less each sentence and tool argument list that holds `needed` of the words; None if none does."""

    def tells(part: str) -> bool:
        return len(words.intersection(terms(part))) >= needed

    kept = message.text
    for start, end in reversed(sentences(message.text)):
        if tells(message.text[start:end]):
            kept = kept[:start] + CUT + kept[end:]
    calls = message.metadata.get("tool_calls", [])
    emptied = [call | {"args": {}} if tells(json.dumps(call["args"], ensure_ascii=False)) else call for call in calls]
    if kept == message.text and emptied == calls:
        return None
    return _rewritten(message, kept, {"tool_calls": emptied} if calls else {})


def blanked(message: Record) -> Record:
    return _rewritten(message, CUT, {})


def _rewritten(message: Record, text: str, metadata: dict[str, object]) -> Record:
    searchable = message.searchable and bool(text.replace(CUT, "").strip())
    return message.replace(text=text, searchable=searchable, metadata=message.metadata | metadata | {"cut": True})
