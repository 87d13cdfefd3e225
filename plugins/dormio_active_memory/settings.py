from pathlib import Path
from typing import Literal

from pydantic import BaseModel, PositiveInt


class Settings(BaseModel):
    tools: Literal["auto", "always", "off"] = "auto"
    """`auto` offers the agent its tools in scopes that have active memories, and when a message asks for one."""
    consolidate_after: PositiveInt = 5
    """How many updates of a section make it due for consolidation."""
    templates: Path | None = None
    """A folder of YAML templates."""
