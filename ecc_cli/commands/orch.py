"""`ecc orch`."""

from typing import Annotated

import typer

from ecc_cli.output import NEEDS_OPERATOR, JsonFlag, print_json, print_lines
from ecc_cli.pipelines import AgentOption, CheckOption, ModelOption, NameOption, conclude, run_pipeline
from ecc_cli.plans import ApproveFlag
from ecc_orch.documents import suggest
from ecc_orch.rules.pipeline_kinds import ORCH_KINDS
from ecc_state.errors import EccError
from ecc_state.records import Worker


def command(
    kind: Annotated[str, typer.Argument(metavar="KIND", help=", ".join(ORCH_KINDS))],
    words: Annotated[
        list[str] | None, typer.Argument(metavar="DESCRIPTION", help="For review: a branch or range.")
    ] = None,
    agent: AgentOption = None,
    check: CheckOption = None,
    name: NameOption = None,
    model: ModelOption = None,
    force: ApproveFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Run a gated pipeline: research, plan, Gate 1, test and implement each task, review, Gate 2, commit.

    In a terminal it asks at each gate. Without one it runs to the next gate and exits 2; see `ecc gate`.
    `review` only reviews: the uncommitted work, a branch or a range. It exits 2 unless it approves.

    \b
    Examples:
      ecc orch add-feature "add OAuth2 login with Google" --check "pytest -q"
      ecc orch fix-defect "the total ignores the discount"
      ecc orch review main..HEAD
    """
    if kind not in ORCH_KINDS:
        raise EccError(f'there is no pipeline named "{kind}"', suggest(kind, ORCH_KINDS))
    settings = {"agent": agent, "check": check, "sessionName": name, "model": model}
    worker = run_pipeline(kind, " ".join(words or []), settings, force=force, asks=not as_json)
    if kind == "review":
        _show_review(worker, as_json)
    else:
        conclude(worker, as_json=as_json)


def _show_review(worker: Worker, as_json: bool) -> None:
    from ecc_orch.views.gates import review_document

    review = review_document(worker)
    if as_json:
        print_json(review)
    else:
        again = f"`ecc restart {worker.session_id}` tries again, `ecc down {worker.session_id}` removes it"
        verdict = f"INCOMPLETE: {review['reason']}; {again}" if review["incomplete"] else review["verdict"]
        print_lines([*map(str, worker.pipeline.findings if worker.pipeline else ()), verdict])
    raise typer.Exit(0 if review["verdict"] == "APPROVE" else NEEDS_OPERATOR)
