"""What the supervisor has seen of one worker."""

from msgspec import Struct

from ecc_state.records import Activity, Attention, Report


class RunnerStatus(Struct, frozen=True):
    alive: bool
    runner_pid: int | None = None
    command_pid: int | None = None
    exit_code: int | None = None
    signal: int | None = None  # sent to the runner itself, as when its pane closes


class AgentEvent(Struct, frozen=True):
    """Something that an agent told us. Without an activity it only names the conversation."""

    conversation_id: str | None = None
    transcript: str | None = None
    activity: Activity | None = None
    attention: Attention | None = None
    reason: str | None = None


class Outcome(Struct, frozen=True):
    """A headless agent's own verdict on its run."""

    succeeded: bool
    summary: str


class Health(Struct, frozen=True):
    """The loop-status verdict on a transcript."""

    attention: Attention | None = None
    reason: str | None = None


class Observation(Struct, frozen=True, kw_only=True):
    runner: RunnerStatus | None = None
    pane_opened_at: float | None = None  # by this supervisor, for this attempt
    events: tuple[AgentEvent, ...] = ()
    report: Report | None = None
    outcome: Outcome | None = None
    health: Health | None = None
