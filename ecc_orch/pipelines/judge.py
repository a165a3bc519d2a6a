"""Finding out for ourselves what a step did."""

import re
import time

from msgspec.structs import replace

from ecc_orch.masking import Mask
from ecc_orch.pipelines import plan_file
from ecc_orch.pipelines.results import read_result
from ecc_orch.pipelines.workbench import Workbench
from ecc_orch.rules import pipeline as rules
from ecc_orch.rules.pipeline import CHANGES_CODE, Evidence, Result
from ecc_orch.rules.steps import Step
from ecc_orch.supervisor.checks import check_failure
from ecc_orch.worker_files import AttemptFiles
from ecc_state import __version__, sessions
from ecc_state.clock import now_iso
from ecc_state.errors import EccError
from ecc_state.files import write_atomically
from ecc_state.pipelines import Pipeline
from ecc_state.records import Worker
from ecc_state.store import Store
from ecc_state.text import shorten

_TEST_PATH = re.compile(r"(^|/)(tests?|specs?|__tests__)/|(^|/)test_[^/]*$|[._-](test|spec)\.\w+$|(^|/)conftest\.py$")
_SENSITIVE = re.compile(
    rb"auth(?!or\b|ors\b)|login|passw|secret|token|api.?key|credential|cookie|permission|crypt|hashlib|jwt|\bsql|"
    rb"\b(select|delete)\b.*\bfrom\b|\binsert into\b|subprocess|child_process|\b(exec|eval|system|popen|fetch|open)\(|"
    rb"https?://|requests?\.|\breq\.|upload|path\.join|innerhtml|pickle|sanitiz",
    re.IGNORECASE,
)


def judge_step(worker: Worker) -> Step:
    assert worker.pipeline
    pipeline, bench = worker.pipeline, Workbench(worker)
    left = AttemptFiles(worker).folder / "content"
    last_good = pipeline.tree or bench.base_tree
    # Noted before anything is undone or checked, so that a repeat after a crash judges what the agent left.
    if not left.exists():
        write_atomically(left, f"{bench.keep(pipeline.stage)} {int(bench.left_its_base())}")
    content, committed = left.read_text().split()
    seen = _evidence(worker, pipeline, bench, Evidence(tree=content, committed=committed == "1"), last_good)
    breached = rules.breach(pipeline, seen)
    if not breached and worker.spec.check and pipeline.stage in (*CHANGES_CODE, "plan"):
        bench.go_back_to(content)
        seen = replace(seen, check_failure=check_failure(worker))
    # This also clears away what the check left. A try that only fell short may be built on; any other is undone.
    undone = breached or (pipeline.stage == "test" and not seen.check_failure)
    bench.go_back_to(last_good if undone else content)
    _record(worker, pipeline, rules.complaint(pipeline, seen))
    return rules.after_step(worker, seen, time.time())


def _evidence(worker: Worker, pipeline: Pipeline, bench: Workbench, seen: Evidence, last_good: str) -> Evidence:
    changes = bench.changes(last_good, seen.tree)
    tests = [
        path
        for path, status in changes.items()
        if path in pipeline.frozen or (status != "A" and _TEST_PATH.search(path))
    ]
    seen = replace(
        seen, changed=tuple(changes), tests_changed=tuple(tests) if pipeline.stage in ("implement", "fix") else ()
    )
    if pipeline.stage.endswith("review"):
        patch = bench.git.raw(
            "diff-tree", "-r", "-p", "-U0", "--no-ext-diff", pipeline.reviewed_from or worker.base, seen.tree
        )
        seen = replace(
            seen, sensitive=any(_SENSITIVE.search(line[:2000]) for line in patch.splitlines() if line[:1] in b"+-")
        )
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
        check = worker.spec.check or pipeline.proposed_check or result.check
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
