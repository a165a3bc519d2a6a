"""How an attempt ends, and whether another follows."""

import signal
from typing import Any

from ecc_orch.rules.activity import limit_wait
from ecc_orch.rules.observation import Observation, RunnerStatus
from ecc_orch.rules.steps import Step, ended, requeued
from ecc_state.records import Report, Worker

_LONGEST_BACK_OFF = 300


def own_ending(worker: Worker, seen: Observation, now: float) -> Step | None:
    """The task was reported done, or its program exited of its own accord."""
    runner = seen.runner
    if seen.report and not _is_known(seen.report, worker.report) and worker.standing:
        return _on_report(worker, seen.report, now)
    if not worker.active:
        program_gone = not (runner and runner.alive and runner.exit_code is None)
        if worker.pid and program_gone:
            answered = (
                {"attention": None, "reason": None}
                if worker.state == "completed" and worker.activity == "waiting"
                else {}
            )
            return Step("exited", {"pid": None, "activity": None} | answered, "tally" if worker.spec.adapter else None)
        return None
    if worker.checking or not runner or runner.exit_code is None or runner.signal:
        return None
    if worker.state == "starting":
        return ended("failed", now, f"setup failed: {describe_exit(runner.exit_code)}", exit_code=runner.exit_code)
    return _on_exit(worker, seen, runner.exit_code, now)


def _is_known(report: Report, known: Report | None) -> bool:
    """By its time where it has one: how its text is masked can change, as after a restore."""
    return known is not None and (report.at == known.at if report.at else report == known)


def _on_report(worker: Worker, report: Report, now: float) -> Step:
    ends_task = worker.state == "running" and worker.spec.mode == "interactive"
    if ends_task or not (worker.active or report.blocked or worker.pipeline):
        return _finished(worker, report, now, pid=worker.pid, activity=worker.activity)
    # Only noted, so that it cannot turn a later crash or stop into a success.
    return Step("reported", {"report": report})


def _finished(worker: Worker, report: Report | None, now: float, **more: Any) -> Step:
    """The one way to `completed`, which leads through the check."""
    if report and report.blocked and not worker.pipeline:
        return ended("failed", now, f"blocked: {report.summary}", report=report, **more)
    if worker.spec.check or worker.pipeline:
        checking = {"state": "running", "checking": True, "attention": None, "reason": None, "ended_at": None}
        return Step("checking", checking | {"report": report, "pid": None} | more)
    exited = worker.spec.adapter and not more.get("pid")
    return _completed(worker, now, effect="tally" if exited else None, report=report, **more)


def _completed(worker: Worker, now: float, **more: Any) -> Step:
    return ended("completed", now, merge_order=worker.merge_order or worker.spec.auto_merge, **more)


def _on_exit(worker: Worker, seen: Observation, code: int, now: float) -> Step:
    outcome, headless_agent = seen.outcome, worker.spec.adapter and worker.spec.mode == "headless"
    if outcome and outcome.relaunch:
        return requeued(worker, "relaunched", reason=outcome.summary)
    if outcome and outcome.limited and not seen.report:
        waiting = limit_wait(worker, outcome.resets_at, seen.limit_wait_seconds, now)
        return requeued(worker, "rate-limited", reason=outcome.summary, **waiting)
    if outcome and not outcome.succeeded and (code or not (seen.report or worker.pipeline)):
        return ended("failed", now, outcome.summary, "tally", exit_code=code)
    if worker.pipeline and (not code or worker.crashes >= worker.spec.restarts):
        said = Report(outcome.summary, blocked=not outcome.succeeded) if outcome else None
        return _finished(worker, seen.report or said, now, exit_code=code)
    if code:
        return _crashed(worker, code, now)
    if headless_agent and not (outcome or seen.report):
        return ended("failed", now, "the agent exited without a result", "tally", exit_code=0)
    if worker.attention == "trust":
        return ended("failed", now, "it exited at its trust dialog", exit_code=0)
    return _finished(worker, seen.report or (Report(outcome.summary) if outcome else None), now, exit_code=0)


def _crashed(worker: Worker, code: int, now: float) -> Step:
    # Ctrl-C, or "No, exit" at a dialog, is the operator's own doing.
    meant = code == 128 + signal.SIGINT or worker.attention == "trust"
    if meant or worker.request or worker.crashes >= worker.spec.restarts:
        return ended("failed", now, describe_exit(code), exit_code=code)
    return requeued(
        worker,
        "crashed",
        reason=f"{describe_exit(code)}; restart {worker.crashes + 1} of {worker.spec.restarts}",
        crashes=worker.crashes + 1,
        restarts=worker.restarts + 1,
        due_at=now + back_off(worker.crashes + 1),
    )


def back_off(crashes: int) -> float:
    return min(4.0 ** min(crashes - 1, 9), _LONGEST_BACK_OFF)


def forced_ending(runner: RunnerStatus, now: float) -> Step | None:
    if runner.signal == signal.SIGHUP:
        return ended("interrupted", now, "its tmux pane or server went away", "end_processes")
    if runner.signal or not runner.alive:
        return Step("ended", effect="examine_death")
    return None


def after_death(worker: Worker, runner: RunnerStatus | None, *, pane_gone: bool, now: float) -> Step:
    """The runner was killed. With its pane gone too, that was a reboot or the loss of the tmux server."""
    if pane_gone:
        return ended("interrupted", now, "the machine restarted, or its tmux server went away")
    return _crashed(worker, 128 + ((runner and runner.signal) or signal.SIGKILL), now)


def after_check(worker: Worker, failure: str | None, feedback: str, now: float) -> Step:
    """`failure` says how the check failed, if it did. An agent is then given `feedback` and another try."""
    living: dict[str, Any] = {"pid": worker.pid, "activity": worker.activity if worker.pid else None}
    if failure is None:
        return _completed(worker, now, **living)
    failures = worker.check_failures + 1
    if not worker.spec.adapter or failures > worker.spec.check_retries:
        return ended("failed", now, f"its check {failure}", check_failures=failures, **living)
    if worker.pid:
        return Step("check-failed", {"checking": False, "check_failures": failures}, sends=feedback)
    return requeued(worker, "check-failed", feedback, check_failures=failures)


def describe_exit(code: int) -> str:
    if code - 128 in set(signal.Signals):
        return f"killed by {signal.Signals(code - 128).name} (exit code {code})"
    return f"exited with code {code}" + (" (command not found)" if code == 127 else "")
