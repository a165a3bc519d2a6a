"""The user's settings, in `$XDG_CONFIG_HOME/ecc/config.toml`."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from ecc_orch.documents import convert, read_document

Seconds = Annotated[float, Meta(gt=0, le=10**8)]


class SupervisorSettings(Struct, frozen=True, rename="camel"):
    health_interval_seconds: Seconds = 5
    tool_timeout_seconds: Seconds = 1800
    limit_wait_seconds: Seconds = 30
    max_workers: Annotated[int, Meta(ge=1)] | None = None
    epic_refresh_seconds: Seconds = 300
    idle_exit_seconds: Seconds = 60


class AlertSettings(Struct, frozen=True):
    command: str = ""


class SpareSettings(Struct, frozen=True, rename="camel"):
    per_repository: Annotated[int, Meta(ge=0)] = 16
    max_megabytes: Annotated[int, Meta(ge=0)] = 2000

    @property
    def wanted(self) -> bool:
        return self.per_repository > 0 and self.max_megabytes > 0

    @property
    def budget(self) -> int:
        return self.max_megabytes * 10**6


class ConfiguredAgent(Struct, frozen=True):
    command: Annotated[str, Meta(pattern=r"\S")]


class Config(Struct, frozen=True, rename="camel"):
    supervisor: SupervisorSettings = SupervisorSettings()
    alerts: AlertSettings = AlertSettings()
    spares: SpareSettings = SpareSettings()
    agents: dict[str, ConfiguredAgent] = {}

    def agent_commands(self) -> dict[str, str]:
        return {name.lower(): agent.command for name, agent in self.agents.items()}


def config_path(env: Mapping[str, str] = os.environ) -> Path:
    return Path(env.get("XDG_CONFIG_HOME") or Path(env.get("HOME") or Path.home(), ".config"), "ecc", "config.toml")


def load_config(env: Mapping[str, str] = os.environ) -> Config:
    path = config_path(env)
    return convert(read_document(path, "config"), Config, str(path)) if path.exists() else Config()
