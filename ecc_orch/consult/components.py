"""The skills, commands and agents that an agent's folders hold."""

import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from ecc_orch.documents import read_document
from ecc_orch.install.targets import TARGETS, Target
from ecc_state.errors import EccError

_HEAD_BYTES = 2**14
_MAX_DEPTH = 4
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$(.*)", re.DOTALL | re.MULTILINE)
_FOLDERS = {"skill": ("skills", "skill"), "command": ("commands", "command"), "agent": ("agents", "agent")}


class Component(NamedTuple):
    family: str
    name: str
    description: str
    path: Path

    def command_line(self, agent: str, query: str) -> str:
        prompt = {
            "command": f"/{self.name} {query}",
            "agent": f"Use the {self.name} agent: {query}",
            # By path, since agents do not load skills from every depth at which they are found.
            "skill": f"Follow the skill in {self.path}: {query}",
        }[self.family]
        return shlex.join([agent, *(["--prompt"] if agent == "opencode" else []), prompt])


class _Plugin(msgspec.Struct, rename="camel"):
    install_path: str
    project_path: str | None = None


def find_components(target: Target) -> list[Component]:
    """Of two with one name, the project's wins."""
    found: dict[tuple[str, str], Component] = {}
    for prefix, root, families in _places(target):
        for family in families:
            for folder in _FOLDERS[family]:
                for name, path in _files(root / folder, family, ":" if target.agent == "claude" else "/"):
                    with suppress(OSError), path.open("rb") as file:
                        keys = describe(file.read(_HEAD_BYTES))
                        known_as = prefix + (name if family == "command" else keys.get("name") or name)
                        found.setdefault((family, known_as), Component(family, known_as, keys["description"], path))
    return list(found.values())


def _places(target: Target) -> Iterator[tuple[str, Path, tuple[str, ...]]]:
    """Each folder, with the prefix of its components' names and the families that the agent loads from it."""
    families = ("skill",) if target.has_only_skills else tuple(_FOLDERS)
    here, home = Path.cwd(), TARGETS[target.agent].root
    project = [here, *here.parents]
    project = project[: next((depth for depth, at in enumerate(project) if os.path.exists(at / ".git")), 0) + 1]
    yield from (("", folder / f".{target.agent}", families) for folder in project)
    yield "", home, families
    for shared in {"codex": [".agents"], "opencode": [".agents", ".claude"]}.get(target.agent, []):
        yield from (("", folder / shared, ("skill",)) for folder in (*project, Path.home()))
    if target.agent == "claude":
        for name, plugin in _plugins(home):
            if not plugin.project_path or Path(plugin.project_path) in project:
                yield f"{name}:", Path(plugin.install_path), families


def _plugins(claude_home: Path) -> Iterator[tuple[str, _Plugin]]:
    with suppress(EccError, msgspec.ValidationError):  # Claude Code's own file: absent, or in a form we do not know
        listed = read_document(claude_home / "plugins/installed_plugins.json", "list of plugins").get("plugins")
        for name, plugins in msgspec.convert(listed, dict[str, list[_Plugin]]).items():
            yield from ((name.partition("@")[0], plugin) for plugin in plugins)


def _files(top: Path, family: str, separator: str) -> Iterator[tuple[str, Path]]:
    for at, folders, files in os.walk(top, followlinks=True):
        parts = Path(at).relative_to(top).parts
        if family == "skill":
            named = {Path(at).name: "SKILL.md"} if "SKILL.md" in files else {}
        else:
            named = {separator.join([*parts, file[:-3]]): file for file in sorted(files) if file.endswith(".md")}
        yield from ((name, Path(at, file)) for name, file in named.items() if os.path.isfile(Path(at, file)))
        deepest = len(parts) >= _MAX_DEPTH or (family == "skill" and named)
        folders[:] = [] if deepest else sorted(folders)


def describe(head: bytes) -> dict[str, str]:
    """The name and description in a file's front matter. Without a description, its first line is one.

    Not a YAML parser, because agents load headers that are not valid YAML, such as those with an unquoted colon.
    """
    text = head.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
    header, body = match.groups() if (match := _FRONT_MATTER.match(text)) else ("", text)
    keys = {"description": next((line.strip("# \t") for line in body.splitlines() if line.strip()), "")}
    for key, value in re.findall(r"^(name|description):[ \t]*(?:[>|][+-]?)?(.*(?:\n(?:[ \t].*)?$)*)", header, re.M):
        if words := " ".join(value.split()):
            keys[key] = words[1:-1] if words[0] == words[-1] and words[0] in "'\"" else words
    return keys
