"""When sleep happens, and how workers behave."""

from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import BaseModel, Field, NonNegativeInt, SecretStr, field_validator


class Settings(BaseModel, frozen=True):
    nap_every: NonNegativeInt = 20
    """Turns between naps; 0 is never."""
    cron: str = "0 3 * * *"
    """When the full sleep runs, or `off`. A missed night is made up once."""
    timezone: str = "UTC"
    """The zone of `cron`."""
    idle_days: float = Field(default=7, gt=0, le=36_500)
    """An unchanged scope sleeps only this often."""
    concurrency: int = Field(default=4, ge=2, le=100)
    """Jobs at once in each worker."""
    retries: int = Field(default=3, ge=0, le=20)
    """Further tries for a failed job."""
    retry_seconds: float = Field(default=30, ge=0, le=86_400)
    """The first wait, which then doubles."""
    heartbeat_seconds: float = Field(default=30, ge=1, le=3600)
    """A dead worker's jobs go to the others after this."""
    direct_url: SecretStr | None = None
    """For workers, a connection that bypasses PgBouncer."""

    @field_validator("cron")
    @classmethod
    def _is_cron(cls, cron: str) -> str:
        from croniter import CroniterError, croniter

        try:
            if cron != "off":
                croniter(cron).get_next()
        except CroniterError:
            raise ValueError('it must be a cron expression that comes round, such as "0 3 * * *", or "off"') from None
        return cron

    @field_validator("timezone")
    @classmethod
    def _is_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError('it must be an IANA time zone such as "Europe/Oslo"') from None
        return name
