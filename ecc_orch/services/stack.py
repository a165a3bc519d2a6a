"""Choosing the services, from a description and the project's files, and the PM2 commands for them."""

import re
import shlex
from dataclasses import replace
from pathlib import Path

from ecc_orch.services.description import parse
from ecc_orch.services.detection import HERE, detect, from_script, npm_scripts
from ecc_orch.services.ports import assign_ports
from ecc_orch.services.service import Service, role_of
from ecc_state.errors import EccError

# Tried in order. The first is also the guess where the project has none of them.
_SCRIPTS_FOR = {"frontend": ("dev", "start", "serve"), "api": ("api", "server", "backend"), "worker": ("worker",)}


def choose(project: Path, description: str) -> list[Service]:
    detected = detect(project)
    if not description.strip():
        if not detected:
            raise EccError(f"found no service in {project}", 'describe them: ecc pm2 "frontend on port 3000, worker"')
        return assign_ports(project, detected)
    wanted, scripts = parse(description), npm_scripts(project)
    names = {each.name for each in wanted}
    chosen: list[Service] = []
    for each in wanted:
        used = [(service.folder, service.program) for service in chosen]
        free = [s for s in detected if (s.folder, s.program) not in used and s.name not in names - {each.name}]
        service = _match(each.name, free, scripts)
        chosen.append(replace(service, name=each.name, port=each.port, port_source="description"))
    return assign_ports(project, chosen)


def _match(name: str, detected: list[Service], scripts: dict[str, str]) -> Service:
    named = next((service for service in detected if service.name == name), None)
    if named and (named.folder == HERE or name not in scripts):
        return named
    if name in scripts:
        return from_script(name, name, scripts[name])
    role = role_of(name)
    alike = [service for service in detected if name == service.kind or (role and role == service.role)]
    if len(alike) > 1:
        raise EccError(f'"{name}" fits several services', f"name one of: {', '.join(s.name for s in alike)}")
    if alike:
        return alike[0]
    usual = _SCRIPTS_FOR[role] if role else (name,)
    script = next((script for script in (f"dev:{name}", f"start:{name}", *usual) if script in scripts), usual[0])
    return from_script(name, script, scripts.get(script))


def is_printed_without_port(service: Service) -> bool:
    """A described npm script of the project's own folder is printed as a plain `npm run`."""
    return service.port_source == "description" and service.folder == HERE and service.program[0] == "npm"


def commands(services: list[Service]) -> list[str]:
    return [*map(_start_command, services), "pm2 save"]


def _start_command(service: Service) -> str:
    if is_printed_without_port(service):
        service = replace(service, port=None)
    # PM2 gives this text to a shell, so it is quoted once for that and once for the user's own.
    text = shlex.join(service.command)
    quoted = f'"{text}"' if re.fullmatch(r"[\w ./:=@,+-]+", text) else shlex.quote(text)
    folder = [] if service.folder == HERE else ["--cwd", shlex.quote(f"./{service.folder}")]
    variables = [f"{key}={value}" for key, value in service.environment.items()]
    return " ".join([*variables, "pm2 start", quoted, "--name", shlex.quote(service.name), *folder])
