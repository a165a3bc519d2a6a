"""Following a pipeline from a command, and asking at its gates."""

from collections.abc import Iterator
from typing import Annotated, Any, NoReturn

import typer

from ecc_cli.acting import launch, reassuring
from ecc_cli.output import NEEDS_OPERATOR, can_ask, note, print_json, print_lines
from ecc_cli.plans import get_approval
from ecc_cli.worker_table import print_workers
from ecc_orch.operations import answer_gate
from ecc_orch.pipelines import gates
from ecc_orch.pipelines.start import pipeline_order
from ecc_orch.requests import changes
from ecc_orch.rules.progress import can_go_on_unaided
from ecc_orch.supervisor import client
from ecc_orch.views.workers import describe
from ecc_state import workers
from ecc_state.errors import EccError
from ecc_state.pipelines import Answer, Gate
from ecc_state.records import Worker
from ecc_state.store import Row, Store

AgentOption = Annotated[str | None, typer.Option(help="The agent. By default that of .ecc.toml, or claude.")]
CheckOption = Annotated[str | None, typer.Option(help="The command that runs the tests.")]
NameOption = Annotated[str | None, typer.Option(help="The session's name.")]
ModelOption = Annotated[str | None, typer.Option(help="The agent's model.")]


def run_pipeline(kind: str, words: str, settings: dict[str, Any], *, force: bool, asks: bool) -> Worker:
    """Returns when it has ended or needs the operator. If it `asks` and there is a terminal, gates are asked there."""
    order, loaded = pipeline_order(kind, words, {key: value for key, value in settings.items() if value is not None})
    get_approval(loaded.defaults, force=force)
    (worker,), started = launch(order)
    if not started:
        raise typer.Exit(1)
    with Store.open() as store, reassuring():
        while True:
            worker = _follow(store, worker)
            gate = gates.open_gate_of(worker)
            if not (gate and asks and can_ask() and _ask(store, worker, gate)):
                return worker


def _follow(store: Store, worker: Worker) -> Worker:
    told = None
    for _ in changes(store, client.sync):
        worker = workers.get(store, worker.uid)
        pipeline = worker.pipeline
        if not can_go_on_unaided(worker):
            break
        if (
            pipeline
            and worker.active
            and not pipeline.gate
            and told != (place := (pipeline.stage, pipeline.task_index, pipeline.retries))
        ):
            told = place
            task = (
                f" {pipeline.task_index + 1}/{len(pipeline.tasks)}" if pipeline.stage in ("test", "implement") else ""
            )
            note(
                f"{worker.session_id}: {pipeline.stage}{task}"
                + (f", again: {pipeline.complaint}" if pipeline.complaint else "")
            )
    return worker


def _ask(store: Store, worker: Worker, gate: Gate) -> bool:
    """False if the operator leaves it for later."""
    print_gate(worker, gate)
    while (choice := typer.prompt("approve, revise, reject or later", err=True).strip().lower()) != "later":
        if choice not in ("approve", "revise", "reject"):
            note("Type one of those four words.")
            continue
        try:
            answer_gate(
                store,
                gate.id,
                Answer(choice, typer.prompt("What should change", err=True) if choice == "revise" else ""),
            )
        except EccError as error:
            note(error.message)
        return True
    return False


def print_gate(worker: Worker, gate: Gate) -> None:
    from ecc_orch.views.gates import gate_document

    print_lines(gate_lines(gate_document(worker, gate)))


def gate_lines(gate: Row) -> Iterator[str]:
    number = {"plan": "Gate 1", "commit": "Gate 2"}.get(gate["kind"], "Gate")
    yield f"{number} {gate['id']}: {gate['title']}"
    yield from (line.expandtabs() for line in gate.get("diff", "").splitlines())
    for title, key in (("Research", "research"), ("Tier", "tier"), ("Check", "check"), ("Plan file", "planFile")):
        yield from [f"{title}: {' '.join(gate[key].split())}"] if gate.get(key) else []
    for position, task in enumerate(gate.get("tasks", []), 1):
        first, *rest = f"{task['title']}\n{task.get('detail', '')}".strip().splitlines()
        yield f"  {position}. {first}" + (
            f" (after {', '.join(map(str, task['dependsOn']))})" if task.get("dependsOn") else ""
        )
        yield from (f"     {line}" for line in rest if line)
    for title, key in (("Commit", "commits"), ("Finding", "findings"), ("Warning", "warnings")):
        yield from (f"{title}: {line}" for line in gate.get(key, []))


def print_how_to_answer(gate: Gate) -> None:
    print_lines(
        [f"Answer with: ecc gate approve {gate.id} | ecc gate revise {gate.id} TEXT | ecc gate reject {gate.id}"]
    )


def conclude(worker: Worker, *, as_json: bool) -> NoReturn:
    """Say where it stands. Exits 0 if it has completed, and otherwise 2."""
    from ecc_orch.views.gates import gate_document

    gate = gates.open_gate_of(worker)
    if as_json:
        print_json(
            {"session": worker.session_id, "worker": describe(worker), "gate": gate and gate_document(worker, gate)}
        )
    elif gate:
        print_gate(worker, gate)
        print_how_to_answer(gate)
    elif worker.state == "completed" and worker.report:
        print_lines([f"{worker.session_id}: {worker.report.summary}. `ecc merge {worker.session_id}` lands the work."])
    else:
        print_workers([worker], as_json=False)
        note(f"{worker.reason}; `ecc restart {worker.session_id}` takes it up again")
    raise typer.Exit(0 if worker.state == "completed" else NEEDS_OPERATOR)
