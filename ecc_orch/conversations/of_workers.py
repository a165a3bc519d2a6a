"""Workers' conversations."""

import os

from ecc_orch.supervisor.spending import transcripts_of
from ecc_state.conversations import Conversation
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
