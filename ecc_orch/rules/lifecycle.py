"""The next step for one worker. Launch and crash recovery are both just this, asked again and again."""

from msgspec.structs import replace

from ecc_orch.rules import remote, upkeep
from ecc_orch.rules.activity import activity_changes
from ecc_orch.rules.endings import back_off, forced_ending, own_ending
from ecc_orch.rules.graph import is_chosen, is_due_down
from ecc_orch.rules.merging import called_off, held_back
from ecc_orch.rules.observation import Observation
from ecc_orch.rules.pipeline import at_gate
from ecc_orch.rules.steps import TO_THE_REMOTE, Step, ended, requeued
from ecc_state.clock import iso
from ecc_state.errors import CouldNotLook, EccError
from ecc_state.records import Refusal, Worker

_PANE_PATIENCE_SECONDS = 3


def next_step(worker: Worker, seen: Observation, now: float) -> Step | None:
    if worker.is_away:
        return _from_afar(worker, seen.heard, now)
    changes, taken = activity_changes(worker, seen, now), upkeep.taken_from_prompt(worker, seen)
    if changes or taken:
        return Step("activity" if changes else "delivered", changes, delivers=taken)
    if worker.state == "starting" and seen.runner and seen.runner.command_pid:
        return _running(worker, seen.runner.command_pid, now)
    if step := own_ending(worker, seen, now):
        return step
    if worker.request:
        return _towards_request(worker, now)
    return (
        _towards_completion(worker, seen, now)
        or upkeep.keep_budget(worker, now)
        or upkeep.next_message(worker, now)
        or upkeep.next_alert(worker)
        or _towards_landing(worker, seen)
    )


def _from_afar(worker: Worker, heard: remote.Heard, now: float) -> Step | None:
    if worker.request:
        return _towards_request(worker, now)
    return remote.record_news(worker, heard, now) or upkeep.next_alert(worker) or remote.next_effect(worker, heard, now)


def _running(worker: Worker, pid: int, now: float) -> Step:
    changes = {
        "state": "running",
        "pid": pid,
        "started_at": worker.started_at or iso(now),
        "activity": worker.activity or ("working" if worker.spec.adapter else None),
        "reason": worker.reason if worker.attention else None,
    }
    return Step("running", changes)


def _towards_completion(worker: Worker, seen: Observation, now: float) -> Step | None:
    if worker.state == "queued":
        return _out_of_the_queue(worker, seen, now)
    if not worker.active:
        return None
    if worker.checking:
        return Step("checked", effect="judge_step" if worker.pipeline else "run_check")
    if worker.tree != "ready":
        return Step("checked-out", {"tree": "ready"}, "check_out")
    if worker.pipeline and not worker.pipeline.stocked:
        return Step("stock-taken", effect="take_stock")
    if seen.runner:
        return forced_ending(seen.runner, now)
    if seen.pane_opened_at is None or abs(now - seen.pane_opened_at) > _PANE_PATIENCE_SECONDS:
        return Step("pane-opened", effect="open_pane")
    return None


def _out_of_the_queue(worker: Worker, seen: Observation, now: float) -> Step | None:
    if worker.attempt > 1 and not seen.swept:
        return Step("swept", effect="end_processes")  # what the last attempt left must not work beside the next
    if worker.pipeline and worker.pipeline.gate:
        if worker.pipeline.answer:
            return Step("gate-passed", effect="act_on_answer")
        return None if worker.attention == "gate" else Step("held", at_gate(worker.pipeline.gate))
    if _must_wait(worker, now):
        return None
    if hold := seen.hold:
        wanted: dict[str, object] = {"held": hold.held, "attention": hold.attention, "reason": hold.reason}
        if hold.held == "dependency":  # one has been started again, so what was combined of it is out of date
            wanted |= {"combined": False}
        return None if all(getattr(worker, key) == wanted[key] for key in wanted) else Step("held", wanted)
    free = dict.fromkeys(("held", "attention", "reason"))
    if worker.spec.depends_on and not worker.combined:
        # While a clash is being tried again it stays on show.
        clashed = worker.refusal and worker.reason == EccError(worker.refusal.message, worker.refusal.hint).with_hint
        return (
            Step("released", free)
            if worker.held and not clashed
            else Step("combined", free | {"combined": True, "refusal": None}, "combine")
        )
    tree = "ready" if worker.tree == "ready" else "making"
    return Step("starting", free | {"state": "starting", "tree": tree, "due_at": None, "activity": None})


