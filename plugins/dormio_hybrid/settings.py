from pydantic import BaseModel, Field


class Settings(BaseModel):
    min_relevance: float = Field(default=1, ge=0)
    """How strict `context` is about relevance. 0 always fills it."""
    ancestor_weight: float = Field(default=1, gt=0, le=1)
    """Below 1, nearer scopes rank above their ancestors."""
    cache_mb: float = Field(default=128, ge=0)
    """Memory for indexed scopes."""
