from pydantic import BaseModel, Field


class Settings(BaseModel):
    critic: bool = True
    insights: bool = True
    insights_prompt: str | None = Field(default=None, min_length=1)
    refusal: str = Field(default="I'm sorry, I can't give you an answer to that here.", min_length=1)
