"""What a launch would do, with the keys of ECC's dry run."""

import shlex
from collections.abc import Iterable
from pathlib import Path

from ecc_orch.launch import coordination
from ecc_orch.launch.layout import shell_command
from ecc_state.records import Worker
from ecc_state.store import Row


def preview_document(planned: list[Worker], plan_file: Path | None, existing: Iterable[Worker] = ()) -> Row:
    names = {worker.uid: worker.name for worker in (*existing, *planned)}
    return {
        "planFile": plan_file and str(plan_file.absolute()),
        "sessionName": planned[0].session_id,
        "repoRoot": planned[0].repo,
        "coordinationDir": str(Path(planned[0].coordination).parent),
        "workers": [
            {
                "workerName": worker.name,
                "dependsOn": [names[uid] for uid in worker.spec.depends_on],
                "depth": worker.spec.depth,
                "host": worker.spec.host or "local",
                "hostRemote": worker.spec.host_remote,
                "branchName": worker.branch,
                "worktreePath": worker.worktree,
                "seedPaths": list(worker.spec.seed_paths),
                "taskFilePath": str(coordination.task_file(worker)),
                "handoffFilePath": str(coordination.handoff_file(worker)),
                "launchCommand": shell_command(worker, worker.spec.command)
                if worker.spec.command
                else worker.spec.agent,
            }
            for worker in planned
        ],
        "commands": [shlex.join(["git", "worktree", "add", "-b", w.branch, w.worktree, w.base]) for w in planned],
    }
