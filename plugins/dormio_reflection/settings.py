from pydantic import BaseModel, Field


class Settings(BaseModel):
    critic: bool = True
    """Have a model judge a reply when recall was weak or a domain's preferences are at stake."""
    insights: bool = True
    """Store up to three `INSIGHT` facts behind each reply."""
    insights_prompt: str | None = Field(default=None, min_length=1)
    """Your own instructions for insights."""
    refusal: str = Field(default="I'm sorry, I can't give you an answer to that here.", min_length=1)
    """What the user is told when the critic refuses."""
