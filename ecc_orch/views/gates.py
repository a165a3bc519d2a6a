"""What the operator needs to see at a gate, and the outcome of a review."""

import msgspec

from ecc_orch.pipelines import plan_file
from ecc_orch.worktrees.manifest import progress_refs
from ecc_orch.worktrees.ownership import Worktree
from ecc_state.pipelines import Gate
from ecc_state.records import Worker
from ecc_state.store import Row


def gate_document(worker: Worker, gate: Gate) -> Row:
    pipeline = worker.pipeline
    assert pipeline
    document = {
        "id": gate.id,
        "session": worker.session_id,
        "kind": gate.kind,
        "title": gate.title,
        "subject": gate.subject,
    }
    document |= {"worktree": worker.worktree}
    if gate.kind == "plan" and pipeline.stage == "split":
        loaded = plan_file.load_graph(worker)
        tasks = [
            {"title": f"{task.name}: {task.task}", "dependsOn": task.depends_on, "files": task.scope}
            for task in loaded.plan.workers
        ]
        return document | {
            "planFile": str(plan_file.plan_path(worker)),
            "tasks": tasks,
            "check": loaded.plan.check,
            "warnings": plan_file.overlaps(loaded),
        }
    if gate.kind == "plan":
        proposed = ["the check is a proposal, and has not been run"] if pipeline.proposed_check else []
        red = (
            [f"the check is already red: it {pipeline.red_at_start}"] if pipeline.red_at_start and not proposed else []
        )
        plan = {"tier": pipeline.tier, "tasks": msgspec.to_builtins(pipeline.tasks), "research": pipeline.notes}
        check = pipeline.proposed_check or worker.spec.check
        plan["diff"] = _patch(worker, worker.base, pipeline.tree or worker.base)  # by `setup`, or by hand
        return (
            document | plan | {"planFile": str(plan_file.plan_path(worker)), "check": check, "warnings": proposed + red}
        )
    start = (pipeline.tree if gate.kind == "tests" else None) or worker.base
    aside = [
        f"{path} changed during a review and was undone; see {progress_refs(worker)}/" for path in pipeline.set_aside
    ]
    findings = list(map(str, pipeline.findings)) if gate.kind == "commit" else []
    messages = [milestone.message for milestone in pipeline.milestones] if gate.kind == "commit" else []
    return document | {
        "commits": messages,
        "findings": findings,
        "warnings": aside,
        "diff": _patch(worker, start, gate.subject),
    }


def _patch(worker: Worker, start: str, end: str) -> str:
    options = ("--no-ext-diff", "--no-color", "--stat", "--patch")
    return Worktree(worker).repository.raw("diff", *options, start, end, "--").decode(errors="replace")


def review_document(worker: Worker) -> Row:
    """A review that did not finish is never an approval."""
    findings = worker.pipeline.findings if worker.pipeline else ()
    incomplete = worker.state != "completed"
    blocking = [finding for finding in findings if finding.blocks]
    return {
        "verdict": "CHANGES_REQUESTED" if incomplete or blocking else "APPROVE",
        "incomplete": incomplete,
        "reason": worker.reason,
        "reviews": list(worker.pipeline.reviews if worker.pipeline else ()),
        "blocking": msgspec.to_builtins(blocking),
        "advisory": msgspec.to_builtins([finding for finding in findings if not finding.blocks]),
    }
