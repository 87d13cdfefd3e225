"""An entry of the log as a sentence. It is made of counts and names of Dormio's own, so it holds no content."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

Details = Mapping[str, Any]

COUNTED = ("added", "updated", "deleted", "forgotten", "linked", "unlinked")

_CAUSES = {
    "add_messages": "Stored messages, with what they state",
    "import": "Imported",
    "import_with_forgotten": "Imported, with what had been forgotten",
    "undo_sleep": "Undid a sleep",
    "consolidate": "Consolidated an active memory",
    "deduplicate_skills": "Joined duplicate skills",
    "langgraph": "Wrote through LangGraph’s store",
    "llm": "The model read a conversation",
    "inline": "The model, during a chat",
    "history": "Summarised the earlier part of a long conversation",
    "profile": "Filled in a profile",
}
_DEEDS = {
    "export": "Exported the scope and all below it",
    "reset_budget": "Set today’s and this month’s usage to zero",
    "create_active_memory": "Created an active memory",
    "edit_active_memory": "Edited an active memory",
    "delete_active_memory": "Deleted an active memory",
    "reminder": "Completed, snoozed or cancelled a reminder",
    "complete_reminder": "Completed a reminder",
    "snooze_reminder": "Snoozed a reminder",
    "cancel_reminder": "Cancelled a reminder",
    "reminder_due": "A reminder came due",
    "reminder_shown": "A reminder was brought up in a chat",
    "approve_skill": "Approved a skill",
    "reject_skill": "Rejected a skill",
    "edit_skill": "Edited a skill",
    "toggle_skill": "Switched a skill on or off",
}
_SELF_EVIDENT = ("change", "remember", "update", "forget", "link", "unlink")
_ANSWERS = {"approve": "Approved", "reject": "Rejected", "edit": "Edited and approved"}
_FIELDS = {
    "text": "its text",
    "pinned": "whether it is pinned",
    "archived": "whether it is archived",
    "always": "whether every answer gets it",
    "label": "its label",
    "importance": "its importance",
    "confidence": "its confidence",
    "until": "until when it is true",
    "expires_at": "when it expires",
}
_LIMITS = {"daily_tokens": "day", "monthly_tokens": "month", "daily_cost": "day", "monthly_cost": "month"}


def summary(
    action: str, details: Details, phases: Mapping[str, str | None], kind: str | None = None, fields: Sequence[str] = ()
) -> str:
    """`phases` are sleep's, each with its title if it has one."""
    if action in _DEEDS:
        return f"{_DEEDS[action]}."
    if action == "update" and (edited := [words for name, words in _FIELDS.items() if name in fields]):
        return f"Edited {_count(1, kind)}: {_listed(edited)}."
    if action == "erase":
        nouns = {"records": None, "edges": "link", "scopes": "scope"}
        return f"Erased {_listed([_count(details.get(name, 0), noun) for name, noun in nouns.items()])}."
    if action == "set_budget":
        limits = [_limit(name, details[name]) for name in _LIMITS if details.get(name) is not None]
        return f"Set the budget to {_listed(limits)}." if limits else "Removed every limit of the budget."
    if action == "budget_refused" and details.get("limit") in _LIMITS:
        budget = f"the budget of {_limit(details['limit'], details['amount'])} of {details['account']}"
        fault = f"the model has no price, so {budget} cannot be kept" if details.get("unpriced") else None
        return f"Refused a model call: {fault or f'it would pass {budget}'}."
    if "tool" in details and "call_id" in details:
        return f"{_ANSWERS.get(action, 'Answered')} a call of the tool {details['tool']}."
    effects = _listed(_effects(details, kind)) or ", ".join(
        f"{name.replace('_', ' ')} {_number(value)}" for name, value in details.items() if value is not None
    )
    if action in _SELF_EVIDENT and effects:
        return f"{effects[0].upper()}{effects[1:]}."
    named = action.replace("_", " ").capitalize()
    named = f"Sleep, in the phase “{phases[action] or named}”" if action in phases else named
    return f"{_CAUSES.get(action, named)}{': ' * bool(effects)}{effects}."


def _effects(details: Details, kind: str | None) -> list[str]:
    phrases = {
        "added": ("added {}", kind),
        "updated": ("changed {}", kind),
        "deleted": ("deleted {}", kind),
        "forgotten": ("forgot {} for good, in whole or in part", None),
        "linked": ("made {}", "link"),
        "unlinked": ("removed {}", "link"),
    }
    counts = ((details.get(name), *phrase) for name, phrase in phrases.items())
    return [phrase.format(_count(count, noun)) for count, phrase, noun in counts if isinstance(count, int) and count]


def _count(count: int, noun: str | None) -> str:
    noun = (noun or "memory").replace("_", " ")
    return f"{count:,} {noun if count == 1 else f'{noun[:-1]}ies' if noun.endswith(('ry', 'ty')) else f'{noun}s'}"


def _limit(name: str, amount: Any) -> str:
    return f"{f'${_number(amount)}' if name.endswith('cost') else f'{_number(amount)} tokens'} a {_LIMITS[name]}"


def _number(value: Any) -> str:
    """Every digit, however small the number is."""
    return f"{Decimal(repr(value)).normalize():,f}" if type(value) in (int, float) else str(value)


def _listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(items[:-1]), *items[-1:])))
