import re
from typing import Annotated

from pydantic import AfterValidator, BaseModel, PositiveFloat, PositiveInt

SHUTDOWN_SECONDS = 30
"""How long requests under way get to end."""


def _origin(given: str) -> str:
    """As a browser sends it, which is the only form that matches."""
    origin = given.strip().lower().removesuffix("/")
    if not re.fullmatch(r"\*|[a-z][a-z0-9+.-]*://[a-z0-9_.:\[\]-]+", origin):
        raise ValueError('an origin is like "https://app.example.com", with no path or wildcard, or is "*" for any')
    return origin.removesuffix(":443" if origin.startswith("https:") else ":80")


class Settings(BaseModel):
    jwks_url: str | None = None
    audience: str | None = None
    issuer: str | None = None
    scope_claim: str = "scope"
    role_claim: str = "role"
    requests_per_minute: PositiveInt = 1200
    max_import_mb: PositiveFloat = 512
    console: bool = True
    scope_by_user: bool = False
    side_prompts: tuple[re.Pattern[str], ...] = ()
    cors_origins: list[Annotated[str, AfterValidator(_origin)]] = []
