"""The metadata keys and edge relations that more than one package reads. Stores hold these strings, so none changes."""

from __future__ import annotations

from typing import Any, Generic, Literal, TypeVar

from dormio.contracts import times
from dormio.contracts.records import Record

T = TypeVar("T")


class Key(str, Generic[T]):
    """A metadata key that knows the type of its value. It is its own string: `{VALUE: "Oslo"}` is plain metadata."""

    __slots__ = ()

    def of(self, record: Record) -> T | None:
        value: T | None = record.metadata.get(self)
        return value


# Of any record.
UTC_OFFSET = Key[str](times.UTC_OFFSET)
"""Of the speaker's clock at the record's time, such as "-08:00". `Record.local_at` reads it."""

# Of a message.
TOOL_CALLS = Key[list[dict[str, Any]]]("tool_calls")
"""The assistant's calls, each with `id`, `name` and `args`."""
TOOL_CALL_ID = Key[str]("tool_call_id")
TOOL_NAME = Key[str]("name")
TOOL_STATUS = Key[Literal["ok", "error", "denied", "rejected"]]("status")
EDITED_ARGS = Key[dict[str, Any]]("args")
"""On a tool's result: the arguments that a person put in place of the model's."""
TIMEZONE = Key[str]("device_timezone")
"""On a user's message: the zone that their device was in, such as "Europe/Oslo"."""
FLAGGED = Key[bool]("flagged")
"""A detector doubted this reply."""
CHECKED = Key[bool]("checked")
"""The detectors read this reply and found nothing."""
CUT = Key[bool]("cut")
"""Forgetting took a part of this text."""
WITH_SUMMARY = Key[bool]("with_summary")
"""In `Turn.history`: the text has the conversation's summary in front of it."""

# Of a fact.
VALUE = Key[Any]("value")
"""The bare value: "Oslo" of "Lives in Oslo"."""
ENDED = Key[bool]("ended")
"""It says that the key has no value any more."""
QUOTE_SPAN = Key[list[int]]("quote_span")
"""The start and end of the words, in the message that it is derived from, that it was read from."""
DIRECT = Key[bool]("direct")
"""It was also stated outside any message, and so outlives the messages that repeat it."""
EDITED_AT = Key[str]("edited_at")
"""When a person last rewrote the text."""
EARLIER_VALUE_OF = Key[str]("earlier_value_of")
"""On the closed copy that a person's edit leaves: the id of the edited record."""
VITAL = Key[bool]("vital")
ALWAYS = Key[bool]("always")
"""True puts it in every briefing's standing part, and False keeps it out. Without it, its wording decides."""

STATEMENT = "statement"
"""The kind of a record that holds a part of a user's message, word for word, in which they tell of themselves."""

# Of a passage of a document.
DOCUMENT = Key[str]("document")
DOCUMENT_SOURCE = Key[str]("source")
PAGE = Key[int]("page")

# Of a skill.
SKILL_STATUS = Key[Literal["draft", "approved", "rejected"]]("status")
SKILL_ENABLED = Key[bool]("enabled")
SKILL_STEPS = Key[list[str]]("steps")
SKILL_REQUESTS = Key[list[str]]("requests")

VOUCHED = frozenset({FLAGGED, CHECKED, CUT, QUOTE_SPAN, DIRECT, EDITED_AT, EARLIER_VALUE_OF})
"""The keys that say how far a record may be trusted. A model's proposal cannot set them."""

# Relations.
MENTIONS = "MENTIONS"
"""From a record to an entity that it names."""
REVISITS = "REVISITS"
"""From a message to one of another conversation about the same thing."""
