"""`ecc agent`."""

import shutil

import typer

from ecc_cli.output import JsonFlag, print_json, print_lines, table
from ecc_orch.agents.registry import ALIASES
from ecc_orch.config import load_config
from ecc_orch.conversations.formats import TITLES
from ecc_state.store import Row

command = typer.Typer(
    help="""See the agents that ecc knows.

    \b
    Examples:
      ecc agent list
    """
)


@command.command("list")
def list_agents(as_json: JsonFlag = False) -> None:
    """List the built-in agents and those of your config. Only built-in ones have conversations to track."""
    agents: list[Row] = [
        {
            "name": name,
            "title": title,
            "aliases": [alias for alias, meant in ALIASES.items() if meant == name],
            "builtIn": True,
            "command": shutil.which(name),
        }
        for name, title in TITLES.items()
    ] + [
        {"name": name, "title": "from your config", "aliases": [], "builtIn": False, "command": line}
        for name, line in load_config().agent_commands().items()
    ]
    if as_json:
        print_json({"agents": agents})
        return
    rows = [
        (", ".join([one["name"], *one["aliases"]]), one["title"], one["command"] or "not installed") for one in agents
    ]
    print_lines(table([("NAME", "AGENT", "COMMAND"), *rows]))
