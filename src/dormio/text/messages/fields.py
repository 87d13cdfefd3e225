"""Roles and field names, in the spellings that frameworks and files use."""

import json
import unicodedata
from collections.abc import Mapping
from typing import Any, Literal

Role = Literal["user", "assistant", "tool", "system"]

_SPELLINGS: dict[Role, tuple[str, ...]] = {
    "user": ("user", "human", "customer", "client", "me"),
    "assistant": ("assistant", "ai", "bot", "chatbot", "model", "agent", "gpt", "chatgpt", "claude"),
    "tool": ("tool", "function"),
    "system": ("system", "developer"),
}
_ROLES = {spelling: role for role, spellings in _SPELLINGS.items() for spelling in spellings}


def role_of(value: object) -> Role | None:
    """`user`, `assistant`, `tool` or `system`, from any usual spelling such as `human` or `AI`."""
    return _ROLES.get(keyword(value))


def keyword(value: object) -> str:
    """One of a format's own words, such as a role or a type, however it was typed."""
    return unicodedata.normalize("NFKC", value).strip().rstrip(".:").lower() if isinstance(value, str) else ""


def first(fields: Mapping[str, Any], *names: str) -> Any:
    """The value of the first of these fields that has one."""
    return next((fields[name] for name in names if fields.get(name) not in (None, "")), None)


def plain(value: Any) -> Any:
    """A provider SDK's object as its fields. Anything else is returned as it is."""
    return value.model_dump(mode="json", exclude_none=True, warnings=False) if hasattr(value, "model_dump") else value


def folded(value: Any) -> dict[str, Any]:
    """An object's fields by their names in lower case; nothing, if it is no object."""
    if value is None or isinstance(value, str):
        return {}
    value = plain(value)
    return {str(name).strip().lower(): inner for name, inner in value.items()} if isinstance(value, Mapping) else {}


def squashed(value: Any) -> dict[str, Any]:
    """Like `folded`, and `toolUseId` is the same name as `tool_use_id`."""
    return {name.replace("_", ""): inner for name, inner in folded(value).items() if inner is not None}


def as_json(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
