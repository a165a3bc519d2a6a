"""`ecc epic`."""

import typer

from ecc_cli.commands.epic import backlog, completion, ownership, run

command = typer.Typer(
    help="""Share GitHub issues that are labelled "epic" among operators and agents, and carry them out.

    \b
    Examples:
      ecc epic list
      ecc epic run 12 --agent claude --headless --check "pytest -q"
      ecc epic validate 12 && ecc epic review 12 && ecc epic publish 12 --pr
    """
)

command.command("list")(backlog.list_epics)
command.command()(ownership.claim)
command.command()(ownership.release)
command.command()(run.decompose)
command.command()(run.run)
command.command()(completion.validate)
command.command()(completion.review)
command.command()(completion.publish)
command.command()(backlog.sync)
command.command()(backlog.unblock)
