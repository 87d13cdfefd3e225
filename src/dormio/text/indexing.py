"""What of a record is searched. Stored indexes depend on this, so a change here needs a migration."""

from dormio.contracts.records import Record
from dormio.contracts.store import Passage
from dormio.text.affixes import with_inner_terms
from dormio.text.spans import passages


def passages_of(record: Record) -> list[Passage]:
    return [Passage(start, end, part, with_inner_terms(part)) for start, end, part in parts_of(record)]


def parts_of(record: Record) -> list[tuple[int, int, str]]:
    """Each passage's start, end and text."""
    if not record.searchable:
        return []
    # People ask about themselves in the first person, so a fact that is worded that way lies nearer to their queries.
    topic = f"My {record.key.replace('_', ' ')}: " if record.key else ""
    return [(start, end, topic + record.text[start:end]) for start, end in passages(record.text)]
