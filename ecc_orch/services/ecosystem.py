"""PM2's ecosystem file."""

import hashlib
import json
from pathlib import Path

from ecc_orch.services.detection import text_of
from ecc_orch.services.service import Service
from ecc_state.errors import EccError
from ecc_state.files import write_atomically

FILE_NAME = "ecosystem.config.cjs"


def app(service: Service, folder: Path) -> dict[str, object]:
    # Through `env`, since PM2 gives a script with a space to a shell, and takes a folder named `go` for the program.
    return {
        "name": service.name,
        "cwd": str(folder),
        "script": "/usr/bin/env",
        "args": list(service.command),
        "interpreter": "none",
        "env": service.environment,
    }


def write(project: Path, services: list[Service], *, force: bool) -> Path:
    path = project / FILE_NAME
    if path.exists() and not force:
        header, _, body = text_of(path).partition("\n")
        if header != _header(body):
            raise EccError(f"will not replace {path}: ecc did not write it, or it was changed", "pass --force")
    apps = json.dumps([app(service, service.folder) for service in services], indent=2)
    body = (
        f'const path = require("path");\n\nconst apps = {apps};\n\n'
        "module.exports = { apps: apps.map((app) => ({ ...app, cwd: path.join(__dirname, app.cwd) })) };\n"
    )
    write_atomically(path.resolve(), f"{_header(body)}\n{body}", mode=0o666)
    return path


def _header(body: str) -> str:
    checksum = hashlib.sha256(body.strip().encode()).hexdigest()[:16]
    return f"// Written by `ecc pm2 --write`, which will not replace it once you edit it. Checksum: {checksum}"
