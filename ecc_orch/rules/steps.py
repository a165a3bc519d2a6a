"""What a rule can ask for."""

from typing import Any, Literal

from msgspec import Struct

from ecc_state.clock import iso
from ecc_state.pipelines import Gate
from ecc_state.records import Request, State, Worker

# Safe to repeat, every one: a supervisor may die between doing one and recording it.
Effect = Literal[
    "combine",
    "check_out",
    "open_pane",
    "end_processes",
    "examine_death",
    "tally",
    "run_check",
    "take_stock",
    "judge_step",
    "act_on_answer",
    "deliver",
    "announce",
    "merge",
    "call_off_merge",
    "tear_down",
    "restore",
    "dispatch",
    "bring_home",
    "collect",
]
TO_THE_REMOTE: tuple[Effect, ...] = ("dispatch", "bring_home", "collect")


class Step(Struct, frozen=True):
    """Carry out the effect, if any, then record the rest in one transaction under the event's name."""

    event: str
    changes: dict[str, Any] = {}
    effect: Effect | None = None
    answers: Request | None = None
    sends: str | None = None  # a message to queue for the worker
    delivers: tuple[str, ...] = ()  # messages to take off its queue
    decides: tuple[Gate, str, str] | None = None  # a gate, what became of it, and the operator's words


def ended(state: State, now: float, reason: str | None = None, effect: Effect | None = None, **more: Any) -> Step:
    attention = state if state in ("failed", "interrupted") else None
    ending = {"state": state, "attention": attention, "reason": reason, "ended_at": iso(now), "checking": False}
    return Step(state, ending | dict.fromkeys(("activity", "pid", "due_at", "deadline", "held")) | more, effect)


def requeued(worker: Worker, event: str, sends: str | None = None, **more: Any) -> Step:
    """A new attempt, in the same worktree and conversation."""
    cleared = dict.fromkeys(("pid", "exit_code", "activity", "attention", "reason", "report", "ended_at", "due_at"))
    again = {"state": "queued", "attempt": worker.attempt + 1, "checking": False, "merged": None}
    return Step(event, cleared | again | more, sends=sends)
