"""Reading the Markdown files that ECC's launchers write."""

import re
from pathlib import Path

from ecc_state.errors import EccError

_MAX_BYTES = 4 * 2**20
_HEADING = re.compile(r"## (.*)|\*\*(.+)\*\*")


def read_lines(path: Path) -> list[str]:
    """Empty if there is no such file."""
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(_MAX_BYTES)
    except (FileNotFoundError, NotADirectoryError):
        return []
    if "\0" in text[:4]:  # as in UTF-16, where no heading would be found
        raise EccError(f"cannot read {path}: it is not UTF-8 text", "save it as UTF-8")
    return text.split("\n")


def sections(lines: list[str], heading: re.Pattern[str] = _HEADING) -> dict[str, list[str]]:
    """The lines under each heading (by default `## Title` or `**Title**`), by its title in lower case."""
    found: dict[str, list[str]] = {}
    body: list[str] = []
    for line in lines:
        if match := heading.fullmatch(line.strip()):
            body = []
            found.setdefault("".join(match.groups("")).strip().removesuffix(":").lower(), body)
        else:
            body.append(line)
    return found


def bullets(lines: list[str]) -> list[str]:
    return [_unticked(line.strip()[2:]) for line in lines if line.strip().startswith(("- ", "* ", "+ "))]


def fields(lines: list[str]) -> dict[str, str]:
    """`- Key: value` bullets, by the key in lower case."""
    matches = (re.fullmatch(r"[-*+] ([A-Za-z ]+):\s*(.+)", line) for line in lines)
    return {match[1].strip().lower(): _unticked(match[2]) for match in matches if match}


def _unticked(text: str) -> str:
    text = text.strip()
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] == "`" else text
