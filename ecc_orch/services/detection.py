"""Finding services in a project's files. Nothing is run."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from ecc_orch.documents import MAX_BYTES, read_document
from ecc_orch.services.description import is_usable_name
from ecc_orch.services.service import Service, role_of

HERE = Path()

_PLACES = ("*", "apps/*", "packages/*", "services/*")
_NOT_SERVICES = {"node_modules", "venv", "vendor", "dist", "build", "test", "tests", "examples"}
_FRONTENDS = {"next": 3000, "nuxt": 3000, "vite": 5173}
_NODE_SERVERS = {"express", "fastify", "koa", "hono", "@nestjs/core"}
_PYTHON_ENTRIES = ("main.py", "app.py", "server.py", "app/main.py", "app/__init__.py", "src/main.py")
_PYTHON_APP = re.compile(r"^(\w+)(?: *: *[\w.]+)? *= *(?:\w+\.)?(FastAPI|Flask)\(", re.MULTILINE)


def detect(project: Path) -> list[Service]:
    services: dict[str, Service] = {}
    for folder in _folders(project):
        for service in (*_node(project, folder), *_python(project, folder), *_go(project, folder)):
            name = base = service.name if is_usable_name(service.name) else service.kind
            count = 1
            while name in services:
                count += 1
                name = f"{base}-{count}"
            services[name] = replace(service, name=name)
    return list(services.values())


def text_of(path: Path) -> str:
    """Empty if there is no such file. Only ASCII is looked for, so a comment in another encoding does no harm."""
    if not path.is_file():
        return ""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(MAX_BYTES)


def npm_scripts(folder: Path) -> dict[str, str]:
    return {name: text for name, text in _section(folder, "scripts").items() if isinstance(text, str)}


def from_script(name: str, script: str, text: str | None, folder: Path = HERE) -> Service:
    """`text` is None for a script that the project does not have."""
    return Service(name, "assumed" if text is None else "node", folder, ("npm", "run", script), role_of(name), text)


def _section(folder: Path, key: str) -> dict[str, Any]:
    path = folder / "package.json"
    section = read_document(path, "package file").get(key) if path.is_file() else None
    return section if isinstance(section, dict) else {}


def _folders(project: Path) -> Iterator[Path]:
    yield HERE
    for place in _PLACES:
        for path in sorted(project.glob(place)):
            skipped = path.name.startswith(".") or path.name in _NOT_SERVICES
            if not skipped and path.is_dir() and os.access(path, os.R_OK | os.X_OK):
                yield path.relative_to(project)


def _backend(kind: str, folder: Path, port: int, *program: str, port_flag: tuple[str, ...] = ()) -> Service:
    name = folder.name.lower() or "api"
    is_worker = role_of(name) == "worker"
    role, default = ("worker", None) if is_worker else ("api", port)
    return Service(name, kind, folder, program, role, port_flag=port_flag, default_port=default)


def _node(project: Path, folder: Path) -> Iterator[Service]:
    path = project / folder
    if not (path / "package.json").is_file():
        return
    scripts = npm_scripts(path)
    packages = {*_section(path, "dependencies"), *_section(path, "devDependencies")}
    main = next((name for name in ("dev", "start", "serve") if name in scripts), None)
    kind = next((name for name in _FRONTENDS if any(path.glob(f"{name}.config.*"))), None)
    kind = kind or next((name for name in _FRONTENDS if main and scripts[main].split()[:1] == [name]), None)
    kind = kind or ("cra" if "react-scripts" in packages else None)
    extras = [name for name in ("api", "server", "worker") if folder == HERE and name in scripts]
    if kind and main:
        found = from_script(folder.name.lower() or "frontend", main, scripts[main], folder)
        yield replace(found, kind=kind, role="frontend", default_port=_FRONTENDS.get(kind, 3000))
    elif (role_of(folder.name) in ("api", "worker") or packages & _NODE_SERVERS) and not {"api", "server"} & {*extras}:
        entry = next((name for name in ("server.js", "index.js", "src/index.js") if (path / name).is_file()), None)
        if main:
            yield replace(_backend("node", folder, 3000, "npm", "run", main), script=scripts[main])
        elif entry:
            yield _backend("node", folder, 3000, "node", entry)
    for name in extras:
        yield replace(from_script(name, name, scripts[name]), default_port=None if name == "worker" else 3000)


def _python(project: Path, folder: Path) -> Iterator[Service]:
    path = project / folder
    if not any((path / name).is_file() for name in ("requirements.txt", "pyproject.toml")):
        return
    environments = (place / name / "bin/python" for place in (path, project) for name in (".venv", "venv"))
    python = next((os.path.relpath(found, path) for found in environments if found.exists()), "python3")
    if (path / "manage.py").is_file():
        yield _backend("django", folder, 8000, python, "manage.py", port_flag=("runserver",))
        return
    sources = {entry: text_of(path / entry) for entry in _PYTHON_ENTRIES}
    for entry, source in sources.items():
        if app := _PYTHON_APP.search(source):
            target = f"{entry.removesuffix('.py').removesuffix('/__init__').replace('/', '.')}:{app[1]}"
            runner = ("uvicorn", target) if app[2] == "FastAPI" else ("flask", "--app", target, "run")
            yield _backend(app[2].lower(), folder, 8000, python, "-m", *runner, port_flag=("--port",))
            return
    for entry, source in sources.items():
        if re.search("""["']PORT["']""", source) or (source and role_of(folder.name) == "worker"):
            yield _backend("python", folder, 8000, python, entry)
            return


def _go(project: Path, folder: Path) -> Iterator[Service]:
    path = project / folder
    mains = sorted(path.glob("cmd/*/main.go"))
    is_module = (path / "go.mod").is_file()
    if (path / "main.go").is_file():
        yield _backend("go", folder, 8080, "go", "run", "." if is_module else "main.go")
    elif is_module and len(mains) == 1:
        yield _backend("go", folder, 8080, "go", "run", f"./cmd/{mains[0].parent.name}")
