"""The next step for one worker. Launch and crash recovery are both just this, asked again and again."""

import signal
from typing import Any, Literal

from msgspec import Struct

from ecc_orch.rules.activity import activity_changes
from ecc_orch.rules.observation import Observation, RunnerStatus
from ecc_state.clock import iso
from ecc_state.errors import CouldNotLook, EccError
from ecc_state.records import Refusal, Report, Request, State, Worker

# Safe to repeat, every one: a supervisor may die between doing one and recording it.
Effect = Literal["check_out", "open_pane", "end_processes", "examine_death", "tear_down", "restore"]

_PANE_PATIENCE_SECONDS = 3


class Step(Struct, frozen=True):
    """Carry out the effect, if any, then record the changes under the event's name."""

    event: str
    changes: dict[str, Any] = {}
    effect: Effect | None = None
    answers: Request | None = None


def next_step(worker: Worker, seen: Observation, now: float) -> Step | None:
    if changes := activity_changes(worker, seen):
        return Step("activity", changes)
    runner = seen.runner
    if worker.state == "starting" and runner and runner.command_pid:
        activity = worker.activity or ("working" if worker.spec.agent else None)
        running = {"state": "running", "pid": runner.command_pid, "started_at": iso(now), "activity": activity}
        return Step("running", running | ({} if worker.attention else {"reason": None}))
    if step := _own_ending(worker, seen, now):
        return step
    if worker.request:
        return _towards_request(worker, now)
    if worker.state == "queued":
        return Step("starting", {"state": "starting", "tree": "ready" if worker.tree == "ready" else "making"})
    if not worker.active:
        return None
    if worker.tree != "ready":
        return Step("checked-out", {"tree": "ready"}, "check_out")
    if runner:
        return _forced_ending(runner, now)
    if seen.pane_opened_at is None or now - seen.pane_opened_at > _PANE_PATIENCE_SECONDS:
        return Step("pane-opened", effect="open_pane")
    return None


def after_failure(worker: Worker, step: Step, error: EccError, now: float) -> Step:
    """What to record when a step's effect could not be carried out."""
    if isinstance(error, CouldNotLook):
        return Step("delayed", {"reason": error.message})
    if step.answers or (worker.request and step.effect == "end_processes"):
        return Step("refused", {"refusal": Refusal(error.message, error.hint)}, answers=step.answers or worker.request)
    if worker.request:
        return _ended("stopped", now)
    return _ended("failed", now, "; ".join(filter(None, (error.message, error.hint))))


def _ended(state: State, now: float, reason: str | None = None, **more: Any) -> Step:
    attention = state if state in ("failed", "interrupted") else None
    ending = {"state": state, "attention": attention, "reason": reason, "activity": None, "pid": None}
    return Step(state, ending | {"ended_at": iso(now)} | more)


def _reported(report: Report, now: float, **more: Any) -> Step:
    if report.blocked:
        return _ended("failed", now, f"blocked: {report.summary}", report=report, **more)
    return _ended("completed", now, report=report, **more)


def _own_ending(worker: Worker, seen: Observation, now: float) -> Step | None:
    """The task was reported done, or its program exited of its own accord."""
    runner, report = seen.runner, seen.report
    if report and report != worker.report and worker.standing:
        if worker.state == "running" and worker.spec.mode == "interactive":
            return _reported(report, now, pid=worker.pid, exit_code=runner and runner.exit_code)
        # Otherwise it is only noted, so that it cannot turn a later crash or stop into a success.
        if worker.active or report.blocked:
            return Step("reported", {"report": report})
        return _reported(report, now, pid=worker.pid)
    if not worker.active and worker.pid and not (runner and runner.alive and runner.exit_code is None):
        return Step("exited", {"pid": None})
    if not worker.active or not runner or runner.exit_code is None or runner.signal:
        return None
    code = runner.exit_code
    if worker.state == "starting":
        return _ended("failed", now, f"setup failed: {describe_exit(code)}", exit_code=code)
    return _exited(worker, seen, code, now)


def _exited(worker: Worker, seen: Observation, code: int, now: float) -> Step:
    outcome = seen.outcome
    if code:
        said = f": {outcome.summary}" if outcome and not outcome.succeeded else ""
        return _ended("failed", now, describe_exit(code) + said, exit_code=code)
    if seen.report:
        return _reported(seen.report, now, exit_code=0)
    if outcome is None and worker.spec.agent and worker.spec.mode == "headless":
        return _ended("failed", now, "the agent exited without a result", exit_code=0)
    if outcome and not outcome.succeeded:
        return _ended("failed", now, outcome.summary, exit_code=0)
    return _ended("completed", now, exit_code=0, report=outcome and Report(outcome.summary))


def _forced_ending(runner: RunnerStatus, now: float) -> Step | None:
    if runner.signal == signal.SIGHUP:
        step = _ended("interrupted", now, "its tmux pane or server went away")
        return Step(step.event, step.changes, "end_processes")
    if runner.signal or not runner.alive:
        return Step("ended", effect="examine_death")
    return None


def after_death(runner: RunnerStatus | None, *, pane_gone: bool, now: float) -> Step:
    """The runner was killed. With its pane gone too, that was a reboot or the loss of the tmux server."""
    if pane_gone:
        return _ended("interrupted", now, "the machine restarted, or its tmux server went away")
    code = 128 + ((runner and runner.signal) or signal.SIGKILL)
    return _ended("failed", now, describe_exit(code), exit_code=code)


def _towards_request(worker: Worker, now: float) -> Step:
    if worker.active:
        step = _ended("stopped", now)
        return Step(step.event, step.changes, "end_processes", "stop" if worker.request == "stop" else None)
    match worker.request:
        case "stop":
            return Step("processes-ended", {"pid": None}, "end_processes", "stop")
        case "restart":
            cleared = dict.fromkeys(("pid", "exit_code", "attention", "reason", "report", "ended_at", "started_at"))
            again = {"state": "queued", "attempt": worker.attempt + 1, "restarts": worker.restarts + 1}
            return Step("restarted", cleared | again, "end_processes", "restart")
        case "down":
            gone = {"tree": "removed", "port": None, "pid": None, "attention": None}
            return Step("torn-down", gone, "tear_down", "down")
    return Step("restored", {"tree": "ready", "current": True}, "restore", "restore")


def describe_exit(code: int) -> str:
    if code - 128 in set(signal.Signals):
        return f"killed by {signal.Signals(code - 128).name} (exit code {code})"
    return f"exited with code {code}" + (" (command not found)" if code == 127 else "")
