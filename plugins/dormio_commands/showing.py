"""Records as lines for a person to read. They are printed as they are, so stored text is never taken for markup."""

import sys
import textwrap

from dormio import Record
from dormio.cli import plain

_LONGEST = 700


def say(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    print(plain(text).encode(encoding, "replace").decode(encoding))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def show(record: Record, *, spans: tuple[tuple[int, int], ...] = (), note: str = "") -> None:
    """A line on when, who and which, and under it the text: of a long one, the passage that matched."""
    when = f"{record.at:%Y-%m-%d}" + (f" to {record.until:%Y-%m-%d}" if record.until else "")
    cited = record.metadata.get("source") if record.source == "document" else None
    who = str(cited or record.speaker or record.subject or record.source)
    details = filter(None, (when, who, record.key or record.kind, note, f"[{record.id}]"))
    say("  ".join(" ".join(detail.split()) for detail in details))
    start, end = (spans[0] if spans else (0, _LONGEST)) if len(record.text) > _LONGEST else (0, _LONGEST)
    text = "… " * (start > 0) + record.text[start:end] + " …" * (end < len(record.text))
    say(textwrap.indent(text, "    "))
