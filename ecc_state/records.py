"""What is recorded about a worker, and the states that it may pass through."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

State = Literal["queued", "starting", "running", "completed", "failed", "stopped", "interrupted"]
Tree = Literal["absent", "making", "ready", "removed", "purged"]
Request = Literal["stop", "restart", "down", "restore"]
Activity = Literal["working", "idle", "waiting", "rate-limited"]
Attention = Literal[
    "permission",
    "question",
    "trust",
    "idle",
    "stuck",
    "loop",
    "budget",
    "failed",
    "interrupted",
    "dependency",
    "conflict",
    "gate",
]
Mode = Literal["interactive", "headless"]
Permissions = Literal["ask", "edit", "full"]

ACTIVE_STATES: tuple[State, ...] = ("queued", "starting", "running")
STANDING_TREES: tuple[Tree, ...] = ("absent", "making", "ready")

TRANSITIONS: dict[State, tuple[State, ...]] = {
    "queued": ("starting", "stopped"),
    "starting": ("running", "failed", "stopped", "interrupted"),
    "running": ("completed", "failed", "stopped", "interrupted"),
    "completed": ("queued",),
    "failed": ("queued", "completed"),
    "stopped": ("queued", "completed"),
    "interrupted": ("queued", "completed"),
}


class Spec(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What the plan asks of one worker. It holds the names of the plan's variables, never their values."""

    task: str
    agent: str | None = None
    command: str | None = None
    model: str | None = None
    agent_args: tuple[str, ...] = ()
    mode: Mode = "interactive"
    permissions: Permissions = "ask"
    seed_paths: tuple[str, ...] = ()
    setup: str | None = None
    env_names: tuple[str, ...] = ()


class Report(Struct, frozen=True):
    summary: str
    blocked: bool = False
    at: str | None = None


class Refusal(Struct, frozen=True):
    message: str
    hint: str | None = None


class Worker(Struct, frozen=True, kw_only=True):
    uid: str  # never reused, unlike `id`
    id: str
    session_id: str
    run: str  # shared by the workers of one launch
    name: str
    slug: str
    position: int
    current: bool = True  # false once a later run has taken over the session
    spec: Spec
    repo: str  # the checkout that it was launched from
    git_dir: str  # shared by all of the repository's worktrees
    base: str  # the commit that the branch started from
    branch: str
    worktree: str
    coordination: str
    tmux_socket: str
    target: str | None = None  # the ref that the work is meant for
    port: int | None = None
    state: State = "queued"
    tree: Tree = "absent"
    request: Request | None = None  # what the operator asked for and the supervisor has yet to finish
    refusal: Refusal | None = None  # why the last request could not be met
    attempt: int = 1
    restarts: int = 0
    pid: int | None = None
    exit_code: int | None = None
    activity: Activity | None = None
    attention: Attention | None = None
    reason: str | None = None
    conversation_id: str | None = None
    transcript: str | None = None
    report: Report | None = None
    merged: bool | None = None
    created_at: str
    started_at: str | None = None
    ended_at: str | None = None

    @property
    def active(self) -> bool:
        return self.state in ACTIVE_STATES

    @property
    def standing(self) -> bool:
        """Not torn down."""
        return self.tree in STANDING_TREES

    @property
    def path(self) -> Path:
        return Path(self.worktree)
