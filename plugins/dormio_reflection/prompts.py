"""Builds the plugin's requests to the model."""

from __future__ import annotations

import json
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from langchain_core.messages import BaseMessage


@cache
def prompt(name: str) -> str:
    return files(__package__).joinpath(f"{name}.txt").read_text(encoding="utf-8")


def request(instructions: str, material: dict[str, Any]) -> list[BaseMessage]:
    """The material goes as JSON, so nothing that a user wrote can pose as another part of it."""
    from langchain_core.messages import HumanMessage, SystemMessage

    return [SystemMessage(instructions), HumanMessage(json.dumps(material, ensure_ascii=False, indent=1))]
