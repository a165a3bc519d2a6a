"""Acting on the operator's answer at a gate. An approval holds only for exactly what the gate showed."""

import hashlib
import shutil
import time

from msgspec.structs import replace

from ecc_orch.launch.accept import accept
from ecc_orch.launch.order import Order
from ecc_orch.pipelines import plan_file
from ecc_orch.pipelines.judge import after_edit
from ecc_orch.pipelines.results import read_result
from ecc_orch.pipelines.workbench import Workbench
from ecc_orch.rules import pipeline as rules
from ecc_orch.rules.pipeline import Evidence
from ecc_orch.rules.pipeline_kinds import KINDS
from ecc_orch.rules.steps import Step, ended
from ecc_orch.supervisor.wake import wake
from ecc_orch.worker_files import WorkerFiles
from ecc_state.errors import EccError
from ecc_state.pipelines import Answer, Gate, Pipeline
from ecc_state.records import Worker
from ecc_state.store import Store
from ecc_state.text import counted


class Void(Exception):
    """What was approved has changed since. `step` shows it afresh."""

    def __init__(self, step: Step) -> None:
        self.step = step


def act_on_answer(worker: Worker) -> Step:
    pipeline = worker.pipeline
    assert pipeline and pipeline.gate and pipeline.answer
    gate, answer = pipeline.gate, pipeline.answer
    status = {"approve": "approved", "reject": "rejected", "revise": "revised"}[answer.verdict]
    try:
        if answer.verdict == "reject":
            step = ended("stopped", time.time(), f"rejected at {gate.id}", pipeline=replace(pipeline, answer=None))
        elif answer.verdict == "revise":
            step = _revise(worker, pipeline, gate, f"The operator says: {answer.words}")
        else:
            step = _approve(worker, pipeline, gate, answer)
    except Void as void:
        step, status = void.step, "void"
    return replace(step, decides=(gate, status, answer.words))


def _revise(worker: Worker, pipeline: Pipeline, gate: Gate, words: str) -> Step:
    bench = Workbench(worker)
    if gate.kind == "tests":
        bench.go_back_to(pipeline.tree or bench.base_tree)
        return rules.go_to(worker, pipeline, pipeline.stage, words)
    content = bench.keep("gate")  # with whatever the operator has edited
    pipeline = replace(pipeline, tree=content, fix_rounds=0)
    if gate.kind == "commit":
        bench.go_back_to(content)
        return rules.go_to(worker, pipeline, "fix", words)
    path = plan_file.plan_path(worker)
    if path.exists():
        edited = plan_file.subject_of(worker, (worker.pipeline and worker.pipeline.tree) or "") != gate.subject
        shutil.copy2(path, path.with_name(f"plan-{pipeline.gates_opened}.json"))
        words += f"\nThey have also edited the plan, to this:\n{path.read_text(errors='replace')}" if edited else ""
    return rules.go_to(worker, pipeline, pipeline.stage, words)


def _approve(worker: Worker, pipeline: Pipeline, gate: Gate, answer: Answer) -> Step:
    bench, now = Workbench(worker), time.time()
    content, committed = bench.first_look(f"gate-{answer.id}")
    if committed and not bench.is_at_its_own_commits():
        raise EccError(
            f"{worker.branch} has commits that the pipeline did not make",
            f"undo them with `git reset --soft {worker.base[:12]}` in {worker.worktree}",
        )
    if gate.kind == "plan":
        return _approve_plan(worker, replace(pipeline, tree=content), gate, bench)
    if gate.kind == "tests":
        return _approve_tests(worker, pipeline, gate, bench, content)
    if content != gate.subject:
        raise Void(after_edit(worker, pipeline, bench, content))
    count = bench.commit(pipeline.milestones, gate.opened_at)
    return rules.finish(pipeline, f"{counted(count, 'commit')} on {worker.branch}", now)


def _approve_tests(worker: Worker, pipeline: Pipeline, gate: Gate, bench: Workbench, content: str) -> Step:
    seen = Evidence(tree=content, changed=tuple(bench.changes(pipeline.tree or bench.base_tree, content)))
    if content == gate.subject:
        return rules.delivered(worker, seen, time.time())
    if problem := rules.complaint(pipeline, replace(seen, check_failure=bench.check_failure(content))):
        raise Void(rules.go_to(worker, pipeline, pipeline.stage, f"After an edit by hand, {problem}."))
    raise Void(rules.open_gate(worker, pipeline, "tests", content, gate.title, time.time()))


def _approve_plan(worker: Worker, pipeline: Pipeline, gate: Gate, bench: Workbench) -> Step:
    content, now = pipeline.tree or "", time.time()
    subject = plan_file.subject_of(worker, content)
    if pipeline.stage == "split":
        plan_file.load_graph(worker)
    else:
        plan = read_result(plan_file.plan_path(worker), "plan")
        check = plan.check or worker.spec.check or pipeline.proposed_check
        proposed = None if check == worker.spec.check else check
        pipeline = replace(pipeline, tier=plan.tier, tasks=plan.tasks or (), proposed_check=proposed)
    if subject != gate.subject:
        raise Void(rules.plan_gate(worker, pipeline, subject, now, "it was edited; "))
    if pipeline.stage == "split":
        return rules.finish(pipeline, f"started {counted(_launch(worker, gate), 'worker')}", now, down_when_done=True)
    return _start_building(worker, pipeline, subject, bench)


def _start_building(worker: Worker, pipeline: Pipeline, subject: str, bench: Workbench) -> Step:
    proposed, scaffolds = pipeline.proposed_check, KINDS[pipeline.kind].scaffolds
    # Only now that it is approved may a proposed check be run.
    red = bench.check_failure(pipeline.tree or "", proposed) if proposed else pipeline.red_at_start
    if red == rules.NOT_FOUND and not scaffolds:
        raise EccError("the check's command is not found", f'correct "check" in {plan_file.plan_path(worker)}')
    pipeline = replace(pipeline, proposed_check=None, red_at_start=red)
    if proposed and red and not scaffolds:
        step = rules.plan_gate(worker, pipeline, subject, time.time(), "the check is already red; ")
    else:
        step = rules.start_building(worker, pipeline)
    return replace(step, changes=step.changes | {"spec": replace(worker.spec, check=proposed or worker.spec.check)})


def _launch(worker: Worker, gate: Gate) -> int:
    loaded = plan_file.load_graph(worker, {"sessionName": worker.session_id, "autoMerge": True})
    if not loaded.defaults.is_approved():
        raise EccError(f"the commands in {loaded.defaults.path} are not approved", "run `ecc approve`")
    if worker.target:
        loaded.plan.base_ref = loaded.plan.base_ref or worker.target
    run = hashlib.sha256(f"{worker.uid} {gate.id}".encode()).hexdigest()[:12]  # the same if this is repeated
    env = WorkerFiles(worker.uid).load_environment()
    with Store.open() as store:
        return len(
            accept(
                store, Order(loaded.plan, loaded.agents, worker.repo, env, worker.tmux_socket, run, add=True), wake
            ).uids
        )
