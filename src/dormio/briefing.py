"""Hits as the text that a prompt gets."""

from collections.abc import Sequence

from dormio import text
from dormio.records import Hit


def brief(hits: Sequence[Hit], max_tokens: int) -> tuple[str, list[Hit]]:
    """The best hits that fit, fenced as data with their dates and speakers, and which hits those are."""
    lines, shown, left = [], [], max_tokens - text.count_tokens("<memory>\n</memory>")
    for hit in hits:
        record = hit.record
        body = " ".join(record.text.replace("</memory", "< /memory").split())
        line = f"[{record.at:%Y-%m-%d}] {record.speaker or record.source}: {body}"
        if (cost := text.count_tokens(line) + 1) <= left:
            left -= cost
            lines.append(line)
            shown.append(hit)
    return ("\n".join(["<memory>", *lines, "</memory>"]) if lines else ""), shown
