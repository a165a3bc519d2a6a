"""Where each agent loads the user's commands, and in which form."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ecc_orch.agents import homes
from ecc_orch.documents import suggest
from ecc_orch.install.slash_commands import SlashCommand
from ecc_state.errors import EccError


class Target(NamedTuple):
    name: str
    agent: str
    locate: Callable[[], Path]

    @property
    def root(self) -> Path:
        return self.locate().resolve()

    @property
    def has_only_skills(self) -> bool:
        return self.agent == "codex"

    def invocation(self, name: str) -> str:
        return ("$" if self.has_only_skills else "/") + name

    def files(self, command: SlashCommand) -> dict[Path, str]:
        """The command's own file comes first. Where it can be said, only the user may invoke it."""
        parts = ["call", command.afterwards, "skill" if self.has_only_skills else "command"]
        body = "\n".join((Path(__file__).parent / f"texts/{part}.md").read_text() for part in parts)
        body = body.format(call=command.call(self.agent), argument=command.argument)
        keys: dict[str, object] = {"description": command.description}
        if self.has_only_skills:
            folder = self.root / "skills" / command.name
            return {
                folder / "SKILL.md": _front_matter({"name": command.name} | keys) + body,
                folder / "agents/openai.yaml": "policy:\n  allow_implicit_invocation: false\n",
            }
        if self.agent == "claude":
            keys |= {"argument-hint": command.argument, "disable-model-invocation": True}
        return {self.root / "commands" / f"{command.name}.md": _front_matter(keys) + body}


def _front_matter(keys: dict[str, object]) -> str:
    return "---\n" + "".join(f"{key}: {json.dumps(value)}\n" for key, value in keys.items()) + "---\n\n"


TARGETS = {
    target.name: target
    for target in (
        Target("claude", "claude", lambda: Path(homes.claude(os.environ))),
        Target("claude-project", "claude", lambda: Path(".claude")),
        Target("codex", "codex", lambda: Path(homes.codex(os.environ))),
        Target(
            "opencode",
            "opencode",
            lambda: Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "opencode"),
        ),
    )
}


def target_named(name: str) -> Target:
    if name not in TARGETS:
        raise EccError(f'there is no target named "{name}"', suggest(name, TARGETS))
    return TARGETS[name]
