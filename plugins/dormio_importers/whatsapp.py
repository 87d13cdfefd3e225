"""WhatsApp's export of one chat: a text file, or a zip that holds it. Its dates follow the phone's language."""

from __future__ import annotations

import re
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import Any

from dormio import InputError, stable_id, vocabulary
from dormio_importers.messengers import NOTICE
from dormio_importers.pieces import Piece, said
from dormio_importers.reading import FileImporter
from dormio_importers.sources import is_zip, opened

MAX_MESSAGE = 1_000_000

_AFTERNOON = ("pm", "nachm", "abends", "下午", "晚上", "午後", "오후", "م", "ös")
_MORNING = ("am", "vorm", "morgens", "上午", "凌晨", "午前", "오전", "ص", "öö")
_HEAD = re.compile(
    r"(?P<bracket>\[)?(?P<a>\d{1,4})(?P<mark>[./-]) ?(?P<b>\d\d?)[./-] ?(?P<c>\d{1,4})\.?[,،]? (?P<before>[^\d\]]{0,8})"
    r"(?P<hour>\d\d?)[:.](?P<minute>\d\d)(?(bracket)(?:[:.](?P<second>\d\d))?)"
    r"(?P<after>[^\d\]:–-]{0,10}?)(?(bracket)\]| [-–]) "
)
_INVISIBLE = {**dict.fromkeys(map(ord, "\ufeff\u200e\u200f\u202a\u202c\u2068\u2069")), 0xA0: " ", 0x202F: " "}
_NO_WORDS = re.compile(r"<[^<>\n]{1,40}>|null|This message was deleted|You deleted this message|\S+ \(file attached\)")
_EDITED = re.compile(r"\u200e?<This message was edited>$")
_AS_WRITTEN = {vocabulary.UTC_OFFSET: "+00:00"}
"""The times are the phone's own, so they must not be moved into the user's zone."""
_PIPED = re.compile(r"note-[0-9a-f]{8}\.md")
_LOG_LEVELS = {"debug", "info", "notice", "warn", "warning", "error", "critical"}


@dataclass
class _Entry:
    place: str
    progress: float
    head: re.Match[str]
    lines: list[str] = field(default_factory=list)

    @property
    def speaker(self) -> str | None:
        name, colon, _ = self.head.string[self.head.end() :].partition(": ")
        return name.strip("~ ") if colon and len(name) < 100 and '"' not in name else None

    @property
    def text(self) -> str:
        """Nothing, for what the app wrote. An iPhone marks that with an invisible character."""
        text = _EDITED.sub("", "\n".join(self.lines).partition(": ")[2].strip())
        is_notice = text.startswith("\u200e") and "\n" not in text and "://" not in text
        text = text.replace("\u200e", "").strip()
        return "" if is_notice or _NO_WORDS.fullmatch(text) else text

    def time(self, day_first: bool) -> datetime:
        a, b, c, hour, minute = (int(self.head[name]) for name in ("a", "b", "c", "hour", "minute"))
        year, month, day = (a, b, c) if a > 31 else (c, b, a) if day_first else (c, a, b)
        period = re.sub(r"[\s.]", "", self.head["before"] + self.head["after"]).lower()
        if period.endswith(_AFTERNOON + _MORNING):
            hour = hour % 12 + 12 * period.endswith(_AFTERNOON)
        return datetime(year + 2000 * (year < 100), month, day, hour, minute, int(self.head["second"] or 0), tzinfo=UTC)


class WhatsApp(FileImporter):
    def recognises(self, path: Path) -> bool:
        if path.is_dir() or not (path.suffix.lower() in (".txt", "") or _PIPED.fullmatch(path.name) or is_zip(path)):
            return False
        with closing(_entries(path, self.encoding)) as entries:
            speakers = [entry.speaker.lower() for entry in islice(entries, 200) if entry.speaker]
        is_named = "whatsapp" in path.name.lower() or path.name == "_chat.txt"
        return len(speakers) >= (1 if is_named else 2) and _LOG_LEVELS.isdisjoint(speakers)

    def pieces(self, path: Path, options: Mapping[str, Any]) -> Iterator[tuple[Piece, float]]:
        day_first, conversation = options.get("day_first"), None
        if day_first is None:
            day_first = _is_day_first(_entries(path, self.encoding))
        for entry in _entries(path, self.encoding):
            try:
                time = entry.time(day_first)
            except ValueError:
                raise InputError(f"{entry.place}: there is no such date or time") from None
            if not (entry.speaker and (text := entry.text)):
                yield NOTICE, entry.progress
                continue
            # The file's name says little, and a later export of the chat begins as this one does.
            conversation = conversation or f"whatsapp:{stable_id(time, text)}"
            yield said("user", text, None, conversation, time, name=entry.speaker, metadata=_AS_WRITTEN), entry.progress


def _entries(path: Path, encoding: str | None) -> Generator[_Entry]:
    with opened(path, encoding) as sources:
        for source in sources:
            entry, size = None, 0
            for number, line in enumerate(iter(lambda: source.text.readline(MAX_MESSAGE), ""), 1):  # noqa: B023
                place = f"{source.name}, line {number}"
                if head := _HEAD.match(line[:200].translate(_INVISIBLE)):
                    yield from [entry] if entry else []
                    entry, size = _Entry(place, source.progress(), head), 0
                if (size := size + len(line)) > MAX_MESSAGE:
                    raise InputError(f"{place}: one message is longer than the limit of {MAX_MESSAGE:,} characters")
                if entry:
                    entry.lines.append(line.rstrip())
                elif line.strip():
                    raise InputError(f"{place}: a WhatsApp export begins with a message's date and time")
            yield from [entry] if entry else []


def _is_day_first(entries: Iterator[_Entry]) -> bool:
    """The order in which every date exists; failing that, the one in which the chat never runs backwards."""
    latest: dict[bool, datetime] = {}
    backwards: set[bool] = set()
    doubt = None
    for entry in entries:
        if entry.head["mark"] == "." or int(entry.head["a"]) > 12 or int(entry.head["b"]) > 12:
            return int(entry.head["b"]) <= 12
        for order in (True, False):
            try:
                time = entry.time(order)
            except ValueError:  # it is reported when the import reaches it
                continue
            backwards |= {order} if order in latest and time < latest[order] - timedelta(days=1) else set()
            latest[order] = time
        doubt = doubt or (entry.place if latest.get(True) != latest.get(False) else None)
    if doubt and len(backwards) != 1:
        raise InputError(f"{doubt}: the day and month could be either way round; give --day-first or --month-first")
    return True not in backwards
