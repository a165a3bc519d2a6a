"""The Markdown notes that ECC's hooks save about a Claude session, and their aliases."""

import os
import re
from contextlib import suppress
from datetime import date
from itertools import takewhile
from pathlib import Path

from ecc_orch.documents import read_document
from ecc_orch.inspection.conversation import Conversation, text_or_none
from ecc_orch.views.markdown_notes import read_lines, sections
from ecc_state.errors import EccError

_FILE_NAME = re.compile(r"(\d{4}-\d\d-\d\d)(?:-(\w[\w-]*))?-session\.tmp", re.ASCII)
_HEADING = re.compile(r"#{2,} (.*)")


def data_home() -> Path:
    """The folder that ECC's hooks write to, which Cursor projects can move."""
    if chosen := os.environ.get("ECC_AGENT_DATA_HOME", "").strip():
        return Path(os.path.abspath(os.path.expanduser(chosen)))
    projects = filter(None, (os.environ.get("CURSOR_PROJECT_DIR"), os.environ.get("CLAUDE_PROJECT_DIR"), "."))
    project = next((folder for folder in projects if os.path.exists(f"{folder}/.cursor")), ".")
    if (file := Path(project, ".cursor/ecc-agent-data.json")).is_file():
        settings = read_document(file, "settings")
        if configured := text_or_none(settings.get("agentDataHome") or settings.get("ECC_AGENT_DATA_HOME")):
            return Path(os.path.abspath(Path(project, os.path.expanduser(configured.strip()))))
    in_cursor = os.environ.get("CURSOR_VERSION") or os.environ.get("CURSOR_PROJECT_DIR")
    return Path.home() / (".cursor/ecc" if in_cursor else ".claude")


def all_notes(home: Path) -> list[Path]:
    """A note in `session-data` hides one of the same name in the older `sessions`."""
    by_name = {path.name: path for folder in ("sessions", "session-data") for path in (home / folder).glob("*.tmp")}
    return [path for _, path in sorted(by_name.items()) if _short_id(path) is not None]


def answers_to(note: Path, name: str) -> bool:
    if short_id := _short_id(note):
        return short_id.startswith(name) or name in (note.name, note.stem)
    return name in (note.name, note.stem, note.name.removesuffix("-session.tmp"))


def aliased(home: Path, name: str) -> Path | None:
    file = home / "session-aliases.json"
    # A damaged list of aliases must not hide the sessions that can be found by id.
    with suppress(EccError, KeyError, TypeError):
        return Path(read_document(file, "aliases")["aliases"][name]["sessionPath"])
    return None


def read_note(path: Path) -> Conversation:
    short_id = _short_id(path)
    if short_id is None:
        raise EccError(f"cannot read {path} as a session note", "its name must be YYYY-MM-DD[-ID]-session.tmp")
    if not path.is_file():
        raise EccError(f"cannot read the session note {path}: there is no such file")
    lines = read_lines(path)
    under = sections(lines, _HEADING)
    title = next(iter(_captured(r"^#\s(.*)", lines)), None)
    unfinished = _captured(r"[-*+] \[ \](.*)", under.get("in progress", []))
    advice = "\n".join(under.get("notes for next session", [])).strip().partition("\n\n")[0].strip()
    context = _fenced(under.get("context to load", []))
    return Conversation(
        id=short_id or path.stem,
        label=title or path.name,
        folder=_field("Worktree", lines),
        branch=_field("Branch", lines),
        objective=unfinished[0] if unfinished else title or "",
        seed_paths=_captured("(.*)", context),
        summary=_captured(r"[-*+] \[[xX]\](.*)", under.get("completed", [])),
        risks=[advice] if advice else [],
        artifacts={"sessionFile": str(path), "context": "\n".join(context).strip() or None},
    )


def _short_id(path: Path) -> str | None:
    """Empty for a note that has only a date, and None for a file that is not a note."""
    with suppress(ValueError):
        if match := _FILE_NAME.fullmatch(path.name):
            date.fromisoformat(match[1])
            return "" if match[2] in (None, "no-id") else match[2]
    return None


def _captured(pattern: str, lines: list[str]) -> list[str]:
    return [text for line in lines if (match := re.search(pattern, line)) and (text := match[1].strip())]


def _field(name: str, lines: list[str]) -> str | None:
    return next(iter(_captured(rf"\*\*{name}:\*\*(.*)", lines)), None)


def _fenced(lines: list[str]) -> list[str]:
    opening, *rest = "\n".join(lines).strip().split("\n")
    return list(takewhile(lambda line: "```" not in line, rest)) if opening.strip() == "```" else []
