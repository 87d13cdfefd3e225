from pydantic import BaseModel, Field


class Settings(BaseModel):
    min_relevance: float = Field(default=1, ge=0)
    ancestor_weight: float = Field(default=1, gt=0, le=1)
    cache_mb: float = Field(default=128, ge=0)
