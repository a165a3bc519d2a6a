"""Looking after a worker that needs no starting or ending: budgets, messages and alerts."""

from ecc_orch.rules.observation import Observation
from ecc_orch.rules.steps import Step, ended, requeued
from ecc_state.records import Worker

GO_ON = "The model's limit should have lifted by now. Carry on with the task."


def keep_budget(worker: Worker, now: float) -> Step | None:
    spec, spent = worker.spec, (worker.tokens or 0) - worker.tokens_forgiven
    if worker.state != "running":
        return None
    # More than all of it is left only if the clock has been set back.
    if spec.timeout_seconds and (worker.deadline is None or worker.deadline > now + spec.timeout_seconds):
        return Step("timed", {"deadline": now + spec.timeout_seconds})
    if worker.deadline and now >= worker.deadline:
        reason = f"it ran for its timeoutSeconds of {spec.timeout_seconds:g}"
    elif spec.max_tokens and spent > spec.max_tokens:
        reason = f"it used {spent} tokens, past its maxTokens of {spec.max_tokens}"
    else:
        return None
    return ended("stopped", now, reason, "end_processes", attention="budget")


def reads_its_pane(worker: Worker) -> bool:
    """A headless agent does not. Its messages are the prompt of its next attempt."""
    return not (worker.spec.adapter and worker.spec.mode == "headless")


def next_message(worker: Worker, now: float) -> Step | None:
    limit_over = worker.due_at is not None and now >= worker.due_at
    if not worker.inbox:
        return Step("limit-over", sends=GO_ON) if limit_over and worker.state == "running" else None
    if worker.pid and reads_its_pane(worker):
        # Only between turns: during one a dialog may open at any moment, and Enter would answer it.
        ready = (limit_over or worker.activity == "idle") if worker.spec.adapter else worker.activity is None
        return _delivery(worker) if ready and not (worker.checking or _in_its_prompt(worker)) else None
    if worker.spec.adapter and worker.state == "completed" and worker.tree == "ready" and not worker.pid:
        return requeued(worker, "reopened")
    return None


def _in_its_prompt(worker: Worker) -> tuple[str, ...]:
    return tuple(message.id for message in worker.inbox if message.in_prompt and message.attempt == worker.attempt)


def taken_from_prompt(worker: Worker, seen: Observation) -> tuple[str, ...]:
    """They stay queued until the agent shows that it is up, so that a crash as it starts does not lose them."""
    heard = any(event.activity in ("working", "idle") for event in (*seen.events, *filter(None, [seen.look])))
    ended_by_itself = seen.outcome or seen.report or (seen.runner and seen.runner.exit_code == 0)
    return _in_its_prompt(worker) if heard or ended_by_itself else ()


def _delivery(worker: Worker) -> Step:
    first = worker.inbox[0].id
    if not worker.spec.adapter:
        return Step("delivered", effect="deliver", delivers=(first,))
    # More to do for one that had reported, so it is running again and must report again.
    working = {"state": "running", "activity": "working", "merged": None}
    cleared = dict.fromkeys(("attention", "reason", "due_at", "ended_at"))
    return Step("delivered", working | cleared, "deliver", delivers=(first,))


def alert_for(worker: Worker) -> str:
    """What the operator should have been told last; empty for nothing."""
    if worker.attention:
        return f"{worker.attention}: {worker.reason}"
    return "completed" if worker.state == "completed" else ""


def next_alert(worker: Worker) -> Step | None:
    alert = alert_for(worker)
    if alert == worker.alerted or not worker.standing:
        return None
    return Step("alerted" if alert else "alert-cleared", {"alerted": alert}, "announce")


def next_look_at(worker: Worker, now: float) -> float | None:
    """When time alone will change the answer."""
    times = (worker.due_at, worker.deadline if worker.state == "running" else None)
    return min((time for time in times if time and time > now), default=None)
