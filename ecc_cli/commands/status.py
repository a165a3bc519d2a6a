"""`ecc status`."""

from pathlib import Path
from typing import Annotated

import typer

from ecc_cli.output import NEEDS_OPERATOR, JsonFlag, as_json, write_report
from ecc_cli.status_report import MarkdownReport, TextReport
from ecc_cli.stores import DbOption, open_store
from ecc_orch.views.status import status
from ecc_state.errors import EccError


def command(
    db: DbOption = None,
    json_wanted: JsonFlag = False,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print Markdown.")] = False,
    write: Annotated[Path | None, typer.Option(help="Also save the JSON or Markdown to this file.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=10**9, help="How many entries to list in each section.")] = 5,
    exit_code: Annotated[bool, typer.Option("--exit-code", help="Exit 2 unless readiness is ok.")] = False,
) -> None:
    """Show readiness, active sessions, skill runs, installs, governance events, work items and epics.

    \b
    Examples:
      ecc status
      ecc status --markdown --write docs/status.md
      ecc status --exit-code || echo "something needs attention"
    """
    if json_wanted and markdown:
        raise EccError("--json and --markdown cannot be combined", "choose one")
    if write and not (json_wanted or markdown):
        raise EccError("--write requires --json or --markdown")
    with open_store(db, shows_workers=True) as store:
        document = status(store, limit)
    report = MarkdownReport if markdown else TextReport
    text = as_json(document) if json_wanted else "\n".join(report(document, limit).lines())
    if write:
        write_report(write, text + "\n")
    print(text)
    if exit_code and document["readiness"]["status"] != "ok":
        raise typer.Exit(NEEDS_OPERATOR)
