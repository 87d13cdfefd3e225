from pydantic import BaseModel, Field, PositiveFloat, SecretStr, field_validator


class Settings(BaseModel):
    url: str = Field(pattern=r"^(neo4j|bolt)(\+ss?c?)?://")
    user: str = "neo4j"
    password: SecretStr | None = None
    database: str = "neo4j"
    catch_up_seconds: PositiveFloat = 60
    """How often every scope is compared with its mirror."""

    @field_validator("url")
    @classmethod
    def _holds_no_password(cls, url: str) -> str:
        if "@" in url:
            raise ValueError('give the "user" and the "password" as settings of their own')
        return url
