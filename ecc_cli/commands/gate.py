"""`ecc gate`."""

from typing import Annotated

import typer

from ecc_cli.output import JsonFlag, print_json, print_lines, table
from ecc_cli.pipelines import print_gate, print_how_to_answer
from ecc_orch.operations import answer_gate
from ecc_orch.pipelines.gates import find_gate, open_gates
from ecc_orch.supervisor.client import freshen
from ecc_state.pipelines import Answer
from ecc_state.store import Store

command = typer.Typer(
    help="""See and answer the gates at which pipelines wait. The pipeline then goes on by itself.

    \b
    Examples:
      ecc gate list
      ecc gate revise run-1-3fa2-1 "Leave the GitHub provider out"
      ecc gate approve run-1-3fa2-2 && ecc wait run-1
    """
)

GateId = Annotated[str, typer.Argument(metavar="ID", help="From `ecc gate list`.")]


@command.command("list")
def list_gates(as_json: JsonFlag = False) -> None:
    """List the open gates."""
    with Store.open() as store:
        freshen(store)
        rows = [(gate.id, worker.session_id, gate.kind, gate.title) for worker, gate in open_gates(store)]
    if as_json:
        print_json({"gates": [dict(zip(("id", "session", "kind", "title"), row, strict=True)) for row in rows]})
    else:
        print_lines(table([("GATE", "SESSION", "KIND", "ASKS"), *rows]) if rows else ["No gate is open."])


@command.command()
def show(gate_id: GateId, as_json: JsonFlag = False) -> None:
    """Show the plan or the change that a gate is about."""
    from ecc_orch.views.gates import gate_document

    with Store.open() as store:
        worker, gate = find_gate(store, gate_id)
    if as_json:
        print_json(gate_document(worker, gate))
    else:
        print_gate(worker, gate)
        print_how_to_answer(gate)


@command.command()
def approve(gate_id: GateId, as_json: JsonFlag = False) -> None:
    """Approve exactly what the gate shows. If that has been edited since, a new gate opens instead."""
    _answer(gate_id, Answer("approve"), as_json)


@command.command()
def reject(gate_id: GateId, as_json: JsonFlag = False) -> None:
    """Stop the pipeline. Its work is kept, and `ecc restart` brings it back to this gate."""
    _answer(gate_id, Answer("reject"), as_json)


@command.command()
def revise(gate_id: GateId, text: Annotated[str, typer.Argument(metavar="TEXT")], as_json: JsonFlag = False) -> None:
    """Send the pipeline back with your words."""
    _answer(gate_id, Answer("revise", text), as_json)


def _answer(gate_id: str, answer: Answer, as_json: bool) -> None:
    with Store.open() as store:
        worker = answer_gate(store, gate_id, answer)
    if as_json:
        print_json({"id": gate_id, "answer": answer.verdict, "session": worker.session_id, "state": worker.state})
    elif worker.active:
        print_lines([f"{worker.session_id} goes on; `ecc wait {worker.session_id}` returns when it needs you."])
    else:
        print_lines(
            [f"{worker.session_id} is {worker.state}: {worker.reason or (worker.report and worker.report.summary)}"]
        )
