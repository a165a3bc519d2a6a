"""One service, and how its port gets to it."""

import re
from dataclasses import dataclass
from pathlib import Path

# A port that an npm script fixes: `PORT=4000 node .`, `vite --port 4000`, `next dev -p 4000`.
PORT_IN_SCRIPT = re.compile(r"(?<!\S)(PORT=|--port[= ]+|-p +)([0-9]+)(?![^\s;&|])")
# These servers ignore $PORT. npm adds arguments at the end, so only a script's last command counts.
_NEEDS_FLAG = re.compile(r"(?:^|[\s/])(vite|astro|ng serve|webpack serve|uvicorn|flask)(?: [^;&|]*)?$")

_ROLES = {
    "frontend": ("frontend", "front-end", "web", "ui", "client", "site", "vite", "next", "nuxt", "react"),
    "api": ("api", "backend", "back-end", "server", "express", "fastapi", "flask", "django"),
    "worker": ("worker", "workers", "queue", "jobs"),
}


def role_of(name: str) -> str | None:
    return next((role for role, names in _ROLES.items() if name in names), None)


@dataclass(frozen=True)
class Service:
    name: str
    kind: str
    folder: Path  # relative to the project
    program: tuple[str, ...]
    role: str | None = None
    script: str | None = None  # the text of the npm script that `program` runs
    port_flag: tuple[str, ...] = ()
    default_port: int | None = None
    port: int | None = None
    port_source: str | None = None

    @property
    def exists(self) -> bool:
        return self.kind != "assumed"

    @property
    def environment(self) -> dict[str, str]:
        unbuffered = {"PYTHONUNBUFFERED": "1"} if self.kind in ("python", "fastapi", "flask", "django") else {}
        return unbuffered | ({"PORT": str(self.port)} if self.port else {})

    @property
    def command(self) -> tuple[str, ...]:
        """The program, with whatever it needs besides $PORT to listen on the port."""
        if self.port is None:
            return self.program
        if self.script is None:
            return (*self.program, *self.port_flag, str(self.port)) if self.port_flag else self.program
        if fixed := PORT_IN_SCRIPT.search(self.script):
            if fixed[2] == str(self.port):
                return self.program
            # Nothing from outside overrides `PORT=4000 node .`, so run the script's text with the number changed.
            return ("npm", "exec", "--call", PORT_IN_SCRIPT.sub(rf"\g<1>{self.port}", self.script, count=1))
        if server := _NEEDS_FLAG.search(self.script.strip()):
            return (*self.program, "--", "--port", str(self.port), *(["--strictPort"] if server[1] == "vite" else []))
        return self.program
