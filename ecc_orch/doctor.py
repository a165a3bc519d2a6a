"""Checking that this machine can run workers."""

import shutil
from collections.abc import Callable
from functools import partial
from typing import Literal

from msgspec import Struct

from ecc_orch.agents.base import Agent
from ecc_orch.agents.registry import AGENTS, agent_named
from ecc_orch.config import config_path, load_config
from ecc_orch.supervisor import client
from ecc_orch.system.environment import tmux_socket
from ecc_orch.system.tmux import tmux_at
from ecc_state.declared.migrations import missing_columns
from ecc_state.errors import EccError, explain
from ecc_state.home import private_dir
from ecc_state.store import Store

_LOW_SPACE_BYTES = 200 * 2**20


class Finding(Struct):
    check: str
    status: Literal["ok", "absent", "problem"]
    detail: str
    hint: str | None = None


def examine() -> list[Finding]:
    needed = {"git": _git, "tmux": _tmux, "config": _config, "home": _home, "store": _store, "supervisor": _supervisor}
    findings = [_finding(name, check, "problem") for name, check in needed.items()]
    return findings + [_finding(name, partial(_agent, agent_named(name)), "absent") for name in AGENTS]


def _finding(name: str, check: Callable[[], str], if_failing: Literal["absent", "problem"]) -> Finding:
    try:
        return Finding(name, "ok", check())
    except (EccError, OSError) as error:
        return Finding(name, if_failing, explain(error).message, explain(error).hint)


def _git() -> str:
    from ecc_orch.system.git import require_git  # importing it fails where there is no git

    return require_git()


def _tmux() -> str:
    tmux = tmux_at(tmux_socket())
    return f"{tmux.version()}, {len(tmux.panes())} panes on {tmux.socket}"


def _config() -> str:
    load_config()
    return str(config_path()) if config_path().exists() else f"defaults (there is no {config_path()})"


def _home() -> str:
    free = shutil.disk_usage(private_dir()).free
    if free < _LOW_SPACE_BYTES:
        raise EccError(f"{private_dir()} has only {free // 2**20} MB free", "free some disk space")
    return f"{private_dir()}, {free / 2**30:.1f} GB free"


def _store() -> str:
    with Store.open() as store:
        verdict = store.value("PRAGMA quick_check")
        if verdict != "ok":
            raise EccError(f"{store.path} is damaged: {verdict}", "restore it from a backup, or move it aside")
        if missing := missing_columns(store.database):
            raise EccError(f"{store.path} lacks {', '.join(missing[:5])}", "restore it from a backup, or move it aside")
        return f"{store.path}, format {store.version()}"


def _supervisor() -> str:
    pid = client.status()["pid"]
    return f"running as pid {pid}" if pid else "not running; it starts when needed"


def _agent(agent: Agent) -> str:
    if found := shutil.which(agent.name):
        return found
    raise EccError("not on the PATH", f"npm install -g {agent.package}")
