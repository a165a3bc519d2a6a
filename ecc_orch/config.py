"""The user's settings, in `$XDG_CONFIG_HOME/ecc/config.toml`."""

import os
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from ecc_orch.documents import convert, read_document

Seconds = Annotated[float, Meta(gt=0, le=10**8)]


class SupervisorSettings(Struct, frozen=True, rename="camel"):
    health_interval_seconds: Seconds = 5
    tool_timeout_seconds: Seconds = 1800
    idle_exit_seconds: Seconds = 60


class Config(Struct, frozen=True, rename="camel"):
    supervisor: SupervisorSettings = SupervisorSettings()


def config_path() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "ecc", "config.toml")


def load_config() -> Config:
    path = config_path()
    return convert(read_document(path, "config"), Config, str(path)) if path.exists() else Config()
