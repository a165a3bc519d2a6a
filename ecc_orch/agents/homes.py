"""Where each agent keeps its files. Git's hooks load this, so it does without pathlib."""

import os
from collections.abc import Mapping


def _home(env: Mapping[str, str]) -> str:
    return env.get("HOME") or os.path.expanduser("~")


def claude(env: Mapping[str, str]) -> str:
    return env.get("CLAUDE_CONFIG_DIR") or os.path.join(_home(env), ".claude")


def codex(env: Mapping[str, str]) -> str:
    return env.get("CODEX_HOME") or os.path.join(_home(env), ".codex")


def gemini(env: Mapping[str, str]) -> str:
    return os.path.join(env.get("GEMINI_CLI_HOME") or _home(env), ".gemini")


def opencode_database(env: Mapping[str, str]) -> str:
    data = env.get("XDG_DATA_HOME") or os.path.join(_home(env), ".local/share")
    return os.path.join(data, "opencode", env.get("OPENCODE_DB") or "opencode.db")
