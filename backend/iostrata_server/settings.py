"""The server's settings, from `IOSTRATA_*` variables or from `iostrata up`."""

from pathlib import Path
from typing import Annotated

from fastapi import Depends, Request
from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict

BUNDLED = Path(__file__).parent / "bundled"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="IOSTRATA_", env_ignore_empty=True)

    database_url: str
    # With the rights to manage ACL users.
    redis_url: str
    # Redis as workers reach it, if that differs. With no host name, as in redis://:16379, it is at the dashboard's.
    worker_redis_url: str | None = None
    # The dashboard as other machines reach it. By default, as each request did.
    public_url: str | None = None
    # By default, samples are kept whole.
    thin_samples_after_days: float | None = Field(None, gt=0, le=36_500)
    loopback_only: bool = False


def _settings(request: Request) -> Settings:
    settings: Settings = request.app.state.settings
    return settings


CurrentSettings = Annotated[Settings, Depends(_settings)]


def _base_url(request: Request, settings: CurrentSettings) -> str:
    return (settings.public_url or str(request.base_url)).rstrip("/")


BaseUrl = Annotated[str, Depends(_base_url)]
