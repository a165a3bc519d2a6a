"""Reading what a step handed in."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from ecc_orch.documents import read_document
from ecc_orch.rules.pipeline import Result
from ecc_state.errors import EccError
from ecc_state.pipelines import Stage

MAX_TASKS = 50
MAX_BYTES = 200_000
_NUL = re.compile(r"(\\\\)|\\u0000")  # its text goes into later prompts, and an argument cannot hold one
SHAPES: dict[Stage, str] = {
    "plan": '{"tier": "small|medium|large", "tasks": [{"title": "...", "detail": "..."}]}',
    "split": '{"tasks": [{"name": "api", "title": "...", "detail": "...", "files": ["src/api/"], "dependsOn": []}]}',
    "review": '{"findings": [{"severity": "critical|high|medium|low", "file": "...", "message": "..."}]}',
}
SHAPES["security-review"] = SHAPES["review"]
_NEEDED: dict[Stage, tuple[str, ...]] = {
    "plan": ("tier", "tasks"),
    "split": ("tasks",),
    "review": ("findings",),
    "security-review": ("findings",),
}


def read_result(path: Path, stage: Stage, said: str | None = None, mask: Callable[[str], str] = str) -> Result:
    """Raises EccError, saying what is wrong with it. What the agent `said` will do where only a summary is wanted."""
    if not path.is_file():
        if stage in SHAPES or said is None:
            raise EccError("it handed in no result")
        return Result(summary=said)
    if path.stat().st_size > MAX_BYTES:
        raise EccError(f"its result is over the limit of {MAX_BYTES} bytes")
    try:
        document = read_document(path, "result")
        text = _NUL.sub(r"\1", msgspec.json.encode(_in_lower_case(document)).decode())
        result = msgspec.json.decode(mask(text), type=Result)
    except (msgspec.MsgspecError, UnicodeError) as error:
        raise EccError(f"its result is not valid: {error}") from error
    for key in _NEEDED.get(stage, ("summary",)):
        if getattr(result, key) is None:
            raise EccError(f'its result is not valid: it has no "{key}"')
    if "tasks" in _NEEDED.get(stage, ()):
        tasks = result.tasks or ()
        if not (0 < len(tasks) <= MAX_TASKS and all(task.title.strip() for task in tasks)):
            raise EccError(f"its result is not valid: it needs 1 to {MAX_TASKS} tasks, each with a title")
    return result


def _in_lower_case(document: dict[str, Any]) -> dict[str, Any]:
    findings = document["findings"] if isinstance(document.get("findings"), list) else []
    for holder, key in [(document, "tier"), *((finding, "severity") for finding in findings)]:
        if isinstance(holder, dict) and isinstance(holder.get(key), str):
            holder[key] = holder[key].strip().lower()
    return document
