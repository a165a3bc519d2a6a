"""What the supervisor has seen of one worker."""

from msgspec import Struct

from ecc_orch.rules.graph import Hold
from ecc_orch.rules.remote import Heard
from ecc_state.records import Activity, Attention, Report


class RunnerStatus(Struct, frozen=True):
    alive: bool
    runner_pid: int | None = None
    command_pid: int | None = None
    exit_code: int | None = None
    signal: int | None = None  # sent to the runner itself, as when its pane closes


class AgentEvent(Struct, frozen=True):
    """Something learnt about an agent. Without an activity it only names the conversation.

    working       it is in a turn
    waiting       a dialog is open; attention is permission, question or trust
    idle          it is at its prompt; attention is idle, or None while its own timers or background work will wake it
    rate-limited  its model refuses or is overloaded; `gave_up` once it has stopped retrying and is back at its prompt
    """

    conversation_id: str | None = None
    transcript: str | None = None
    activity: Activity | None = None
    attention: Attention | None = None
    reason: str | None = None
    gave_up: bool = False
    resets_at: float | None = None  # when the limit lifts, if the agent knows
    vague: bool = False  # its reason is only good enough if there is no other


class Outcome(Struct, frozen=True):
    """A headless agent's own verdict on its run."""

    succeeded: bool
    summary: str
    limited: bool = False  # it failed only because its model refused or was overloaded
    resets_at: float | None = None
    relaunch: bool = False  # it exited in order to be started again


class Health(Struct, frozen=True):
    """The loop-status verdict on a transcript."""

    attention: Attention | None = None
    reason: str | None = None


class Observation(Struct, frozen=True, kw_only=True):
    runner: RunnerStatus | None = None
    pane_opened_at: float | None = None  # by this supervisor, for this attempt
    events: tuple[AgentEvent, ...] = ()
    look: AgentEvent | None = None
    limit_wait_seconds: float = 30
    report: Report | None = None
    outcome: Outcome | None = None
    health: Health | None = None
    hold: Hold | None = None  # on a queued worker
    swept: bool = False  # this supervisor has ended what the attempt before left running
    turn_to_merge: bool = False
    heard: Heard = Heard()  # of a worker on another host
