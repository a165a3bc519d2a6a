"""What is recorded about a worker, and the states that it may pass through."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from ecc_state.pipelines import Pipeline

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
Held = Literal["dependency", "session", "machine", "gate"]
SeedPolicy = Literal["hold", "skip", "commit"]
Mode = Literal["interactive", "headless"]
Permissions = Literal["ask", "edit", "full"]

HAND_BACKS = 2
ACTIVE_STATES: tuple[State, ...] = ("queued", "starting", "running")
STANDING_TREES: tuple[Tree, ...] = ("absent", "making", "ready")

TRANSITIONS: dict[State, tuple[State, ...]] = {
    "queued": ("starting", "completed", "failed", "stopped"),
    "starting": ("running", "queued", "failed", "stopped", "interrupted"),
    "running": ("completed", "queued", "starting", "failed", "stopped", "interrupted"),
    "completed": ("queued", "running"),
    "failed": ("queued", "running", "completed"),
    "stopped": ("queued", "running", "completed"),
    "interrupted": ("queued", "running", "completed"),
}


class MissionTerms(Struct, frozen=True):
    """The mission that a worker carries out. Those of all projects share a number of places."""

    id: str
    priority: int
    places: int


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
    check: str | None = None
    check_retries: int = 2
    check_timeout_seconds: float = 3600
    restarts: int = 0
    timeout_seconds: float | None = None
    max_tokens: int | None = None
    depends_on: tuple[str, ...] = ()  # uids once it is recorded; names in a plan
    launch_base: str | None = None  # of one for a host: its base before its dependencies' work went in
    depth: int = 0  # how many workers lie before it on its longest chain
    max_parallel: int | None = None
    auto_merge: "MergeOrder | None" = None  # ordered each time that it completes
    scope: tuple[str, ...] = ()  # the files that it is meant to keep to
    try_of: str | None = None  # the task at which it is one of several tries
    mission: MissionTerms | None = None
    without_github: bool = False  # its task is a stranger's text, so it is never given a GitHub token
    host: str | None = None  # `any`, or a host's name; None for this machine
    host_remote: str | None = None
    host_timeout_seconds: float = 60

    @property
    def adapter(self) -> str | None:
        """The name of its built-in agent. An agent from the user's config is just a command."""
        return None if self.command else self.agent


class Report(Struct, frozen=True):
    summary: str
    blocked: bool = False
    at: str | None = None


class Tokens(Struct, frozen=True, omit_defaults=True, rename="camel"):
    """No token is in two of these."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_hour: int = 0

    @property
    def total(self) -> int:
        return self.input + self.output + self.cache_read + self.cache_write + self.cache_write_hour


class Spending(Struct, frozen=True):
    """What one conversation has used, subagents included."""

    transcript: str
    tokens: dict[str, Tokens] = {}  # by model
    cost_usd: float | None = None  # None if a model has no known price
    skill_runs: int = 0
    unreadable: bool = False


class Message(Struct, frozen=True):
    id: str
    attempt: int | None = None  # the attempt that it is on its way to
    in_prompt: bool = False


class MergeOrder(Struct, frozen=True):
    into: str | None = None
    check: str | None = None
    squash: bool = False
    seeds: SeedPolicy = "hold"
    hand_backs: int = 0  # how many more times its agent may be asked to mend it


class Landing(Struct, frozen=True):
    """Written before the target moves, so it counts only while the target holds `commit`."""

    into: str
    tip: str
    commit: str
    squashed: bool


class Conflict(Struct, frozen=True):
    other: str  # a worker's id, or the target's name
    files: tuple[str, ...]
    target: bool = False


class Refusal(Struct, frozen=True):
    message: str
    hint: str | None = None


class Whereabouts(Struct, frozen=True):
    ssh: str
    home: str
    worker: str


class Remote(Struct, frozen=True, omit_defaults=True):
    """How one attempt on another host stands."""

    attempt: int
    sent: bool = False
    host: str | None = None
    turn: int = 1
    restarts: int = 0  # those of this attempt that are counted already
    whereabouts: Whereabouts | None = None
    announced: str | None = None  # the snapshot that its host last spoke of
    sought: str | None = None  # what was announced at the last fetch, which may have brought a newer one
    snapshot: str | None = None  # what its worktree here holds
    withheld: str | None = None
    warning: str | None = None
    trouble: str | None = None
    troubled_at: float | None = None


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
    crashes: int = 0  # these three count since the operator last started it
    limit_waits: int = 0
    check_failures: int = 0
    checking: bool = False
    due_at: float | None = None  # when a back-off, or the wait for a model's limit, is over
    deadline: float | None = None
    inbox: tuple[Message, ...] = ()
    usage: dict[str, Spending] = {}  # by conversation
    tokens_forgiven: int = 0  # used before the operator last started it, and so outside its budget
    alerted: str = ""
    pid: int | None = None
    exit_code: int | None = None
    activity: Activity | None = None
    attention: Attention | None = None
    reason: str | None = None
    conversation_id: str | None = None
    transcript: str | None = None
    report: Report | None = None
    held: Held | None = None  # what keeps it queued
    combined: bool = False  # its base now holds its dependencies' work
    picked: bool = False
    merge_order: MergeOrder | None = None  # carried out once it has completed
    down_when_done: bool = False
    landings: tuple[Landing, ...] = ()
    conflicts: tuple[Conflict, ...] = ()
    merged: bool | None = None
    pipeline: Pipeline | None = None
    remote: Remote | None = None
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
    def is_away(self) -> bool:
        """Another host has it, or is about to. Its worktree here only shows what comes back."""
        under_way = self.state in ("starting", "running") and self.tree == "ready" and not self.checking
        return under_way and self.spec.host is not None

    @property
    def away(self) -> Remote:
        return self.remote if self.remote and self.remote.attempt == self.attempt else Remote(self.attempt)

    @property
    def tokens(self) -> int | None:
        counted = [spent for spent in self.usage.values() if spent.tokens or not spent.unreadable]
        return sum(tokens.total for spent in counted for tokens in spent.tokens.values()) if counted else None

    @property
    def path(self) -> Path:
        return Path(self.worktree)
