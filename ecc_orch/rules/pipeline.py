"""What a pipeline's step must deliver, and what follows it."""

from typing import Any, get_args

from msgspec import Struct
from msgspec.structs import replace

from ecc_orch.rules.pipeline_kinds import KINDS
from ecc_orch.rules.steps import Step, ended, requeued
from ecc_state.clock import iso
from ecc_state.pipelines import Finding, Gate, GateKind, Milestone, Pipeline, PlannedTask, Stage, Tier
from ecc_state.records import Report, Worker
from ecc_state.text import counted, listed, shorten

RETRIES = 2
FIX_ROUNDS = 3
NOT_FOUND = "exited with code 127"
CHANGES_CODE: tuple[Stage, ...] = ("scaffold", "test", "implement", "fix")


class Result(Struct, frozen=True):
    """What a step handed in."""

    summary: str | None = None
    tier: Tier | None = None
    tasks: tuple[PlannedTask, ...] | None = None
    check: str | None = None
    findings: tuple[Finding, ...] | None = None


class Evidence(Struct, frozen=True, kw_only=True):
    """What the program itself found after a step."""

    tree: str
    result: Result = Result()
    invalid: str | None = None  # why the result is no use
    committed: bool = False
    changed: tuple[str, ...] = ()  # since the last step that delivered
    tests_changed: tuple[str, ...] = ()
    check_failure: str | None = None
    sensitive: bool = False  # the whole change touches something that calls for a security review
    plan_subject: str = ""


def breach(pipeline: Pipeline, seen: Evidence) -> str | None:
    """What the step did that it must not, or failed to do. It can be told without running the check."""
    if seen.committed:
        return "it made a commit of its own, or left the branch"
    if pipeline.stage not in CHANGES_CODE and seen.changed:
        return f"it changed {listed(seen.changed)}, and must change nothing"
    if seen.invalid:
        return seen.invalid
    if pipeline.stage == "test" and not seen.changed:
        return "it wrote no test"
    return None


def complaint(pipeline: Pipeline, seen: Evidence) -> str | None:
    if found := breach(pipeline, seen):
        return found
    if pipeline.stage == "test":
        if seen.check_failure == NOT_FOUND:
            return "the check could not be run: command not found"
        return None if seen.check_failure else "the check still passes, so its test proves nothing"
    return f"the check {seen.check_failure}" if pipeline.stage in CHANGES_CODE and seen.check_failure else None


def after_step(worker: Worker, seen: Evidence, now: float) -> Step:
    pipeline = _pipeline(worker)
    if problem := complaint(pipeline, seen):
        aside = seen.changed if pipeline.stage.endswith("review") else ()
        noted = replace(pipeline, set_aside=tuple(dict.fromkeys((*pipeline.set_aside, *aside)))[:20])
        return retry(replace(worker, pipeline=noted), problem, now)
    if seen.tests_changed:
        return open_gate(
            worker,
            pipeline,
            "tests",
            seen.tree,
            f"the {pipeline.stage} step changed tests: {listed(seen.tests_changed)}",
            now,
        )
    return delivered(worker, seen, now)


def retry(worker: Worker, problem: str, now: float) -> Step:
    pipeline = _pipeline(worker)
    if pipeline.retries >= RETRIES:
        reason = f"the {pipeline.stage} step did not deliver in {RETRIES + 1} tries: {problem}"
        return ended("failed", now, reason, pipeline=replace(pipeline, retries=0, complaint=problem))
    return _attempt(worker, "step-retried", replace(pipeline, retries=pipeline.retries + 1, complaint=problem))


def delivered(worker: Worker, seen: Evidence, now: float) -> Step:
    before, result = _pipeline(worker), seen.result
    pipeline = replace(before, tree=seen.tree)
    match pipeline.stage:
        case "research":
            return go_to(worker, replace(pipeline, notes=result.summary or ""), "plan")
        case "plan" | "split":
            return _planned(worker, pipeline, seen, now)
        case "test":
            return go_to(worker, replace(pipeline, frozen=tuple({*pipeline.frozen, *seen.changed})), "implement")
        case "review" | "security-review":
            findings = tuple(dict.fromkeys((*pipeline.findings, *(result.findings or ()))))
            return _reviewed(
                worker, replace(pipeline, findings=findings, reviews=(*pipeline.reviews, pipeline.stage)), seen, now
            )
    return _built(worker, pipeline)


def _planned(worker: Worker, pipeline: Pipeline, seen: Evidence, now: float) -> Step:
    tiers, kind = get_args(Tier), KINDS[pipeline.kind]
    tier = max(seen.result.tier or "small", kind.lowest_tier, key=tiers.index)
    proposed = proposal(worker, pipeline, seen.result)
    pipeline = replace(
        pipeline, tier=tier, tasks=seen.result.tasks or (), proposed_check=proposed, red_at_start=seen.check_failure
    )
    if not kind.gated:
        return finish(pipeline, f"planned {counted(len(pipeline.tasks), 'task')}", now, down_when_done=True)
    return plan_gate(worker, pipeline, seen.plan_subject, now)


