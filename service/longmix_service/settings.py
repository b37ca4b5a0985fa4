"""Settings, read from environment variables that start with LONGMIX_."""

import os
from typing import Annotated, Literal

from pydantic import ByteSize, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

MIB = 2**20
# Containers report their host's cores, so a large count is no evidence of the memory to go with it.
MAX_DEFAULT_WORKERS = 4


class Settings(BaseSettings):
    """Each field is described in docs/deployment.md."""

    model_config = SettingsConfigDict(env_prefix="LONGMIX_", env_ignore_empty=True, frozen=True)

    database_url: str = Field(default="sqlite:///longmix.db", repr=False)
    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=0, le=65535)
    workers: NonNegativeInt = min(os.cpu_count() or 1, MAX_DEFAULT_WORKERS)
    cors_origins: Annotated[list[str], NoDecode] = []
    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR"] = "INFO"

    max_upload_size: ByteSize = ByteSize(512 * MIB)
    max_json_size: ByteSize = ByteSize(32 * MIB)
    max_queued_jobs: PositiveInt = 5_000
    memory_limit: ByteSize = ByteSize(4096 * MIB)
    job_seconds: PositiveFloat = 3600
    request_seconds: PositiveFloat = 300
    model_cache_size: ByteSize = ByteSize(256 * MIB)

    # Heartbeats come each second and are stamped in whole seconds, so less than 3 would bury live workers.
    worker_timeout_seconds: int = Field(default=10, ge=3)
    shutdown_seconds: NonNegativeFloat = 20

    @field_validator("cors_origins", mode="before")
    @classmethod
    def _named_origins(cls, value: str | list[str]) -> list[str]:
        origins = value.replace(",", " ").split() if isinstance(value, str) else value
        if not all(origin.startswith(("http://", "https://")) and "*" not in origin for origin in origins):
            raise ValueError("name each origin in full, as in https://dashboard.example.org")
        return [origin.rstrip("/") for origin in origins]
