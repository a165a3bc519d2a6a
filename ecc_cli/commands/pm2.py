"""`ecc pm2`."""

from pathlib import Path
from typing import Annotated

import typer

from ecc_cli.output import JsonFlag, note, print_json, print_lines
from ecc_orch.services import ecosystem, stack, starting
from ecc_orch.services.service import Service


def command(
    description: Annotated[
        list[str] | None, typer.Argument(help="The services, in plain words. Without it, they are detected.")
    ] = None,
    write: Annotated[bool, typer.Option("--write", help=f"Write {ecosystem.FILE_NAME}.")] = False,
    force: Annotated[bool, typer.Option("--force", help="With --write, replace a file you made or changed.")] = False,
    start: Annotated[bool, typer.Option("--start", help="Start the services, and wait for their ports.")] = False,
    timeout: Annotated[float, typer.Option(min=0, help="Seconds that --start waits for the ports.")] = 60,
    json: JsonFlag = False,
) -> None:
    """Print the PM2 commands for the services of the project in this folder. Only --start starts them.

    \b
    Examples:
      ecc pm2 start frontend on port 3000, API on port 8000, worker queue
      ecc pm2 --write
      ecc pm2 "api on port 8000" --start
    """
    project = Path.cwd()
    services = stack.choose(project, " ".join(description or []))
    written = ecosystem.write(project, services, force=force) if write else None
    if written:
        note(f"Wrote {written}. Run it with: pm2 start {written.name}")
    if start:
        starting.start(project, services, timeout)
    _warn(services, ports_applied=write or start)
    if json:
        print_json(
            {
                "services": list(map(_document, services)),
                "commands": stack.commands(services),
                "ecosystemFile": written and str(written),
                "started": start,
            }
        )
    elif start:
        print_lines(f"Started {each.name}" + (f" on port {each.port}" if each.port else "") for each in services)
    else:
        print_lines(stack.commands(services))


def _warn(services: list[Service], *, ports_applied: bool) -> None:
    for service in services:
        if not service.exists:
            note(f"note: the command for {service.name} is a guess: {starting.missing_script(service)}")
        if service.port_source == "moved":
            note(f"note: {service.name} gets port {service.port}, since another service has its usual one")
    if not ports_applied and any(map(stack.is_printed_without_port, services)):
        note("note: a plain `npm run` keeps the script's own port; --write and --start pass on the ports you gave")


def _document(service: Service) -> dict[str, object]:
    return {
        "name": service.name,
        "kind": service.kind,
        "cwd": str(service.folder),
        "command": service.command,
        "env": service.environment,
        "port": service.port,
        "portSource": service.port_source,
    }
