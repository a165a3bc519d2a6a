"""A worker's private folder under the home: how its pane and the supervisor talk, even when one of them is down."""

import fcntl
import marshal
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from ecc_orch.rules.observation import RunnerStatus
from ecc_state.files import write_atomically
from ecc_state.home import ecc_home, private_dir
from ecc_state.records import Worker

T = TypeVar("T")


class WorkerFiles:
    def __init__(self, uid: str) -> None:
        self.uid = uid
        self.folder = ecc_home() / "workers" / uid

    @property
    def environment(self) -> Path:
        return self.folder / "environment"

    @property
    def log(self) -> Path:
        return self.folder / "output.log"

    @property
    def last_screen(self) -> Path:
        return self.folder / "screen.txt"

    @property
    def last_lines(self) -> Path:
        return self.folder / "last-lines.json"

    @property
    def relayed(self) -> Path:
        """How much of its output on another host is in the log."""
        return self.folder / "relayed.json"

    @property
    def check_log(self) -> Path:
        return self.folder / "check.log"

    @property
    def seeds(self) -> Path:
        return self.folder / "seeds.json"

    @property
    def edited_seeds(self) -> Path:
        return self.folder / "edited-seeds.json"

    @property
    def forecast_index(self) -> Path:
        return self.folder / "forecast-index"

    @property
    def last_message(self) -> Path:
        return self.folder / "messages" / "last"

    @property
    def setup_done(self) -> Path:
        return self.folder / "setup-done"

    @property
    def recipe(self) -> Path:
        """How its files were checked out. Only a tree that has one leaves a spare."""
        return self.folder / "recipe"

    @property
    def busy(self) -> Path:
        """There while a job changes the worktree. Found at a job's start, it means that the last one was cut short."""
        return self.folder / "busy"

    @property
    def archive(self) -> Path:
        return self.folder / "saved.tar"

    @property
    def manifest(self) -> Path:
        """Written once everything is saved. Nothing is deleted before it exists."""
        return self.folder / "saved.json"

    def keep_task(self, task: str) -> None:
        """For one that has a secret in it, and so is redacted in the store."""
        write_atomically(self.folder / "task", task)

    def task(self, recorded: str) -> str:
        with suppress(FileNotFoundError):
            return (self.folder / "task").read_bytes().decode()
        return recorded

    def save_environment(self, caller: dict[str, str], plan: dict[str, str]) -> None:
        private_dir("workers", self.uid)
        write_atomically(self.environment, for_runner({"caller": caller, "plan": plan}))

    def drop_what_only_a_live_worker_needs(self) -> None:
        """Above all its variables, and the files made for its agent, which may hold some of them."""
        for_agents = (file for file in self.folder.glob("attempt-*/*") if file.name != "status" and file.is_file())
        queued = (*self.folder.glob("messages/*"), *self.folder.glob("attempt-*/hooks/*"))
        for file in (self.environment, self.setup_done, self.recipe, self.forecast_index, *for_agents, *queued):
            file.unlink(missing_ok=True)

    def load_environment(self, *, with_plan: bool = False) -> dict[str, str]:
        try:
            saved: dict[str, dict[str, str]] = marshal.loads(self.environment.read_bytes())
        except FileNotFoundError:
            return {}
        return saved["caller"] | saved["plan"] if with_plan else saved["caller"]


class AttemptFiles:
    """Each start of a worker has its own folder, so a late word from one cannot be taken for the next one's."""

    def __init__(self, worker: Worker) -> None:
        self.folder = ecc_home().joinpath("workers", worker.uid, f"attempt-{worker.attempt}")

    @property
    def status(self) -> Path:
        return self.folder / "status"

    @property
    def launch(self) -> Path:
        return self.folder / "launch"

    @property
    def hooks(self) -> Path:
        return self.folder / "hooks"

    @property
    def outbox(self) -> Path:
        """The only part that a sandboxed agent may write to."""
        return self.folder / "out"

    @property
    def result(self) -> Path:
        return self.outbox / "result.json"

    @property
    def report(self) -> Path:
        return report_beside(self.result)

    @property
    def result_fault(self) -> Path:
        """Why a command's result is no report."""
        return self.outbox / "result-fault.json"

    @property
    def outcome(self) -> Path:
        return self.folder / "outcome.json"

    def read_status(self) -> RunnerStatus | None:
        """None until a runner has claimed the attempt."""
        try:
            file = self.status.open("rb", buffering=0)
        except FileNotFoundError:
            return None
        with file:
            # Look at the lock first: what a dead runner wrote is then known to be complete.
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                alive = False
            except BlockingIOError:
                alive = True
            lines = file.read().decode().split("\n")[:-1]
        facts = {fact: int(number) for fact, number in map(str.split, lines)}
        return RunnerStatus(alive, facts.get("runner"), facts.get("started"), facts.get("exit"), facts.get("signal"))

    def began_at(self) -> float:
        try:
            return self.launch.stat().st_mtime
        except FileNotFoundError:
            return 0

    def live_runner(self) -> int | None:
        status = self.read_status()
        return status.runner_pid if status and status.alive else None

    def wait_for_runner(self) -> None:
        """Block until the runner is gone, however it went."""
        with suppress(FileNotFoundError), self.status.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH)

    def forbid_start(self) -> None:
        """Claim the attempt, so that a runner still on its way finds it taken."""
        with suppress(FileExistsError, FileNotFoundError):
            self.status.touch(mode=0o600, exist_ok=False)

    def dropped_hooks(self) -> list[Path]:
        """Hook payloads that have not been taken in yet, oldest first."""
        try:
            entries = [entry for entry in os.scandir(self.hooks) if entry.name.endswith(".json")]
        except FileNotFoundError:
            return []
        entries.sort(key=lambda entry: (entry.stat().st_mtime_ns, len(entry.name), entry.name))
        return [Path(entry.path) for entry in entries]


def for_runner(content: Mapping[str, Any]) -> bytes:
    """In the one format that Python reads with no imports, at a version that every Python since 3.4 reads."""
    return marshal.dumps(dict(content), 4)


def report_beside(result_file: Path) -> Path:
    return result_file.with_name("report.json")


def read_record(path: Path, shape: type[T]) -> T | None:
    """None if the file is absent, or is not such a record."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=shape) if path.is_file() else None
    except (FileNotFoundError, PermissionError, msgspec.DecodeError, RecursionError, UnicodeDecodeError):
        return None
