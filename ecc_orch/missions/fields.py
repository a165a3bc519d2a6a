"""The seven fields of a mission's report, to and from text.

They travel as sections of the worker's summary. So they are masked, stored and shown to dependents like any report.
"""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ecc_orch.documents import read_document
from ecc_state.errors import EccError
from ecc_state.records import Report
from ecc_state.text import shorten

TITLES = {
    "files_changed": "Files changed",
    "what_done": "What is done",
    "what_open": "What is open",
    "what_tested": "What is tested",
    "what_untested": "What is untested",
    "next_steps": "Next steps",
    "errors_encountered": "Errors encountered",
}
MAX_FIELD_LENGTH = 10_000
_MAX_RESULT_BYTES = 2**20
_START, _END = "---DEVFLEET-REPORT-START---", "---DEVFLEET-REPORT-END---"
_HEADING = re.compile(r"(?:#{1,4} |\*\*)?(?P<title>[A-Za-z_'’ &]{4,30})(?:\*\*)?(?::(?:\*\*)?(?P<rest>.*))?")


def _plain(title: str) -> str:
    """The same for `what_untested`, "What is untested" and "What's NOT Tested"."""
    words = re.sub(r"['’]s\b| (is|was)\b", "", title.lower()).replace("not ", "un")
    return re.sub(r"[^a-z]", "", words)


_FIELDS = {_plain(name): name for name in TITLES} | dict.fromkeys(("errors", "errorsblockers"), "errors_encountered")


def with_result(report: Report | None, result_file: Path) -> Report | None:
    """The report, with the fields that were handed in as a result."""
    try:
        small = result_file.is_file() and result_file.stat().st_size <= _MAX_RESULT_BYTES
        given = _of_document(read_document(result_file, "result") if small else None)
    except (OSError, EccError):
        return report
    if not given:
        return report
    sections = [f"## {TITLES[name]}\n{text}" for name, text in given.items()]
    summary = "\n\n".join([report.summary, *sections] if report else sections)
    return replace(report or Report(""), summary=summary)


def marked(output: str) -> dict[str, str]:
    """The fields between the last pair of DevFleet's markers."""
    before, found, _ = output.rpartition(_END)
    _, started, inside = before.rpartition(_START)
    if not (found and started):
        return {}
    with suppress(ValueError, RecursionError):
        return _of_document(json.loads(inside))
    return _of_sections(inside)


def parse(text: str) -> dict[str, str]:
    """Plain words count as what was done."""
    return _of_sections(text.partition(_START)[0]) | marked(text)


def _of_document(document: Any) -> dict[str, str]:
    given = {name: _as_text(document.get(name)) for name in TITLES} if isinstance(document, dict) else {}
    return {name: shorten(text, MAX_FIELD_LENGTH) for name, text in given.items() if text}


def _as_text(value: Any) -> str:
    items = value if isinstance(value, list) else [] if value is None else [value]
    text = "\n".join(item if isinstance(item, str) else json.dumps(item, ensure_ascii=False) for item in items)
    return text.encode(errors="replace").decode().strip()


def _of_sections(text: str) -> dict[str, str]:
    words: list[str] = []
    sections: dict[str, list[str]] = {}
    lines = words
    for line in text.splitlines():
        heading = _HEADING.fullmatch(line.strip())
        if heading and (name := _FIELDS.get(_plain(heading["title"]))):
            lines = sections.setdefault(name, [])
            lines += [heading["rest"]] if heading["rest"] else []
        else:
            lines.append(line)
    return _of_document({"what_done": words} | sections)
