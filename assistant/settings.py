"""Every setting. Each is also a variable, such as THREADKEEP_DATA_DIR."""

import re
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

from pydantic import Field, FilePath, HttpUrl, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from assistant.models.settings import ModelSettings
from memory.errors import InvalidInput
from memory.language.time_zones import DEFAULT_TIME_ZONE, TimeZone

ADDRESS_FILE = "address"
"""In the data folder. It tells `threadkeep chat` where the server last ran."""

DEFAULT_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


class Settings(BaseSettings, ModelSettings):
    model_config = SettingsConfigDict(env_prefix="THREADKEEP_", env_ignore_empty=True)

    host: str = "127.0.0.1"
    port: int = Field(default=8765, ge=0, le=65535)
    workers: int = Field(default=1, ge=1)
    data_dir: Path = Path("~/.threadkeep")
    database_url: SecretStr | None = None
    api_key: SecretStr | None = None
    allowed_origins: Annotated[list[str], NoDecode] = []

    encoder: str = DEFAULT_ENCODER
    time_zone: TimeZone = DEFAULT_TIME_ZONE
    idle_seconds: float = Field(default=120, gt=0)
    write_titles: bool = True
    retention_days: float | None = Field(default=None, gt=0)
    max_cost: float = Field(default=0.5, ge=0)

    owner_requests: int = Field(default=60_000, ge=1, description="A minute, on each process.")
    owner_sockets: int = Field(default=20_000, ge=1, description="At once, on each process.")
    owner_daily_tokens: int = Field(default=500_000_000, ge=1)
    owner_daily_cost: float = Field(default=250, gt=0, description="In US dollars.")

    visitors: bool = False
    visitor_daily_tokens: int = Field(default=200_000, ge=1)
    visitor_daily_cost: float = Field(default=0.5, gt=0, description="In US dollars.")
    all_visitors_daily_tokens: int = Field(default=10_000_000, ge=1)
    all_visitors_daily_cost: float = Field(default=10, gt=0, description="In US dollars.")
    visitor_days: float = Field(default=7, gt=0, le=365)
    visitor_tools: Annotated[list[str], NoDecode] = []

    assistant_file: FilePath | None = None
    tools_file: FilePath | None = None
    mcp_file: FilePath | None = None
    find_unanswered: bool = True
    mask_cards: bool = False
    handoff: bool = False
    handoff_webhook: HttpUrl | None = None
    handoff_lapse_seconds: float = Field(default=300, gt=0, le=365 * 24 * 3600)

    # The tokens go by Slack's own names, without the prefix.
    slack_bot_token: SecretStr | None = Field(default=None, validation_alias="slack_bot_token")
    slack_app_token: SecretStr | None = Field(default=None, validation_alias="slack_app_token")
    slack_api_url: HttpUrl = HttpUrl("https://slack.com/api/")

    @field_validator("visitor_tools", mode="before")
    @classmethod
    def _split(cls, names: str | list[str]) -> list[str]:
        return names.replace(",", " ").split() if isinstance(names, str) else names

    @field_validator("allowed_origins", mode="before")
    @classmethod
    def _split_origins(cls, origins: str | list[str]) -> list[str]:
        listed = [origin.rstrip("/").lower() for origin in cls._split(origins)]
        for origin in listed:
            # Anything else would match no browser's header, or with `*` over HTTP but not on a websocket.
            if not re.fullmatch(r"[a-z][\w+.-]*://[^/*]+", origin):
                raise ValueError(f"{origin!r} is no origin; list each site as https://shop.example")
        return listed

    def data_path(self, name: str) -> Path:
        """Return a path in the data folder, first creating that folder, for this user only, if need be."""
        folder = self.data_dir.expanduser().absolute()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return folder / name

    @property
    def offers_handoff(self) -> bool:
        """Whether handoff is on. Someone then watches the waiting list, so offering a person is honest."""
        return self.handoff or self.handoff_webhook is not None

    @property
    def slack_tokens(self) -> tuple[str, str] | None:
        """The bot token and the app token, or None. Raises `InvalidInput` if only one is set."""
        if self.slack_bot_token and self.slack_app_token:
            return self.slack_bot_token.get_secret_value(), self.slack_app_token.get_secret_value()
        if self.slack_bot_token or self.slack_app_token:
            missing = "SLACK_APP_TOKEN" if self.slack_bot_token else "SLACK_BOT_TOKEN"
            raise InvalidInput(f"Slack needs two tokens, and {missing} is not set.")
        return None

    @property
    def database(self) -> str:
        """The database's URL: the one that is set, or that of a SQLite file in the data folder."""
        if self.database_url:
            return self.database_url.get_secret_value()
        return f"sqlite:///{quote(str(self.data_path('threadkeep.db')))}"


def load_settings(**options: Any) -> Settings:
    """Read the settings from the environment, overridden by the command-line options that were given."""
    try:
        return Settings(**{name: value for name, value in options.items() if value is not None})
    except ValidationError as error:
        raise InvalidInput.naming_fields(error.errors()) from None
