"""Observations of skill runs, and the file that holds them."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from ecc_orch.transcripts.jsonl import Scan
from ecc_state import sessions
from ecc_state.home import ecc_home
from ecc_state.store import FILE_NAME, Store

DEFAULT_FILE = Path(".claude/ecc/skills/observations.jsonl")
SCHEMA = "ecc.skill-observation.v1"


class Observation(Struct, frozen=True, gc=False):
    """One run of a skill, wherever it was recorded."""

    skill_id: str
    success: bool
    skill_path: str | None = None
    task: str | None = None
    error: str | None = None
    feedback: str | None = None
    variant: str = "baseline"
    amendment_id: str | None = None


class _Skill(Struct, gc=False):
    id: str
    path: Any = None


class _Outcome(Struct, gc=False):
    success: bool | int | None = None
    error: Any = None
    feedback: Any = None


class _Run(Struct, gc=False, rename="camel"):
    variant: Any = None
    amendment_id: Any = None


class _Line(Struct, gc=False, rename="camel"):
    schema_version: str
    skill: _Skill
    task: Any = None
    outcome: _Outcome | None = None
    run: _Run | None = None


def observed_in_workers() -> list[Observation]:
    """The skills that ecc's own agents have invoked."""
    if not (ecc_home() / FILE_NAME).exists():
        return []
    with Store.open() as store:
        runs = sessions.skill_runs_of_workers(store)
    return [
        Observation(
            run["skillId"], run["outcome"] == "success", task=run["taskDescription"], error=run["failureReason"]
        )
        for run in runs
    ]


def read_observations(path: Path, warn: Callable[[str], None]) -> Iterator[Observation]:
    """A missing file holds none. `warn` is told of that, and of lines that were left out."""
    if not path.exists():
        warn(f"there are no observations: {path} does not exist")
        return
    skipped = 0
    with path.open("rb") as file:
        scan = Scan(file, msgspec.json.Decoder(_Line))
        for batch in scan.batches():
            known = [line for line in batch if line.schema_version == SCHEMA]
            skipped += len(batch) - len(known)
            yield from map(_observation, known)
        skipped += scan.faults.errors + scan.unfinished
    if skipped:
        warn(f"left out {skipped} line(s) of {path}: each must be one {SCHEMA} record, as JSON in UTF-8")


def _observation(line: _Line) -> Observation:
    outcome, run = line.outcome or _Outcome(), line.run or _Run()
    return Observation(
        skill_id=line.skill.id,
        success=bool(outcome.success),
        skill_path=_text(line.skill.path),
        task=_text(line.task) if line.outcome else None,  # without an outcome, nothing says the task went wrong
        error=_text(outcome.error),
        feedback=_text(outcome.feedback),
        variant=_text(run.variant) or "baseline",
        amendment_id=_text(run.amendment_id),
    )


def _text(value: Any) -> str | None:
    if not value:
        return None
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
