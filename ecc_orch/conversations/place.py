"""A worktree, and what ecc keeps about conversations in git's own folder. Git's hooks load this, so it is light."""

import json
import os
from contextlib import suppress

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Place:
    def __init__(self, worktree: str, admin: str) -> None:
        self.worktree = worktree
        self.admin = os.path.realpath(admin)  # git's folder for this worktree
        # Shared by all of the repository's worktrees.
        self.git_dir = os.path.realpath(os.path.join(self.admin, _first_line(f"{admin}/commondir")))

    @property
    def shared(self) -> str:
        return f"{self.git_dir}/ecc"

    @property
    def own(self) -> str:
        """Whoever can commit here can write to it, even from inside a sandbox."""
        return f"{self.admin}/ecc"

    def enabled_since(self) -> float | None:
        since: float | None = read_json(f"{self.shared}/enabled.json").get("since")
        return since

    def tracks(self, written: float) -> bool:
        """Whether a conversation that began here, and was last written at that time, is one to track."""
        return written >= (self.enabled_since() or float("inf"))

    def marks(self) -> "dict[str, dict[str, Any]]":
        """For each conversation: `size`, how far its work is linked; `rested`, when it was last stopped or restored;
        `adopted`, its agent, if it came from another worktree; and `left`, if it went to one."""
        return read_json(f"{self.own}/marks.json")

    def mark(self, conversation_id: str, **facts: object) -> None:
        marks = self.marks()
        write_json(f"{self.own}/marks.json", marks | {conversation_id: marks.get(conversation_id, {}) | facts})


def place_of(folder: str) -> Place | None:
    """The innermost worktree around a folder, which need not exist any more."""
    folder = os.path.realpath(folder)
    while True:
        link = os.path.join(folder, ".git")
        admin = link if os.path.isdir(link) else os.path.join(folder, _first_line(link).removeprefix("gitdir: "))
        if os.path.lexists(link) and os.path.lexists(f"{admin}/HEAD"):
            return Place(folder, admin)
        if folder == (folder := os.path.dirname(folder)):
            return None


def _first_line(path: str) -> str:
    with suppress(OSError), open(path, "rb") as file:
        return os.fsdecode(file.readline().rstrip(b"\r\n"))
    return ""


def read_json(path: str) -> "dict[str, Any]":
    """Empty if there is no such file, or a power cut has left it unreadable."""
    with suppress(FileNotFoundError, ValueError), open(path, "rb") as file:
        content: dict[str, Any] = json.load(file)
        return content
    return {}


def write_json(path: str, content: object) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(draft := f"{path}.{os.urandom(4).hex()}.tmp", "w") as file:
        json.dump(content, file)
    os.replace(draft, path)
