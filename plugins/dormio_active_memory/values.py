"""What callers pass in and get back."""

from datetime import datetime
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from dormio import InputError
from dormio.errors import explain

M = TypeVar("M", bound=BaseModel)
Tier = Literal["active", "short_term", "long_term"]

MAX_NAME = 200
MAX_SECTIONS = 100
MAX_CONTENT = 100_000


class Value(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)


def checked(model: type[M], value: object, what: str) -> M:
    try:
        return model.model_validate(value)
    except ValidationError as error:
        raise InputError(f"{what}: {explain(error)}") from None


def one_line(name: object, what: str) -> str:
    if not isinstance(name, str) or not 0 < len(name.strip()) <= MAX_NAME:
        raise InputError(f"{what} must be a text of 1 to {MAX_NAME} characters")
    return " ".join(name.split())


def section_key(name: str) -> str:
    """What makes `Next steps` and `next_steps` one section."""
    return " ".join(name.casefold().replace("_", " ").replace("-", " ").split())


class SectionUpdate(Value):
    """One change to a section, which is created if it is unknown."""

    section: str
    action: Literal["replace", "insert"] = Field(
        default="replace",
        description="replace: the section, or old_content in it. insert: at the end, or after old_content.",
    )
    content: str
    old_content: str | None = Field(default=None, description="Text that occurs exactly once in the section.")


class Expected(Value):
    """What an edit was made from."""

    title: str | None = None
    sections: dict[str, str] = {}
    """Each one's whole content, by name. A section that is not there counts as empty."""


class Section(Value):
    content: str = ""
    description: str = ""
    update_count: int = 0
    """Updates since the section was last consolidated."""
    awake_update_count: int = 0
    """Updates in all."""
    last_updated: datetime | None = None


class ActiveMemory(Value):
    id: str
    scope: str
    title: str
    template: str | None
    sections: dict[str, Section]
    metadata: dict[str, Any]
    created_at: datetime
    updated_at: datetime


class Pointer(Value):
    """A passage that a search found, and where it is kept."""

    id: str
    tier: Tier
    text: str
    score: float
    at: datetime
    source: str
    active_memory: str | None = None
    section: str | None = None
    key: str | None = None


class Entity(Value):
    id: str
    name: str
    types: list[str]


class Relationship(Value):
    source: str
    relation: str
    target: str


class Found(Value):
    passages: list[Pointer]
    entities: list[Entity]
    relationships: list[Relationship]
    synthesis: str | None = None
