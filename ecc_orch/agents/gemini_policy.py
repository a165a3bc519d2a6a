"""A worker's `permissions` as rules for Gemini CLI's policy engine."""

import json
import re
from contextlib import suppress
from pathlib import Path

from ecc_orch.agents import homes
from ecc_orch.agents.base import Start, has_flag
from ecc_state.errors import EccError
from ecc_state.files import write_atomically

_REDIRECTIONS = re.compile(r"""(?<!\s)(?:(?:\s++\d|\s*+)(?:>>?|<)&?+\s*+(?:[^\s'"<>]++|'[^']*'|"[^"]*"))+$""")
_SYSTEM_FOLDERS = ("/etc/gemini-cli", "/Library/Application Support/GeminiCli")
_SYSTEM_FILES = {
    "GEMINI_CLI_SYSTEM_SETTINGS_PATH": "settings.json",
    "GEMINI_CLI_SYSTEM_DEFAULTS_PATH": "system-defaults.json",
}


def policy_flags(start: Start) -> list[str]:
    """`--policy` replaces the user's policy folder, so that is named again. Their rules come first and win ties."""
    ours = start.folder / "gemini-policy.toml"
    write_atomically(ours, _policy(start))
    paths = [ours]
    if not has_flag(start.worker.spec.agent_args, "--policy"):
        _refuse_to_drop_policy_paths(start)
        paths.insert(0, Path(homes.gemini(start.env), "policies"))
    for path in paths:
        if "," in str(path):
            raise EccError(f"Gemini CLI cannot load a policy from {path}", "use a folder with no comma in its path")
    return [f"--policy={path}" for path in paths]


def _refuse_to_drop_policy_paths(start: Start) -> None:
    """Naming them again would mean deciding, in its place, which of its settings files to trust."""
    files = [Path(homes.gemini(start.env), "settings.json"), start.worker.path / ".gemini/settings.json"]
    for variable, name in _SYSTEM_FILES.items():
        moved = start.env.get(variable)
        files += [Path(moved)] if moved else [Path(folder, name) for folder in _SYSTEM_FOLDERS]
    for file in files:
        with suppress(OSError):
            if re.search(rb'"policyPaths"\s*:\s*\[\s*[^\s\]]', file.read_bytes()):
                raise EccError(
                    f"cannot start Gemini CLI without dropping the policyPaths in {file}",
                    'name each of them in the plan too: "agentArgs": ["--policy", "PATH"]',
                )


def _policy(start: Start) -> str:
    """The first rule that matches decides."""
    report, *git = start.allowed_commands
    # Not in `yolo`, where a rule that matches would make it ask about redirections.
    rules = [_rule("allow", commandPrefix=report, modes=["default", "autoEdit", "plan"])]
    if check := start.allowed_check:
        # It judges the whole, and then each command in it without its redirections.
        parts = [_REDIRECTIONS.sub("", part) for part in start.allowed_check_parts]
        rules += (
            _rule("allow", commandRegex=_exactly(command), allowRedirection=True, allowCommandSubstitution=True)
            for command in dict.fromkeys([check, *parts])
        )
    if git:
        rules += [
            _rule("ask_user", commandRegex=r"git (?:diff|log|show) [^\x00]*--output"),
            _rule("allow", commandPrefix=git),
            # By itself auto_edit allows these two: sending a harmless command's output to any file, and the web.
            _rule("ask_user", commandRegex=r"[^\x00]*>"),
            _rule("ask_user", toolName="web_fetch"),
        ]
    return "\n".join(rules)


def _exactly(command: str) -> str:
    """The pattern meets the command as JSON, just after the opening quote."""
    return re.sub(r"[\\.^$|?*+()\[\]{}]", r"\\\g<0>", json.dumps(command, ensure_ascii=False)[1:])


def _rule(decision: str, **keys: object) -> str:
    """It refuses auto_edit in a folder that it does not trust, so a rule for that mode waits for trust too."""
    rule = {"toolName": "run_shell_command", "decision": decision, "priority": 0, "modes": ["autoEdit"]} | keys
    lines = "".join(f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in rule.items())
    return "[[rule]]\n" + lines.replace("\x7f", "\\u007f")  # the one character that JSON allows bare and TOML does not
