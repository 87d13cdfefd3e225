"""A change, and a phase, in plain words."""

from __future__ import annotations

import inspect
from collections.abc import Iterator, Mapping
from typing import Any

from dormio import Edge, Record
from dormio_deep_sleep.deltas import MERGED_INTO, METADATA, Delta

EXCERPT = 80

# In the present tense, because a dry run and a real one give the same changes.
_VERBS = {"added": "Adds", "updated": "Changes", "deleted": "Deletes", "linked": "Links", "unlinked": "Unlinks"}
_KINDS = {"entity": "name", "note_section": "section"}
_BECAUSE = {
    "MENTIONS": "which it names",
    "ABOUT": "whom it is about",
    "SAID_BY": "who said it",
    "SUMMARISES": "which it quotes",
    "CO_OCCURS": "which was learned with it",
    "RECALLED_WITH": "which is often recalled with it",
    "REVISITS": "which is on the same subject, in an earlier conversation",
    "ECHOES": "which is on the same subject, in the same conversation",
}
_SET = {
    "archived": "it is archived",
    "pinned": "it is pinned",
    "confirmed_at": "it counts as said again on {day}",
    "at": "it is true from {day}",
    "until": "it is true until {day}",
    "expires_at": "it expires on {day}",
    "derived_from": "its sources are brought up to date",
    "metadata.risk": "it is marked as speaking of a {value}",
}
_BOOKKEEPING = ("decayed_at", "strengthened_at")


def sentence(delta: Delta, records: Mapping[str, Record]) -> str:
    if delta.edge:
        return f"{_VERBS[delta.action]} {_link(delta.edge, delta.action, records)}."
    what = _noun(delta.record or records.get(delta.id))
    if kept := delta.after.get(MERGED_INTO):
        return f"Archives {what} as a duplicate of {_noun(records.get(kept))}."
    effects = "; ".join(_effects(delta))
    return f"{_VERBS[delta.action]} {what}{': ' * bool(effects)}{effects}."


def forgetting(record: Record) -> str:
    return f"Forgets {_noun(record)} for good."


def title_of(name: str, phase: object) -> str:
    return str(getattr(phase, "title", None) or name.replace("_", " ").capitalize())


def explanation(phase: object) -> str:
    """Its `about`, or else the first paragraph of a docstring that its author wrote."""
    kind = type(phase)
    written = kind.__doc__ if kind.__module__ not in ("builtins", "types") else None
    if written and written.startswith(f"{kind.__name__}("):  # what `dataclass` puts there
        written = None
    about = inspect.cleandoc(str(getattr(phase, "about", None) or written or ""))
    return " ".join(about.partition("\n\n")[0].split())


def changed_fields(delta: Delta) -> list[str]:
    return [name for name in delta.before | delta.after if not name.endswith(_BOOKKEEPING)]


def quote(text: str) -> str:
    text = " ".join(text[: 4 * EXCERPT].split())
    return f'"{text}"' if len(text) <= EXCERPT else f'"{text[: EXCERPT - 1]}…"'


def _noun(record: Record | None) -> str:
    if record is None:
        return "a memory that is gone"
    kind = _KINDS.get(record.kind, record.kind.replace("_", " "))
    return f"{f'{record.speaker}’s' if record.speaker else 'the'} {kind} {quote(record.text)}"


def _link(edge: Edge, action: str, records: Mapping[str, Record]) -> str:
    source, target = (
        quote(end) if edge.pending and end not in records else _noun(records.get(end))
        for end in (edge.source, edge.target)
    )
    if action == "linked" and edge.relation in _BECAUSE:
        return f"{source} to {target}, {_BECAUSE[edge.relation]}"
    relation = edge.relation.lower().replace("_", " ")
    return f"{source} {'to' if action == 'linked' else 'from'} {target} ({relation})"


def _effects(delta: Delta) -> Iterator[str]:
    for name in changed_fields(delta):
        before, after = delta.before.get(name), delta.after.get(name)
        field = name.removeprefix(METADATA).replace("_", " ")
        if after and name in _SET:
            yield _SET[name].format(value=after, day=str(after)[:10])
        elif name in ("importance", "confidence") and after is not None and before is not None:
            yield f"its {field} {'rises' if after > before else 'falls'} from {before:.0%} to {after:.0%}"
        else:
            yield _setting(field, after)


def _setting(field: str, value: Any) -> str:
    if isinstance(value, bool):
        return f"it is {'marked' if value else 'no longer marked'} {quote(field)}"
    if value is None:
        return f"its {quote(field)} is cleared"
    return f"its {quote(field)} {'changes' if isinstance(value, list | dict) else f'becomes {quote(str(value))}'}"
