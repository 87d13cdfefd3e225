"""What of a record is searched. Stored indexes depend on this, so a change here needs a migration."""

from dormio import text
from dormio.records import Record
from dormio.store import Passage


def passages_of(record: Record) -> list[Passage]:
    if not record.searchable:
        return []
    topic = f"{record.key.replace('_', ' ')}: " if record.key else ""
    parts = ((start, end, topic + record.text[start:end]) for start, end in text.passages(record.text))
    return [Passage(start, end, part, text.terms(part)) for start, end, part in parts]
