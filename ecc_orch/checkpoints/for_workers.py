"""What the supervisor does about checkpoints. The writing is done by a process apart, which keeps this one small."""

import os
import subprocess
import threading
import time
from contextlib import suppress

from ecc_orch.checkpoints import links, queue
from ecc_orch.conversations.of_workers import conversations_of_worker
from ecc_orch.conversations.place import Place
from ecc_orch.system.git import Git
from ecc_orch.worker_files import WorkerFiles
from ecc_state.home import ecc_home
from ecc_state.records import Worker

_PATIENCE_SECONDS = 120


def linked(worker: Worker, message: str, parent: str, content: str) -> str:
    """For a commit that ecc makes: the message with a trailer. The same change gives the same checkpoint."""
    every = conversations_of_worker(worker) if _is_enabled(worker) else []
    if not (authors := [one for one in every if os.path.exists(one.transcript)]):
        return message
    checkpoint = links.id_for(worker.uid, parent, content)
    files = Git.repository(worker.git_dir).records("diff-tree", "-r", "-z", "--name-only", parent, content)
    queue.add(_place(worker), queue.job(checkpoint, authors, files, time.time()) | {"branch": worker.branch})
    threading.Thread(target=write_checkpoints, args=(worker,), daemon=True).start()  # the caller holds up other merges
    return links.with_trailers(message, [checkpoint])


def write_checkpoints(worker: Worker) -> None:
    """For commits whose hooks did not run, or could not start a scribe."""
    if _is_enabled(worker) and (worker.spec.adapter == "gemini" or queue.waiting(worker.git_dir)):
        _run_scribe(worker)


def redact_before_teardown(worker: Worker) -> None:
    """Teardown deletes the plan's variables, and with them the means to find their values in its transcripts."""
    if _is_enabled(worker) and worker.spec.env_names:
        _run_scribe(worker, f"--copy={worker.uid}")


def _run_scribe(worker: Worker, *arguments: str) -> None:
    env = {**os.environ, **WorkerFiles(worker.uid).load_environment(with_plan=True), "ECC_HOME": str(ecc_home())}
    argv = [*queue.scribe_command(worker.git_dir), *arguments]
    with suppress(subprocess.TimeoutExpired):  # its jobs stay in the queue
        subprocess.run(argv, env=env, stdin=subprocess.DEVNULL, timeout=_PATIENCE_SECONDS, check=False)


def _is_enabled(worker: Worker) -> bool:
    return bool(worker.spec.adapter) and _place(worker).enabled_since() is not None


def _place(worker: Worker) -> Place:
    return Place(worker.worktree if worker.standing else worker.repo, worker.git_dir)
