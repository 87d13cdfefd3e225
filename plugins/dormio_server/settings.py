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
    """Accept tokens signed by an identity provider's keys."""
    audience: str | None = None
    """The audience that those tokens must name."""
    issuer: str | None = None
    """The issuer that they must name."""
    scope_claim: str = "scope"
    """The claim that holds the scope, or a template such as `org:{org_id}/user:{sub}`.

    OAuth's `scope` lists permissions that many users share, so by default it is taken only when it is plainly
    a path. `{scope}` takes it as it is.
    """
    role_claim: str = "role"
    """The claim that holds the role or roles. Dots lead into nested claims."""
    requests_per_minute: PositiveInt = 1200
    """For each token's scope, across replicas."""
    max_import_mb: PositiveFloat = 512
    """The largest upload."""
    console: bool = True
    """Serve the console."""
    scope_by_user: bool = False
    """Give each `user` of an OpenAI request a scope below the token's."""
    side_prompts: tuple[re.Pattern[str], ...] = ()
    """Patterns for a chat UI's own prompts, which get no memory."""
    cors_origins: list[Annotated[str, AfterValidator(_origin)]] = []
    """Origins whose pages may call the API."""
