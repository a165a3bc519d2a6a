"""Starting services under PM2, and seeing that they came up."""

import json
import shlex
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from ecc_orch.services.ecosystem import app
from ecc_orch.services.service import Service
from ecc_state.errors import EccError

_PM2_SECONDS = 120
_POLL_SECONDS = 0.3


def start(project: Path, services: list[Service], timeout: float) -> None:
    for service in services:
        if not service.exists:
            raise EccError(f"cannot start {service.name}: {missing_script(service)}", "add that script")
    program = shutil.which("pm2") or shutil.which("pm2", path=project / "node_modules/.bin")
    if not program:
        raise EccError("pm2 is not installed", "install it with: npm install -g pm2")
    _pm2(program, "ping")  # the daemon's first words would otherwise land in the list
    earlier = _earlier_copies(project, services, _processes(program))
    freed = {str(process["env"].get("PORT")) for process in earlier if process["status"] == "online"}
    for service in services:
        if service.port and str(service.port) not in freed and _answers(service.port):
            raise EccError(f"cannot start {service.name}: port {service.port} is in use", "give it another port")
    if earlier:  # a restart would keep the old program
        _pm2(program, "delete", *(str(process["pm_id"]) for process in earlier))
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "services.json")
        path.write_text(json.dumps({"apps": [app(service, project / service.folder) for service in services]}))
        _pm2(program, "start", str(path))
    _await_services(program, services, timeout)
    _pm2(program, "save")


def missing_script(service: Service) -> str:
    return f'no package.json here has a script "{service.program[-1]}"'


def _earlier_copies(project: Path, services: list[Service], processes: list[dict[str, Any]]) -> list[dict[str, Any]]:
    folders = {service.name: (project / service.folder).resolve() for service in services}
    earlier = [process for process in processes if process["name"] in folders]
    for process in earlier:
        if Path(process["pm_cwd"]).resolve() != folders[process["name"]]:
            raise EccError(
                f'PM2 already has a service "{process["name"]}", from {process["pm_cwd"]}',
                f"use another name, or remove it with: pm2 delete {process['pm_id']}",
            )
    return earlier


def _await_services(program: str, services: list[Service], timeout: float) -> None:
    deadline = time.monotonic() + timeout
    while True:
        time.sleep(_POLL_SECONDS)
        silent = [service for service in services if service.port and not _answers(service.port)]
        steady = {p["name"] for p in _processes(program) if p["status"] == "online" and not p["restart_time"]}
        for service in services:
            if service.name not in steady:
                raise _failure(service, "ended right after it started")
        if not silent:
            return
        if time.monotonic() > deadline:
            raise _failure(silent[0], f"does not answer on port {silent[0].port} after {timeout:g} s")


def _failure(service: Service, what: str) -> EccError:
    return EccError(f"{service.name} {what}", f"the services stay in PM2; see `pm2 logs {shlex.quote(service.name)}`")


def _answers(port: int) -> bool:
    try:
        socket.create_connection(("localhost", port), timeout=1).close()
    except OSError:
        return False
    return True


def _processes(program: str) -> list[dict[str, Any]]:
    try:
        # Notices, such as one about an older daemon, come before the list.
        return [process["pm2_env"] for process in json.loads(_pm2(program, "jlist").rpartition("\n")[2])]
    except ValueError as error:
        raise EccError("cannot read PM2's list of processes", "see `pm2 jlist`") from error


def _pm2(program: str, *arguments: str) -> str:
    try:
        done = subprocess.run(
            [program, *arguments], stdin=subprocess.DEVNULL, capture_output=True, timeout=_PM2_SECONDS, check=False
        )
    except subprocess.TimeoutExpired as error:
        raise EccError(f"`pm2 {arguments[0]}` did not finish in {_PM2_SECONDS} s") from error
    if done.returncode:
        raise EccError(f"`pm2 {arguments[0]}` failed: {(done.stderr or done.stdout).decode(errors='replace').strip()}")
    return done.stdout.decode(errors="replace").strip()