def _must_wait(worker: Worker, now: float) -> bool:
    """A back-off with more than its whole length to go was timed before the clock was set back."""
    if not (worker.due_at and now < worker.due_at):
        return False
    return worker.activity == "rate-limited" or worker.due_at <= now + back_off(worker.crashes)


def _towards_landing(worker: Worker, seen: Observation) -> Step | None:
    if seen.turn_to_merge:
        return Step("merging", effect="merge")
    if worker.attention == "conflict" and worker.merged:  # by hand
        return Step("merged", {"attention": None, "reason": None})
    if is_due_down(worker):
        return Step("requested", {"request": "down", "down_when_done": False, "refusal": None})
    return None


def _towards_request(worker: Worker, now: float) -> Step:
    if worker.active:
        stopped = ended("stopped", now, effect="end_processes")
        return replace(stopped, answers="stop" if worker.request == "stop" else None)
    match worker.request:
        case "stop" | "down" if worker.state == "completed" and worker.merge_order and is_chosen(worker):
            return replace(held_back(worker, called_off(worker.request)), effect="call_off_merge")
        case "stop" if not worker.standing:
            return Step("processes-ended", answers="stop")
        case "stop":
            return Step("processes-ended", {"pid": None, "activity": None}, "end_processes", "stop")
        case "restart":
            # The operator has looked at it, so it gets its budgets and its automatic tries afresh.
            afresh: dict[str, object] = dict.fromkeys(("crashes", "limit_waits", "check_failures"), 0) | {
                "started_at": None,
                "deadline": None,
            }
            afresh |= {"pipeline": worker.pipeline and replace(worker.pipeline, stocked=False)}
            step = requeued(worker, "restarted", restarts=worker.restarts + 1, tokens_forgiven=worker.tokens or 0)
            return replace(step, changes=step.changes | afresh, effect="end_processes", answers="restart")
        case "down":
            gone = {
                "tree": "removed",
                "inbox": (),
                "conflicts": (),
                "merge_order": None,
                "down_when_done": False,
                **dict.fromkeys(("port", "pid", "activity", "attention")),
            }
            return Step("torn-down", gone, "tear_down", "down")
    return Step("restored", {"tree": "ready", "current": True}, "restore", "restore")


def stop_in_parts(worker: Worker, step: Step) -> tuple[Step, Step] | None:
    """What a stop that is under way records once the program is gone, and what waits for the last of its children."""
    if not (step.event == "stopped" and worker.request):
        return None
    return Step(step.event, step.changes), replace(step, event="processes-ended", changes={})


def after_failure(worker: Worker, step: Step, error: EccError, now: float) -> Step | None:
    """What to record when a step's effect could not be carried out. None leaves it to be tried again."""
    if step.effect == "deliver":
        return None
    if step.effect in ("tally", "announce", "call_off_merge"):
        return step  # none is worth holding a worker up for
    if step.effect == "act_on_answer" and worker.pipeline:
        return Step(
            "refused",
            {"pipeline": replace(worker.pipeline, answer=None), "refusal": Refusal(error.message, error.hint)},
        )
    if step.effect in TO_THE_REMOTE:
        return remote.after_trouble(worker, error, now)
    if step.effect == "merge":
        return held_back(worker, error)
    if step.effect == "combine":
        clash = {"held": "dependency", "attention": "dependency", "refusal": Refusal(error.message, error.hint)}
        return None if worker.reason == error.with_hint else Step("delayed", clash | {"reason": error.with_hint})
    if isinstance(error, CouldNotLook):
        return None if worker.reason == error.message else Step("delayed", {"reason": error.message})
    if step.answers or (worker.request and step.effect == "end_processes"):
        return Step("refused", {"refusal": Refusal(error.message, error.hint)}, answers=step.answers or worker.request)
    if worker.request:
        return ended("stopped", now)
    return ended("failed", now, error.with_hint)
