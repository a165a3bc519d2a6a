"""`ecc multi`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from ecc_cli.acting import launch
from ecc_cli.commands.wait import wait_and_exit
from ecc_cli.output import JsonFlag, note, print_json, print_lines
from ecc_cli.pipelines import AgentOption, CheckOption, ModelOption, NameOption, conclude, run_pipeline
from ecc_cli.plans import ApproveFlag, get_approval
from ecc_orch.launch.order import order_from_here
from ecc_orch.pipelines.plan_file import load_graph, overlaps, plan_path
from ecc_orch.plans.plan import load_plan
from ecc_state.records import Worker

command = typer.Typer(
    help="""Have an agent split an objective into tasks for many agents, and run them.

    \b
    Examples:
      ecc multi plan "Add OAuth2 login with Google, GitHub and email"
      ecc multi execute .orchestration/run-1/multi-plan/plan.json
      ecc multi backend "Add rate limits to the API" --check "pytest -q"
    """
)


def _split(
    context: typer.Context,
    words: Annotated[list[str], typer.Argument(metavar="OBJECTIVE", help="What is wanted.")],
    agent: AgentOption = None,
    check: CheckOption = None,
    name: NameOption = None,
    model: ModelOption = None,
    force: ApproveFlag = False,
    as_json: JsonFlag = False,
) -> None:
    settings = {"agent": agent, "check": check, "sessionName": name, "model": model}
    worker = run_pipeline(f"multi-{context.info_name}", " ".join(words), settings, force=force, asks=not as_json)
    if worker.state != "completed":
        conclude(worker, as_json=as_json)
    if context.info_name == "plan":
        _show_plan(worker, as_json)
    else:
        wait_and_exit(worker.session_id, None, as_json)


def _show_plan(worker: Worker, as_json: bool) -> None:
    loaded, path = load_graph(worker), plan_path(worker)
    if as_json:
        print_json(
            {
                "planFile": str(path),
                "workers": [task.name for task in loaded.plan.workers],
                "warnings": overlaps(loaded),
            }
        )
        return
    lines = [
        f"{task.name}: {task.task.splitlines()[0]}" + "".join(f" (after {name})" for name in task.depends_on)
        for task in loaded.plan.workers
    ]
    print_lines(
        [
            *lines,
            *(f"Warning: {warning}" for warning in overlaps(loaded)),
            f"Edit it if you like, then: ecc multi execute {shlex.quote(str(path))}",
        ]
    )


command.command("plan", help="Write an editable plan, with dependencies and a file scope for each task.")(_split)


@command.command()
def execute(
    plan_file: Annotated[Path, typer.Argument(metavar="PLAN", help="From `ecc multi plan`, or any plan.")],
    force: ApproveFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Run a plan and wait for it, as `ecc run --wait` does. `ecc merge` then lands it."""
    loaded = load_plan(plan_file)
    get_approval(loaded.defaults, force=force)
    for warning in overlaps(loaded):
        note(f"warning: {warning}")
    started, all_started = launch(order_from_here(loaded))
    if not all_started:
        raise typer.Exit(1)
    note(f"The session is {started[0].session_id}; `ecc merge {started[0].session_id}` lands it.")
    wait_and_exit(started[0].session_id, None, as_json)


for _name, _focus in {"backend": "the backend", "frontend": "the frontend", "workflow": "the whole stack"}.items():
    command.command(_name, help=f"Plan for {_focus}, wait for your approval, then run the tasks and merge them.")(
        _split
    )
