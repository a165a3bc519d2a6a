"""Codex's command line: our settings, added to the user's without replacing them."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ecc_orch.agents import homes
from ecc_orch.agents.base import Start, has_flag
from ecc_orch.agents.codex_screen import TITLE_ITEMS
from ecc_orch.documents import read_document
from ecc_state.errors import EccError

Settings = dict[str, Any]  # by dotted key

_SYSTEM_CONFIG = Path("/etc/codex/config.toml")
_SANDBOXES = {"edit": "workspace-write", "full": "danger-full-access"}
_PRESETS = ("--dangerously-bypass-approvals-and-sandbox", "--yolo", "--approve-for-me")
_SANDBOX_KEYS = {"sandbox_mode", "default_permissions"}
_ROOTS = "sandbox_workspace_write.writable_roots"


def command_line(start: Start) -> list[str]:
    spec = start.worker.spec
    arguments = spec.agent_args
    given = _given_settings(arguments)
    theirs = _layered(_saved_settings(start), given)
    # A login shell would reset PATH, and lose `ecc`.
    ours: Settings = {"allow_login_shell": False}
    if spec.mode == "interactive":
        ours |= {"tui.terminal_title": TITLE_ITEMS}
    if spec.model:
        ours["model"] = spec.model
    flags = _permission_flags(start, given)
    # These hold the user's own values too, so they come after theirs.
    joint = _sandbox_openings(start, theirs, (*flags, *arguments))
    if spec.mode == "interactive":
        joint["notify"] = _notify(start.hook, _strings(theirs, "notify"))
    options = [*flags, *_overrides(ours), *arguments, *_overrides(joint)]
    resume = ["resume"] if start.resume else []
    last = ["--", *filter(None, [start.resume]), start.prompt]
    if spec.mode == "headless":
        return ["codex", "exec", *_unless_given("--json", arguments), *options, *resume, *last]
    # Under the shared daemon a turn would go on after its worker was stopped.
    return ["codex", *resume, *_unless_given("--no-daemon", arguments), *options, *last]


def _unless_given(flag: str, arguments: tuple[str, ...]) -> list[str]:
    return [] if flag in arguments else [flag]


def _permission_flags(start: Start, given: Settings) -> list[str]:
    spec = start.worker.spec
    if spec.permissions == "ask" or has_flag(spec.agent_args, *_PRESETS):
        return []
    flags = []
    if not (_values(spec.agent_args, "-s", "--sandbox") or _SANDBOX_KEYS & given.keys()):
        flags += ["--sandbox", _SANDBOXES[spec.permissions]]
    # As a setting, it gives way to the user's flag or setting alike.
    return [*flags, *_overrides({"approval_policy": "never" if spec.permissions == "full" else "on-request"})]


def _sandbox_openings(start: Start, theirs: Settings, options: tuple[str, ...]) -> Settings:
    """Let it write its report, and under `edit` its commits, whichever sandbox is in force."""
    worker = start.worker
    roots = [start.outbox]
    if worker.spec.permissions == "edit":
        roots += [start.admin, *(Path(worker.git_dir, name) for name in ("objects", "refs", "logs"))]
    openings: Settings = {_ROOTS: [*_strings(theirs, _ROOTS), *map(str, roots)]}
    profile = theirs.get("default_permissions") or (theirs.get("sandbox_mode") == "read-only" and ":read-only")
    flagged = has_flag(options, *_PRESETS) or _values(options, "-s", "--sandbox")
    if flagged or profile in (False, ":danger-full-access"):
        return openings
    if _SANDBOX_KEYS & _file_settings(worker.path / ".codex/config.toml").keys():
        return openings  # the repository's choice outranks the user's, and may be the stricter
    extended = {"extends": profile, "filesystem": {str(start.outbox): "write"}}
    return {"default_permissions": "ecc-worker", "permissions.ecc-worker": extended}


def _notify(hook: str, theirs: list[str]) -> list[str]:
    """Codex runs one command, with the payload as its last argument."""
    script = f'for payload; do :; done; printf %s "$payload" | {{ {hook}; }}; [ $# -eq 1 ] || exec "$@"'
    return ["/bin/sh", "-c", script, "ecc-notify", *theirs]


def _saved_settings(start: Start) -> Settings:
    home = start.worker.path / homes.codex(start.env)
    profiles = [home / f"{name}.config.toml" for name in _values(start.worker.spec.agent_args, "-p", "--profile")]
    own = [] if "--ignore-user-config" in start.worker.spec.agent_args else [home / "config.toml"]
    settings: Settings = {}
    for path in (_SYSTEM_CONFIG, *own, *profiles):
        settings = _layered(settings, _file_settings(path))
    return settings


def _layered(lower: Settings, upper: Settings) -> Settings:
    """Either way of choosing a sandbox replaces the other."""
    replaced = _SANDBOX_KEYS if _SANDBOX_KEYS & upper.keys() else ()
    return {key: value for key, value in lower.items() if key not in replaced} | upper


def _file_settings(path: Path) -> Settings:
    return dict(_dotted(read_document(path, "Codex settings"))) if path.is_file() else {}


def _given_settings(arguments: tuple[str, ...]) -> Settings:
    import tomllib

    settings: Settings = {}
    for override in _values(arguments, "-c", "--config"):
        key, _, text = override.partition("=")
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            value = text.strip()  # as Codex takes it
        settings.update(_dotted({key.strip(): value}))
    return settings


def _dotted(table: Settings, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _dotted(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _strings(settings: Settings, key: str) -> list[str]:
    value = settings.get(key, [])
    if not (isinstance(value, list) and all(isinstance(one, str) for one in value)):
        raise EccError(f"Codex's setting {key} is not a list of strings", "correct it in config.toml or agentArgs")
    return value


def _values(arguments: tuple[str, ...], short: str, long: str) -> list[str]:
    """Of an option in any of its spellings: `-s X`, `-sX`, `-s=X`, `--sandbox X`, `--sandbox=X`."""
    values = []
    for argument, following in zip(arguments, (*arguments[1:], ""), strict=False):
        if argument in (short, long):
            values.append(following)
        elif argument.startswith((short, f"{long}=")):
            values.append(argument.removeprefix(long).removeprefix(short).removeprefix("="))
    return values


def _overrides(settings: Settings) -> list[str]:
    return [word for key, value in settings.items() for word in ("--config", f"{key}={_toml(value)}")]


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(inner)}" for key, inner in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
