"""A worktree, and what ecc keeps about conversations in git's own folder. Git's hooks load this, so it is light."""

import json
import os
import sys
from contextlib import suppress

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_MOST_FILES = 2000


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

    def marks(self, conversation_id: str) -> "dict[str, Any]":
        """`files`: when each was last linked to it. `rested`: when it was last stopped, attached or restored, which
        settles all that it had done. `left`: it was adopted elsewhere."""
        return read_json(f"{self.own}/marks/{conversation_id}.json")

    def mark(self, conversation_id: str, **facts: object) -> None:
        write_json(f"{self.own}/marks/{conversation_id}.json", self.marks(conversation_id) | facts)

    def mark_linked(self, conversation_id: str, files: list[str], at: float) -> None:
        known = self.marks(conversation_id).get("files", {}) | dict.fromkeys(files, at)
        self.mark(conversation_id, files=dict(sorted(known.items(), key=lambda pair: pair[1])[-_MOST_FILES:]))

    def adopted(self) -> dict[str, str]:
        """The agent of each conversation that came from another worktree."""
        return read_json(f"{self.own}/adopted.json")

    def adopt(self, conversation_id: str, agent: str) -> None:
        write_json(f"{self.own}/adopted.json", self.adopted() | {conversation_id: agent})
        self.mark(conversation_id, left=False)


def place_of(folder: str) -> Place | None:
    """The innermost worktree around a folder, which need not exist any more."""
    folder = os.path.realpath(folder)
    while True:
        link = os.path.join(folder, ".git")
        admin = link if os.path.isdir(link) else os.path.join(folder, _first_line(link).removeprefix("gitdir: "))
        if os.path.lexists(link) and os.path.lexists(f"{admin}/HEAD"):
            return Place(_as_on_disk(folder), _as_on_disk(admin))
        if folder == (folder := os.path.dirname(folder)):
            return None


def _as_on_disk(folder: str) -> str:
    """macOS finds a folder in any case, and with its accents composed or not. Git and `getcwd` give one spelling."""
    if sys.platform == "darwin":
        import fcntl

        with suppress(OSError):
            handle = os.open(folder, os.O_RDONLY)
            try:
                return os.fsdecode(fcntl.fcntl(handle, fcntl.F_GETPATH, bytes(1024)).partition(b"\0")[0])
            finally:
                os.close(handle)
    return folder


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
        file.write(json.dumps(content))
    os.replace(draft, path)
