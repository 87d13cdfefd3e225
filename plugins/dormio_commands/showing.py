"""Records as lines for a person to read. They are printed as they are, so stored text is never taken for markup."""

import sys
import textwrap
from collections.abc import Sequence

from dormio import Memory, Record, Scope, vocabulary
from dormio.cli import plain

_LONGEST = 700
_MOST_LISTED = 10


def say(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    print(plain(text).encode(encoding, "replace").decode(encoding))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str]) -> str:
    more = len(names) - _MOST_LISTED
    return ", ".join(names[:_MOST_LISTED]) + (f" and {more:,} more" if more > 0 else "")


async def warn_if_empty(memory: Memory, scope: Scope | str) -> None:
    """A missing --scope or a mistyped --store would otherwise look like lost memory."""
    if await memory.scopes(scope):
        return
    others = await memory.scopes()
    hint = f'"{scope}" holds nothing; --scope can name {listed(others)}.' if others else "This store is empty."
    print(plain(hint), file=sys.stderr)


def show(record: Record, *, spans: tuple[tuple[int, int], ...] = (), note: str = "") -> None:
    """A line on when, who and which, and under it the text: of a long one, the passage that matched."""
    when = f"{record.local_at:%Y-%m-%d}" + (f" to {record.until:%Y-%m-%d}" if record.until else "")
    cited = vocabulary.DOCUMENT_SOURCE.of(record) if record.source == "document" else None
    who = str(cited or record.speaker or record.subject or record.source)
    details = filter(None, (when, who, record.key or record.kind, note, f"[{record.id}]"))
    say("  ".join(" ".join(detail.split()) for detail in details))
    start, end = (spans[0] if spans else (0, _LONGEST)) if len(record.text) > _LONGEST else (0, _LONGEST)
    text = "… " * (start > 0) + record.text[start:end] + " …" * (end < len(record.text))
    say(textwrap.indent(text, "    "))
