"""A fact or a statement carries its message's metadata, so that one filter finds both."""

from collections.abc import Iterable
from typing import Any

from dormio.contracts import vocabulary
from dormio.contracts.records import Record

# Keys that tell of the message alone, or that would change what a fact means.
_WORKINGS = {
    *vocabulary.VOUCHED,
    *(vocabulary.UTC_OFFSET, vocabulary.TIMEZONE, vocabulary.TOOL_CALLS, vocabulary.WITH_SUMMARY),
    *(vocabulary.VALUE, vocabulary.ENDED, vocabulary.EARLIER_VALUE_OF, vocabulary.VITAL, vocabulary.ALWAYS),
}
_OF_A_RESULT = {vocabulary.TOOL_CALL_ID, vocabulary.TOOL_NAME, vocabulary.TOOL_STATUS, vocabulary.EDITED_ARGS}


def with_carried(record: Record, sources: Iterable[Record | None]) -> Record:
    carried: dict[str, Any] = {}
    for source in sources if record.kind in ("fact", vocabulary.STATEMENT) else ():
        if source and source.kind == "message":
            workings = _WORKINGS | _OF_A_RESULT if source.source == "tool" else _WORKINGS
            carried |= {name: value for name, value in source.metadata.items() if name not in workings}
    return record.model_copy(update={"metadata": carried | record.metadata}) if carried else record
