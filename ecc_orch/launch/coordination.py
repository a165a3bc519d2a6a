"""The task, handoff and status files that ECC's launchers expect."""

import os
import re
import shutil
from pathlib import Path

from ecc_orch.launch.briefing import briefed_task
from ecc_state.files import write_atomically
from ecc_state.records import Worker

_HANDOFF_SECTIONS = ("Summary", "Files Changed", "Validation", "Remaining Risks")


def task_file(worker: Worker) -> Path:
    return Path(worker.coordination, "task.md")


def handoff_file(worker: Worker) -> Path:
    return Path(worker.coordination, "handoff.md")


def status_file(worker: Worker) -> Path:
    return Path(worker.coordination, "status.md")


def write_files(worker: Worker, *, launching: bool = True) -> None:
    """A handoff that has been filled in is never overwritten, and only a launch resets the status."""
    session_folder = Path(worker.coordination).parent
    default_root = Path(worker.repo, ".orchestration")
    _exclude(worker, default_root if session_folder.parent == default_root else session_folder)
    _exclude(worker, worker.path)
    Path(worker.coordination).mkdir(parents=True, exist_ok=True)
    write_atomically(
        task_file(worker), _task(worker, briefed_task(worker) if launching else worker.spec.task), mode=0o666
    )
    if launching or not status_file(worker).exists():
        status = f"# Status: {_title(worker)}\n\n- State: not started\n{_location(worker)}"
        write_atomically(status_file(worker), status, mode=0o666)
    handoff = handoff_file(worker)
    blank = f"# Handoff: {_title(worker)}\n" + "".join(f"\n## {name}\n- Pending\n" for name in _HANDOFF_SECTIONS)
    if not handoff.exists():
        write_atomically(handoff, blank, mode=0o666)
    elif launching and handoff.read_bytes() != blank.encode():
        # The new run's launcher will write over it.
        shutil.copy2(handoff, handoff.with_name(f"handoff-{handoff.stat().st_mtime_ns // 10**6}.md"))


def write_task(worker: Worker) -> None:
    """Again, for a pipeline's next step."""
    write_atomically(task_file(worker), _task(worker, briefed_task(worker)), mode=0o666)


def _title(worker: Worker) -> str:
    return " ".join(worker.name.split())


def _location(worker: Worker) -> str:
    return f"- Worktree: `{worker.worktree}`\n- Branch: `{worker.branch}`\n"


def _task(worker: Worker, task: str) -> str:
    seeds = "".join(f"- `{path}`\n" for path in worker.spec.seed_paths)
    return (
        f"# Worker Task: {_title(worker)}\n\n"
        f"- Session: `{worker.session_id}`\n"
        f"- Repo root: `{worker.repo}`\n"
        f"{_location(worker)}"
        f"- Launcher status file: `{status_file(worker)}`\n"
        f"- Launcher handoff file: `{handoff_file(worker)}`\n"
        + (f"\n## Seeded Local Overlays\n{seeds}" if seeds else "")
        + f"\n## Objective\n{task}\n"
    )


def _exclude(worker: Worker, folder: Path) -> None:
    """Keep a folder of ours out of the user's `git status`."""
    if not folder.is_relative_to(worker.repo):
        return
    pattern = os.fsencode("/" + re.sub(r"([\\*?\[])", r"\\\1", str(folder.relative_to(worker.repo))) + "/")
    exclude = Path(worker.git_dir, "info", "exclude")
    exclude.parent.mkdir(exist_ok=True)
    with exclude.open("a+b") as file:
        file.seek(0)
        present = file.read()
        if pattern not in present.splitlines():
            file.write((b"\n" if present and not present.endswith(b"\n") else b"") + pattern + b"\n")
