"""`ecc session`."""

import typer

from ecc_cli.commands.session import attach, resume, showing, tracking

command = typer.Typer(
    help="""See and manage agents' own sessions: their conversations. `ecc sessions SUBCOMMAND` is the same.

    \b
    Examples:
      ecc session list
      ecc session tokens --agent-brief
      ecc session resume cart
    """
)

command.command()(showing.current)
command.command("list")(showing.list_sessions)
command.command()(showing.info)
command.command()(showing.tokens)
command.command()(tracking.stop)
command.command()(attach.attach)
command.command()(tracking.adopt)
command.command()(resume.resume)