def proposal(worker: Worker, pipeline: Pipeline, result: Result) -> str | None:
    """The check to put to the operator, if they have named none. The planner has seen more than the files' names."""
    return None if worker.spec.check else result.check or pipeline.proposed_check


def plan_gate(worker: Worker, pipeline: Pipeline, subject: str, now: float, why: str = "") -> Step:
    size = counted(len(pipeline.tasks), "task") + ("" if pipeline.stage == "split" else f", tier {pipeline.tier}")
    return open_gate(worker, pipeline, "plan", subject, f"{why}approve the plan ({size})", now)


def start_building(worker: Worker, pipeline: Pipeline) -> Step:
    return go_to(worker, pipeline, "scaffold" if KINDS[pipeline.kind].scaffolds else _first_of_task(pipeline))


def _first_of_task(pipeline: Pipeline) -> Stage:
    return "test" if KINDS[pipeline.kind].test_first else "implement"


def _built(worker: Worker, pipeline: Pipeline) -> Step:
    if pipeline.stage == "implement":
        title = pipeline.tasks[pipeline.task_index].title
        pipeline = replace(
            with_milestone(pipeline, KINDS[pipeline.kind].prefix, title), task_index=pipeline.task_index + 1
        )
    elif pipeline.stage == "scaffold":
        pipeline = with_milestone(pipeline, "chore", "set up the project")
    else:
        pipeline = with_milestone(pipeline, "fix", "address the review")
    if pipeline.task_index < len(pipeline.tasks):
        return go_to(worker, pipeline, _first_of_task(pipeline))
    return review_again(worker, pipeline)


def with_milestone(pipeline: Pipeline, prefix: str, title: str) -> Pipeline:
    subject = " ".join(title.split()).removeprefix(f"{prefix}: ").rstrip(".")
    subject = subject[:1].lower() + subject[1:] if subject[1:2].islower() else subject
    return replace(
        pipeline,
        milestones=(*pipeline.milestones, Milestone(shorten(f"{prefix}: {subject}", 100), pipeline.tree or "")),
    )


def review_again(worker: Worker, pipeline: Pipeline) -> Step:
    return go_to(worker, replace(pipeline, findings=(), reviews=()), "review")


def _reviewed(worker: Worker, pipeline: Pipeline, seen: Evidence, now: float) -> Step:
    if seen.sensitive and "security-review" not in pipeline.reviews:
        return go_to(worker, pipeline, "security-review")
    blocking = [finding for finding in pipeline.findings if finding.blocks]
    if not KINDS[pipeline.kind].gated:
        return finish(pipeline, "CHANGES_REQUESTED" if blocking else "APPROVE", now, down_when_done=True)
    if not blocking:
        return open_gate(worker, pipeline, "commit", seen.tree, "approve the commit", now)
    found = "The review found:\n" + "\n".join(f"- {finding}" for finding in blocking)
    if pipeline.fix_rounds >= FIX_ROUNDS:
        waiting = replace(pipeline, stage="fix", instruction=found, fix_rounds=0, retries=0, complaint="")
        return ended(
            "failed", now, f"the review still blocks it after {FIX_ROUNDS} fixes: {blocking[0]}", pipeline=waiting
        )
    return go_to(worker, replace(pipeline, fix_rounds=pipeline.fix_rounds + 1), "fix", found)


def go_to(worker: Worker, pipeline: Pipeline, stage: Stage, instruction: str = "") -> Step:
    fresh = replace(pipeline, stage=stage, retries=0, complaint="", instruction=instruction, gate=None, answer=None)
    return _attempt(worker, "step", fresh)


def open_gate(worker: Worker, pipeline: Pipeline, kind: GateKind, subject: str, title: str, now: float) -> Step:
    number = pipeline.gates_opened + 1
    gate = Gate(f"{worker.session_id}-{worker.uid[:4]}-{number}", kind, subject, title, iso(now))
    waiting = replace(pipeline, gate=gate, gates_opened=number, answer=None, retries=0, complaint="")
    return _attempt(worker, "gate-opened", waiting, **at_gate(gate))


def at_gate(gate: Gate) -> dict[str, Any]:
    return {"held": "gate", "attention": "gate", "reason": f"{gate.id}: {gate.title}"}


def finish(pipeline: Pipeline, summary: str, now: float, **more: Any) -> Step:
    done = replace(pipeline, gate=None, answer=None)
    return ended("completed", now, report=Report(summary), pipeline=done, **more)


def _attempt(worker: Worker, event: str, pipeline: Pipeline, **more: Any) -> Step:
    """Each step has a conversation of its own, so that a reviewer is not the author."""
    afresh = {
        "pipeline": pipeline,
        "conversation_id": None,
        "transcript": None,
        "held": None,
        "crashes": 0,
        "deadline": None,
    }
    return requeued(worker, event, None, **afresh | more)


def _pipeline(worker: Worker) -> Pipeline:
    assert worker.pipeline
    return worker.pipeline
