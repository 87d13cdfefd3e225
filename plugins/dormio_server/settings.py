from pydantic import BaseModel, PositiveFloat, PositiveInt

SHUTDOWN_SECONDS = 30
"""How long requests under way get to end."""


class Settings(BaseModel):
    jwks_url: str | None = None
    audience: str | None = None
    issuer: str | None = None
    scope_claim: str = "scope"
    role_claim: str = "role"
    requests_per_minute: PositiveInt = 1200
    max_import_mb: PositiveFloat = 512
    console: bool = True
