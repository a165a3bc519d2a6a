"""Finding out for ourselves what a step did."""

import time

from msgspec.structs import replace

from ecc_orch.masking import Mask
from ecc_orch.pipelines import plan_file
from ecc_orch.pipelines.results import read_result
from ecc_orch.pipelines.suspicion import is_sensitive, touched_tests
from ecc_orch.pipelines.workbench import Workbench
from ecc_orch.rules import pipeline as rules
from ecc_orch.rules.pipeline import CHANGES_CODE, Evidence, Result
from ecc_orch.rules.steps import Step
from ecc_orch.supervisor.checks import check_failure
from ecc_orch.worker_files import AttemptFiles, WorkerFiles
from ecc_state import __version__, sessions
from ecc_state.clock import now_iso
from ecc_state.errors import EccError
from ecc_state.pipelines import Pipeline
from ecc_state.records import Worker
from ecc_state.store import Store
from ecc_state.text import shorten


def take_stock(worker: Worker) -> Step:
    """Before the first step, and after a restart: what `setup` or the operator changed is not the next step's doing."""
    assert worker.pipeline
    pipeline, files = replace(worker.pipeline, stocked=True), WorkerFiles(worker.uid)
    if worker.spec.setup and not files.setup_done.exists():
        if failure := check_failure(replace(worker, spec=replace(worker.spec, check=worker.spec.setup))):
            raise EccError(f"setup failed: it {failure}")
        files.setup_done.touch(mode=0o600)
    bench = Workbench(worker)
    bench.note_ignored()
    content = bench.keep("start")
    if pipeline.stage in CHANGES_CODE or content == (pipeline.tree or bench.base_tree):
        return Step("stock-taken", {"pipeline": pipeline})
    if pipeline.milestones:
        return after_edit(replace(worker, pipeline=pipeline), pipeline, bench, content)
    return Step("stock-taken", {"pipeline": replace(pipeline, tree=content)})


def after_edit(worker: Worker, pipeline: Pipeline, bench: Workbench, content: str) -> Step:
    """An edit by hand to finished work must pass the check and the review, like anything else."""
    edited = replace(pipeline, tree=content)
    if failure := bench.check_failure(content):
        return rules.go_to(worker, edited, "fix", f"After an edit by hand, the check {failure}.")
    return rules.review_again(worker, rules.with_milestone(edited, "chore", "apply edits made by hand"))


def judge_step(worker: Worker) -> Step:
    assert worker.pipeline
    pipeline, bench = worker.pipeline, Workbench(worker)
    last_good = pipeline.tree or bench.base_tree
    content, committed = bench.first_look(f"{pipeline.stage}-{worker.attempt}")
    seen = _evidence(worker, pipeline, bench, Evidence(tree=content, committed=committed), last_good)
    breached = rules.breach(pipeline, seen)
    if not breached and worker.spec.check and pipeline.stage in (*CHANGES_CODE, "plan"):
        seen = replace(seen, check_failure=bench.check_failure(content))
    # A try that only fell short may be built on; any other is undone.
    undone = breached or (pipeline.stage == "test" and not seen.check_failure)
    bench.go_back_to(last_good if undone else content)
    bench.note_ignored()
    _record(worker, pipeline, rules.complaint(pipeline, seen))
    return rules.after_step(worker, seen, time.time())


def _evidence(worker: Worker, pipeline: Pipeline, bench: Workbench, seen: Evidence, last_good: str) -> Evidence:
    changes = bench.changes(last_good, seen.tree)
    seen = replace(
        seen, changed=tuple(changes), tests_changed=touched_tests(pipeline, worker.spec.check or "", changes)
    )
    if pipeline.stage.endswith("review"):
        start = pipeline.reviewed_from or worker.base
        seen = replace(seen, sensitive=is_sensitive(bench.git.raw("diff-tree", "-r", "-p", "-U0", start, seen.tree)))
    if pipeline.stage in CHANGES_CODE and (nested := bench.nested_repositories()):
        return replace(seen, invalid=f"{nested[0]} is a repository of its own, whose files cannot be committed")
    try:
        result = _result(worker, pipeline)
    except EccError as error:
        return replace(seen, invalid=error.message)
    planned = pipeline.stage in ("plan", "split")
    return replace(seen, result=result, plan_subject=plan_file.subject_of(worker, seen.tree) if planned else "")


def _result(worker: Worker, pipeline: Pipeline) -> Result:
    if worker.exit_code:
        raise EccError(f"it exited with code {worker.exit_code}")
    if worker.report and worker.report.blocked:
        raise EccError(f"it is blocked: {worker.report.summary}")
    result = read_result(
        AttemptFiles(worker).result, pipeline.stage, worker.report.summary if worker.report else None, Mask(worker).text
    )
    if pipeline.stage == "split":
        plan_file.write_graph(worker, result)
    elif pipeline.stage == "plan":
        check = worker.spec.check or rules.proposal(worker, pipeline, result)
        if not check:
            raise EccError('its result is not valid: no check is known, and it proposes no "check"')
        plan_file.write_plan(worker, result, check)
    return result


def _record(worker: Worker, pipeline: Pipeline, problem: str | None) -> None:
    run = {
        "id": f"{worker.uid}-step-{worker.attempt}",
        "skill_id": f"{pipeline.kind}:{pipeline.stage}",
        "skill_version": __version__,
        "session_id": worker.session_id,
        "task_description": shorten(worker.spec.task, 500),
        "outcome": "failure" if problem else "success",
        "failure_reason": problem,
        "duration_ms": int(1000 * (time.time() - AttemptFiles(worker).began_at())),
        "created_at": now_iso(),
    }
    with Store.open() as store:
        sessions.record_skill_run(store, run | dict.fromkeys(("tokens_used", "user_feedback")))
