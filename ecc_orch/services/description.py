"""Reading a description such as "start frontend on port 3000, API on port 8000, worker queue"."""

import re
from dataclasses import dataclass

from ecc_state.errors import EccError
from ecc_state.text import one_line, shorten

MAX_NAME_BYTES = 100  # PM2 names log files after the service

_EXAMPLE = 'write it like: "frontend on port 3000, API on port 8000, worker"'
_BETWEEN_SERVICES = re.compile(r"[,;\n]|(?<!\S)(?:and|plus|then|&|\+)(?!\S)")
# A bare number is a port only at the end: "api 8000", but not "2 workers".
_PORT = re.compile(r"(?:(?<!\S)(?:port[\s:=]*|(?:on|at)\s+|(?=[0-9]+$))|(?:\blocalhost)?:\s?)(-?[0-9]+)(?!\S)")
_FILLER = {"start", "run", "launch", "please", "also", "a", "an", "the", "my", "our", "on", "at", "with", "listening"}
# These only name a service when nothing else does: "worker queue" is the worker, and "queue" the queue.
_GENERIC = {"queue", "server", "service", "process", "app", "dev", "background"}


@dataclass(frozen=True)
class Wanted:
    name: str
    port: int | None


def parse(description: str) -> list[Wanted]:
    clauses = map(_read_clause, _BETWEEN_SERVICES.split(description.lower()))
    wanted = [clause for clause in clauses if clause]
    if not wanted:
        raise EccError("the description names no service", _EXAMPLE)
    names: set[str] = set()
    ports: set[int | None] = set()
    for service in wanted:
        if service.name in names:
            raise EccError(f'the description names "{service.name}" twice', "give each service its own name")
        if service.port and service.port in ports:
            raise EccError(f"the description gives port {service.port} to two services", "give each its own port")
        names.add(service.name)
        ports.add(service.port)
    return wanted


def port_number(text: str, source: str) -> int:
    if not (re.fullmatch("[0-9]{1,5}", text) and 0 < int(text) < 2**16):
        raise EccError(f'"{shorten(text, 40)}" in {source} is not a port', "use a number from 1 to 65535")
    return int(text)


def is_usable_name(name: str) -> bool:
    """PM2 reads a number as an id, `all` as every process, a dash as an option and a slash as a pattern."""
    reserved = name == "all" or name.isdigit() or name.startswith(("-", "/"))
    return (
        bool(name) and not reserved and one_line(name) == name and len(name.encode(errors="replace")) <= MAX_NAME_BYTES
    )


def _read_clause(clause: str) -> Wanted | None:
    clause = re.sub(r"\(((?:on |port |:)*[0-9]+)\)", r" \1 ", clause).strip().rstrip(".!")
    shown = shorten(clause, 60)
    ports = _PORT.findall(clause)
    words = [word for word in _PORT.sub(" ", clause).split() if word not in _FILLER]
    if len(ports) > 1:
        raise EccError(f'"{shown}" has more than one port', "put a comma between services")
    if "port" in words:
        raise EccError(f'"{shown}" has no port number', _EXAMPLE)
    if not words:
        if ports:
            raise EccError(f'"{shown}" has a port but no service', _EXAMPLE)
        return None
    name = "-".join([word for word in words if word not in _GENERIC] or words[-1:])
    if not is_usable_name(name):
        raise EccError(
            f'PM2 cannot call a service "{shorten(name, 60)}"',
            f"use up to {MAX_NAME_BYTES} bytes of printable text, not `all`, a number, or starting with - or /",
        )
    return Wanted(name, port_number(ports[0], "the description") if ports else None)
