from pydantic import BaseModel, Field, PositiveFloat, SecretStr, field_validator


class Settings(BaseModel):
    url: SecretStr
    database: str = Field(default="dormio", pattern=r"^[A-Za-z0-9_-]{1,63}$")
    catch_up_seconds: PositiveFloat = 60
    """How often every scope is compared with its mirror."""

    @field_validator("url")
    @classmethod
    def _is_mongodb(cls, url: SecretStr) -> SecretStr:
        if not url.get_secret_value().startswith(("mongodb://", "mongodb+srv://")):
            raise ValueError("it must start with mongodb:// or mongodb+srv://")
        return url
