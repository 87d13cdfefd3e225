"""An active memory as records: a head that holds its title, and one record for each section.

Every write also updates the head, so the head's version guards the whole.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from dormio import InputError, Record, stable_id
from dormio.errors import StaleError
from dormio.text import sentences
from dormio_active_memory.values import (
    MAX_CONTENT,
    MAX_SECTIONS,
    ActiveMemory,
    Expected,
    Section,
    SectionUpdate,
    one_line,
    section_key,
)

HEAD, SECTION, PASSAGE = "active_memory", "note_section", "note_passage"
Author = Literal["user", "assistant"]

_BULLET = re.compile(r"^(?:[-*•>#]+|\d{1,2}[.)])\s+")


def heading_of(record: Record) -> str:
    """The first line of a section or passage, which says whose it is to whoever recalls it."""
    return record.text.partition("\n")[0] if "\n" in record.text else ""


def content_of(record: Record) -> str:
    return record.text.partition("\n")[2] if "\n" in record.text else record.text


def statements(content: str) -> dict[str, str]:
    """Each sentence or line, less its bullet, by a fingerprint of its wording."""
    found = (_BULLET.sub("", content[start:end]) for start, end in sentences(content))
    return {fingerprint(each): each for each in found if any(character.isalnum() for character in each)}


def fingerprint(statement: str) -> str:
    return stable_id(" ".join(statement.casefold().split()).rstrip(".!。"))


def edited(content: str, update: SectionUpdate) -> str:
    new, old = update.content, update.old_content
    if not old:
        if update.action == "replace":
            return new
        apart = not content or not new or content.endswith("\n") or new.startswith("\n")
        return content + new if apart else f"{content}\n{new}"
    start = _place_of(old, content)
    end = start + len(old)
    if update.action == "replace":
        return content[:start] + new + content[end:]
    ends_line = content[end : end + 1] in ("", "\n", "\r") and not old.endswith("\n")
    continues = not new or new[0].isspace() or new[0] in ",.;:!?)"
    return content[:end] + ("\n" if ends_line and not continues else "") + new + content[end:]


def _place_of(old: str, content: str) -> int:
    """Where the quoted text begins. "Budget: 100" is not in "Budget: 1000": a number is quoted whole."""
    before = r"(?<!\d)(?<!\d[.,])" if old[0].isdigit() else ""
    after = r"(?![.,]?\d)" if old[-1].isdigit() else ""
    quoted = re.compile(before + re.escape(old) + after)
    if not (found := quoted.search(content)):
        raise InputError("old_content is not in the section")
    if quoted.search(content, found.start() + 1):
        raise InputError("old_content occurs more than once in the section; quote more of it")
    return found.start()


@dataclass
class Note:
    head: Record
    sections: dict[str, Record]
    """By `section_key`, in order."""

    @classmethod
    def of(cls, head: Record, sections: Sequence[Record] = ()) -> Note:
        own = (s for s in sections if s.scope == head.scope and head.id in s.derived_from)
        return cls(head, {section_key(section.metadata["section"]): section for section in own})

    def open(self, name: str, description: str = "") -> str:
        """The key of this section, which is added if it is unknown."""
        key = section_key(name := one_line(name, "a section's name"))
        if key not in self.sections:
            if len(self.sections) >= MAX_SECTIONS:
                raise InputError(f"an active memory has at most {MAX_SECTIONS} sections")
            self.sections[key] = Record(
                id=stable_id(self.head.id, key),
                text=f"{self._heading(name)}\n",
                layer="working",
                kind=SECTION,
                derived_from=(self.head.id,),
                expires_at=None,
                searchable=False,
                metadata={"active_memory": self.head.id, "section": name, "description": description},
            )
        return key

    def write(self, key: str, content: str, author: Author) -> None:
        if not isinstance(content, str) or len(content) > MAX_CONTENT:
            raise InputError(f"a section holds a text of at most {MAX_CONTENT:,} characters")
        section = self.sections[key]
        text = f"{self._heading(section.metadata['section'])}\n{content}"
        self.sections[key] = section.replace(text=text, searchable=bool(content.strip()), source=author)

    def apply(self, update: SectionUpdate, author: Author, now: datetime) -> None:
        key = self.open(update.section)
        before = self.sections[key]
        whole = not content_of(before) or (update.action == "replace" and not update.old_content)
        # While any of the assistant's words may remain, the section is not the user's word.
        self.write(key, edited(content_of(before), update), author if whole or before.source == "user" else "assistant")
        counts = {name: before.metadata.get(name, 0) + 1 for name in ("update_count", "awake_update_count")}
        metadata = before.metadata | counts | {"last_updated": now.isoformat()}
        self.sections[key] = self.sections[key].replace(metadata=metadata, at=now)

    def check(self, expected: Expected) -> None:
        if expected.title not in (None, self.head.text):
            raise StaleError("the title has changed since it was read; nothing was saved")
        for name, content in expected.sections.items():
            section = self.sections.get(section_key(name))
            if content != (content_of(section) if section else ""):
                raise StaleError("the section has changed since it was read; nothing was saved")

    def rename(self, title: str) -> None:
        self.head = self.head.replace(text=one_line(title, "a title"))
        for key, section in self.sections.items():
            text = f"{self._heading(section.metadata['section'])}\n{content_of(section)}"
            self.sections[key] = section.replace(text=text)

    def view(self) -> ActiveMemory:
        head = self.head
        sections = {
            record.metadata["section"]: Section(
                content=content_of(record), **{k: v for k, v in record.metadata.items() if k in Section.model_fields}
            )
            for record in self.sections.values()
        }
        return ActiveMemory(
            id=head.id,
            scope=head.scope,
            title=head.text,
            template=head.metadata.get("template"),
            sections=sections,
            metadata=head.metadata.get("metadata", {}),
            created_at=head.at,
            updated_at=head.metadata.get("updated_at", head.at),
        )

    def _heading(self, name: str) -> str:
        return f"{' '.join(self.head.text.split())}, {name.replace('_', ' ')}:"
