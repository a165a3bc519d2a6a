"""Acting on the operator's answer at a gate. An approval holds only for exactly what the gate showed."""

import hashlib
import time

from msgspec.structs import replace

from ecc_orch.launch.accept import accept
from ecc_orch.launch.order import Order
from ecc_orch.pipelines import plan_file
from ecc_orch.pipelines.results import read_result
from ecc_orch.pipelines.workbench import Workbench
from ecc_orch.rules import pipeline as rules
from ecc_orch.rules.pipeline import Evidence
from ecc_orch.rules.pipeline_kinds import KINDS
from ecc_orch.rules.steps import Step, ended
from ecc_orch.supervisor.checks import check_failure
from ecc_orch.supervisor.wake import wake
from ecc_orch.worker_files import WorkerFiles
from ecc_state.errors import EccError
from ecc_state.pipelines import Gate, Pipeline
from ecc_state.records import Worker
from ecc_state.store import Store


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
            step = _approve(worker, pipeline, gate)
    except Void as void:
        step, status = void.step, "void"
    return replace(step, decides=(gate, status, answer.words))


def _revise(worker: Worker, pipeline: Pipeline, gate: Gate, words: str) -> Step:
    bench = Workbench(worker)
    if gate.kind == "tests":
        bench.go_back_to(pipeline.tree or bench.base_tree)
        return rules.go_to(worker, pipeline, pipeline.stage, words)
    pipeline = replace(pipeline, tree=bench.keep("gate"), fix_rounds=0)  # with whatever the operator has edited
    if gate.kind == "commit":
        bench.go_back_to(pipeline.tree or "")
    return rules.go_to(worker, pipeline, "fix" if gate.kind == "commit" else pipeline.stage, words)


def _approve(worker: Worker, pipeline: Pipeline, gate: Gate) -> Step:
    bench, now = Workbench(worker), time.time()
    content = bench.keep("gate")
    if gate.kind == "plan":
        return _approve_plan(worker, replace(pipeline, tree=content), gate, bench)
    if content != gate.subject:
        raise Void(_after_edit(worker, pipeline, gate, bench, content))
    if gate.kind == "tests":
        return rules.delivered(worker, Evidence(tree=content), now)
    count = bench.commit(pipeline.milestones, gate.opened_at)
    return rules.finish(pipeline, f"{count} commits on {worker.branch}", now)


def _after_edit(worker: Worker, pipeline: Pipeline, gate: Gate, bench: Workbench, content: str) -> Step:
    """The edit must pass the check, and at Gate 2 the review, like anything else."""
    failure = check_failure(worker)
    bench.go_back_to(content)
    if failure:
        stage, asked = (
            "fix" if gate.kind == "commit" else pipeline.stage,
            f"After an edit by hand, the check {failure}.",
        )
        return rules.go_to(worker, replace(pipeline, tree=content) if gate.kind == "commit" else pipeline, stage, asked)
    if gate.kind == "tests":
        return rules.open_gate(worker, pipeline, "tests", content, gate.title, time.time())
    return rules.review_again(
        worker, rules.with_milestone(replace(pipeline, tree=content), "chore", "apply edits made by hand")
    )


def _approve_plan(worker: Worker, pipeline: Pipeline, gate: Gate, bench: Workbench) -> Step:
    content, now = pipeline.tree or "", time.time()
    subject = plan_file.subject_of(worker, content)
    if pipeline.stage == "split":
        plan_file.load_graph(worker)
        if subject != gate.subject:
            raise Void(rules.plan_gate(worker, pipeline, subject, now, "it was edited; "))
        return rules.finish(pipeline, f"started {_launch(worker, gate)} workers", now, down_when_done=True)
    plan = read_result(plan_file.plan_path(worker), "plan")
    check = plan.check or worker.spec.check or pipeline.proposed_check
    pipeline = replace(pipeline, tier=plan.tier, tasks=plan.tasks or ())
    if subject != gate.subject:
        raise Void(
            rules.plan_gate(
                worker,
                replace(pipeline, proposed_check=None if check == worker.spec.check else check),
                subject,
                now,
                "it was edited; ",
            )
        )
    approved = replace(worker, spec=replace(worker.spec, check=check))
    if check != worker.spec.check:  # only now may it be run
        pipeline = replace(pipeline, proposed_check=None, red_at_start=check_failure(approved))
    bench.go_back_to(content)
    newly_red = check != worker.spec.check and pipeline.red_at_start and not KINDS[pipeline.kind].scaffolds
    step = (
        rules.plan_gate(worker, pipeline, subject, now, "the check is already red; ")
        if newly_red
        else rules.start_building(worker, pipeline)
    )
    return replace(step, changes=step.changes | {"spec": approved.spec})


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
