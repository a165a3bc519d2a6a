"""`ecc report`."""

from typing import Annotated

import typer

from ecc_orch.lookup import one_worker
from ecc_orch.reports import report_for, report_from_inside
from ecc_orch.requests import as_they_settle
from ecc_orch.supervisor import client
from ecc_state.clock import now_iso
from ecc_state.records import Report
from ecc_state.store import Store

_RECORDING_SECONDS = 5


def command(
    summary: Annotated[str, typer.Option(help="What was done, and what is left.")],
    name: Annotated[str | None, typer.Argument(metavar="[WORKER]", help="Not needed inside a worker.")] = None,
    blocked: Annotated[
        bool, typer.Option("--blocked", help="The task could not be done; it counts as failed.")
    ] = False,
    result: Annotated[str | None, typer.Option(help="Inside a pipeline: the step's result, as JSON.")] = None,
) -> None:
    """End an interactive task with a report. The agent runs this itself, or you run it on its behalf.

    A headless worker ends when its program exits; its report is kept until then.

    \b
    Examples:
      ecc report --summary "Added the route and its tests"
      ecc report login/api --blocked --summary "Needs the staging password"
    """
    report = Report(summary, blocked, now_iso())
    if name is None:
        report_from_inside(report, result)
    else:
        with Store.open() as store:
            client.freshen(store)
            worker = one_worker(store, name)
            report_for(worker, report)
            client.sync()
            list(
                as_they_settle(
                    store,
                    [worker],
                    lambda w: w.report is not None and w.report.at == report.at,
                    client.sync,
                    _RECORDING_SECONDS,
                )
            )
    print("Reported as blocked." if blocked else "Reported.")
