"""Workers' conversations, and linking the commits that ecc itself makes for a worker."""

import hashlib
import os
import subprocess
import time

from ecc_orch.checkpoints import links, queue
from ecc_orch.conversations.place import Place
from ecc_orch.supervisor.spending import transcripts_of
from ecc_orch.system.git import Git
from ecc_orch.worker_files import WorkerFiles
from ecc_state.conversations import Conversation
from ecc_state.home import ecc_home
from ecc_state.records import Worker


def conversations_of_worker(worker: Worker) -> list[Conversation]:
    return [
        Conversation(
            id=id,
            agent=worker.spec.adapter or "",
            transcript=str(transcript),
            folder=worker.worktree,
            git_dir=worker.git_dir,
            worktree=worker.worktree,
            worktree_id=os.path.basename(worker.worktree),
            branch=worker.branch,
            worker=worker.uid,
        )
        for id, transcript in transcripts_of(worker).items()
    ]


def linked(worker: Worker, message: str, parent: str, content: str) -> str:
    """The message with a trailer, where the repository is enabled. The same change gives the same checkpoint."""
    every = conversations_of_worker(worker) if _is_enabled(worker) else []
    if not (authors := [one for one in every if os.path.exists(one.transcript)]):
        return message
    job = {
        "checkpoint": hashlib.sha256(f"{worker.uid} {parent} {content}".encode()).hexdigest()[:12],
        "conversations": [{"agent": one.agent, "id": one.id, "transcript": one.transcript} for one in authors],
    }
    files = Git.repository(worker.git_dir).records("diff-tree", "-r", "-z", "--name-only", parent, content)
    queue.add(_place(worker), job | {"files": files, "branch": worker.branch, "at": time.time()})
    write_checkpoints(worker)
    return links.with_trailers(message, [str(job["checkpoint"])])


def write_checkpoints(worker: Worker) -> None:
    """For commits whose hooks did not run, or could not start a scribe. A process apart keeps the supervisor small."""
    if _is_enabled(worker) and (worker.spec.adapter == "gemini" or queue.waiting(worker.git_dir)):
        env = {**os.environ, **WorkerFiles(worker.uid).load_environment(with_plan=True), "ECC_HOME": str(ecc_home())}
        subprocess.run(queue.scribe_command(worker.git_dir), env=env, stdin=subprocess.DEVNULL, check=False)


def _is_enabled(worker: Worker) -> bool:
    return bool(worker.spec.adapter) and _place(worker).enabled_since() is not None


def _place(worker: Worker) -> Place:
    return Place(worker.worktree if worker.standing else worker.repo, worker.git_dir)
