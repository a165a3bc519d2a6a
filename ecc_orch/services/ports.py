"""Which port each service gets: the description, then .env, a config file, the script's arguments, the default."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ecc_orch.services.description import port_number
from ecc_orch.services.detection import text_of
from ecc_orch.services.service import PORT_IN_SCRIPT, Service

_SOURCES = ("description", ".env", "config", "script", "default")
_ASSIGNMENT = re.compile(r"""^[ \t]*(?:export[ \t]+)?(\w+)[ \t]*=[ \t]*("[^"]*"|'[^']*'|[^#\n]*)""", re.MULTILINE)
_COMMENT = re.compile(r"(?<!\S)//.*|(?<!\S)/\*[\s\S]*?(?:\*/|\Z)")
# Blocks inside the server's, such as `hmr`, have ports of their own, so they are stepped over.
_CONFIG_PORT = re.compile(
    r"\b(?:server|devServer)\s*:\s*\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*?\bport\s*:\s*([0-9]+)",
)


def assign_ports(project: Path, services: list[Service]) -> list[Service]:
    """When two want one port, the stronger source keeps it and the other takes the next that nobody wants."""
    chosen = [service if service.port else _with_own_port(project, service) for service in services]
    wanted = {service.port for service in chosen}
    taken: set[int] = set()
    for source in _SOURCES:
        for index, service in enumerate(chosen):
            if service.port and service.port_source == source:
                if service.port in taken:
                    free = next(p for p in (*range(service.port, 2**16), *range(1024, 2**16)) if p not in wanted)
                    wanted.add(free)
                    chosen[index] = replace(service, port=free, port_source="moved")
                taken.add(service.port)
    return chosen


def _with_own_port(project: Path, service: Service) -> Service:
    for source, text, place in _mentions(project, service):
        return replace(service, port=port_number(text, place), port_source=source)
    return replace(service, port=service.default_port, port_source="default" if service.default_port else None)


def _mentions(project: Path, service: Service) -> Iterator[tuple[str, str, str]]:
    """The source, the text and where it stands, strongest first."""
    folder = project / service.folder
    own_key = re.sub(r"\W", "_", service.name).upper() + "_PORT"
    lookups = [(folder, own_key), (project, own_key), *([] if service.role == "worker" else [(folder, "PORT")])]
    for place, key in lookups:
        for path in (place / ".env.local", place / ".env"):
            value = dict(_ASSIGNMENT.findall(text_of(path))).get(key, "").strip("\"' \t")
            if value and "$" not in value:
                yield ".env", value, f"{key} of {path}"
    for path in sorted(folder.glob(f"{service.kind}.config.*")):
        if found := _CONFIG_PORT.search(_COMMENT.sub("", text_of(path))):
            yield "config", found[1], str(path)
    if found := PORT_IN_SCRIPT.search(service.script or ""):
        yield "script", found[2], str(folder / "package.json")
