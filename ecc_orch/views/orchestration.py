"""The snapshot of an orchestrated session: one of ours, or one that only left coordination files."""

import os
import time
from contextlib import suppress
from pathlib import Path

from ecc_orch.lookup import find_session
from ecc_orch.plans.names import slugify
from ecc_orch.system.environment import tmux_socket
from ecc_orch.views import markdown_notes as notes
from ecc_orch.views.snapshot import snapshot
from ecc_orch.views.workers import parting_lines, spending
from ecc_state import workers
from ecc_state.clock import epoch
from ecc_state.errors import EccError
from ecc_state.records import Worker
from ecc_state.sessions import ADAPTER
from ecc_state.store import Row, Store

_FILES = {"statusFile": "status.md", "taskFile": "task.md", "handoffFile": "handoff.md"}
_OUTPUTS = {"summary": "summary", "validation": "validation", "remainingRisks": "remaining risks"}
_FAILED = ("failed", "error", "interrupted")
_FINISHED = ("completed", "succeeded", "success", "done")
_STALE_SECONDS = 300


def inspect_target(store: Store, target: str) -> Row:
    """`target` is a plan file or a session's name."""
    name, repo, folders, source = _locate(target)
    session = find_session(store, name)
    recorded = workers.of_session(store, session) if session else []
    if recorded and (source["type"] == "session" or Path(recorded[0].repo) in (repo, *repo.parents)):
        return of_workers(recorded, source)
    folder = next((folder for folder in folders if folder.is_dir()), folders[0])
    return _of_files(name, repo, folder, source)


def _locate(target: str) -> tuple[str, Path, list[Path], Row]:
    if not os.path.isfile(target):
        if target.endswith((".json", ".toml")):
            raise EccError(f"cannot read the plan {target}: there is no such file")
        here = Path.cwd()
        folders = [here / ".claude/orchestration" / target, here / ".orchestration" / slugify(target, "session")]
        return target, here, folders, {"type": "session", "value": target}
    from ecc_orch.documents import read_document

    plan = read_document(Path(target), "plan")
    repo = Path(str(plan.get("repoRoot") or ".")).resolve()
    name = str(plan.get("sessionName") or repo.name)
    root = Path(str(plan.get("coordinationRoot") or repo / ".orchestration")).absolute()
    return (
        name,
        repo,
        [root / name, root / slugify(name, "session")],
        {"type": "plan", "value": os.path.abspath(target)},
    )


def _session(name: str, repo: str, source: Row, found: list[Row], *, active: bool) -> Row:
    states = {worker["state"] for worker in found}
    if active or not found:
        state = "active" if active else "missing"
    else:
        state = "failed" if states & set(_FAILED) else "completed" if states <= set(_FINISHED) else "idle"
    session = {"id": name, "kind": "orchestrated", "state": state, "repoRoot": repo, "sourceTarget": source}
    return snapshot(ADAPTER, session, sorted(found, key=lambda worker: worker["id"]))


def of_workers(recorded: list[Worker], source: Row | None = None) -> Row:
    first = recorded[0]
    source = source or {"type": "session", "value": first.session_id}
    active = any(worker.active for worker in recorded)
    return _session(first.session_id, first.repo, source, list(map(_recorded_worker, recorded)), active=active)


def _recorded_worker(worker: Worker) -> Row:
    folder = Path(worker.coordination)
    outputs = _outputs(folder)
    with suppress(OSError):
        if (folder / "handoff.md").stat().st_mtime < epoch(worker.created_at) - 1:
            outputs = {key: [] for key in _OUTPUTS}  # left by an earlier run
    if worker.report and outputs["summary"] in ([], ["Pending"]):
        outputs = {key: [] for key in _OUTPUTS} | {"summary": [worker.report.summary]}
    live = worker.pid is not None
    program = worker.spec.agent or os.path.basename((worker.spec.command or "").split()[0])
    return {
        "id": worker.slug,
        "label": worker.slug,
        "state": worker.state,
        "health": _health(worker.state, fresh=worker.attention not in ("stuck", "loop")),
        "branch": worker.branch,
        "worktree": worker.worktree,
        "runtime": _runtime(program, worker.pid, active=live, dead=not live and not worker.active),
        "intent": {"objective": worker.spec.task, "seedPaths": list(worker.spec.seed_paths)},
        "outputs": outputs,
        "artifacts": _artifacts(folder),
        "name": worker.name,
        "attention": worker.attention,
        "reason": worker.reason,
        "exitCode": worker.exit_code,
        "lastLines": parting_lines(worker),
        **spending([worker]),
    }


def _of_files(name: str, repo: Path, folder: Path, source: Row) -> Row:
    panes = {}
    if os.path.exists(tmux_socket()):
        from ecc_orch.system.tmux import TmuxError, tmux_at

        with suppress(TmuxError):
            panes = tmux_at(tmux_socket()).titled_panes(folder.name)
    found = []
    for child in sorted({path.parent for file in _FILES.values() for path in folder.glob(f"*/{file}")}):
        pane, program = panes.get(child.name, (None, None))
        runtime = _runtime(program, pane.pid, active=pane.active, dead=pane.dead) if pane else _runtime(None, None)
        found.append(_filed_worker(child, runtime))
    return _session(name, str(repo), source, found, active=bool(panes))


def _filed_worker(folder: Path, runtime: Row) -> Row:
    status = notes.fields(notes.read_lines(folder / "status.md"))
    task = notes.sections(notes.read_lines(folder / "task.md"))
    state = status.get("state", "unknown")
    fresh = False
    with suppress(ValueError):
        fresh = time.time() - epoch(status.get("updated", "")) <= _STALE_SECONDS
    return {
        "id": folder.name,
        "label": folder.name,
        "state": state,
        "health": _health(state, fresh=fresh, dead=runtime["dead"]),
        "branch": status.get("branch"),
        "worktree": status.get("worktree"),
        "runtime": runtime,
        "intent": {
            "objective": "\n".join(task.get("objective", [])).strip(),
            "seedPaths": notes.bullets(task.get("seeded local overlays", [])),
        },
        "outputs": _outputs(folder),
        "artifacts": _artifacts(folder),
    }


def _health(state: str, *, fresh: bool, dead: bool = False) -> str:
    if state in ("running", "active"):
        return "degraded" if dead else "healthy" if fresh else "stale"
    return "degraded" if state in _FAILED else "healthy" if state in _FINISHED else "unknown"


def _runtime(command: str | None, pid: int | None, *, active: bool = False, dead: bool = False) -> Row:
    return {"kind": "tmux-pane", "command": command, "pid": pid, "active": active, "dead": dead}


def _outputs(folder: Path) -> dict[str, list[str]]:
    handoff = notes.sections(notes.read_lines(folder / "handoff.md"))
    return {key: notes.bullets(handoff.get(title, [])) for key, title in _OUTPUTS.items()}


def _artifacts(folder: Path) -> Row:
    return {key: str(folder / file) for key, file in _FILES.items()}
