"""The scribe as a process: `GIT_DIR [--lock=HANDLE [CONVERSATION=HANDLE]...]`. A commit's hook starts one.

With `--lock`, one scribe for each repository stays until the turns in which commits were made have ended.
"""

import fcntl
import os
import sys
import time
from contextlib import suppress

from ecc_orch.checkpoints import queue
from ecc_state.files import locked

_POLL_SECONDS = 1


def main(git_dir: str, *handed: str) -> None:
    os.chdir("/")  # or a worktree could not be torn down
    handles = {name: int(handle) for name, _, handle in (word.partition("=") for word in handed)}
    if "--lock" not in handles:
        from ecc_orch.conversations.catching_up import catch_up_with

        sys.exit("\n".join(problem.message for problem in catch_up_with(git_dir)) or None)
    spares = {name: f"/dev/fd/{handle}" for name, handle in handles.items() if name != "--lock"}
    staying = os.open(f"{git_dir}/ecc", os.O_RDONLY)
    while _take_a_turn(git_dir, spares, handles.pop("--lock", None), staying):
        time.sleep(_POLL_SECONDS)


def _take_a_turn(git_dir: str, spares: dict[str, str], job_lock: int | None, staying: int) -> bool:
    """Whether to stay. That is settled under the lock, so that no job is left without a scribe."""
    with locked(git_dir):
        if queue.waiting(git_dir):
            from ecc_orch.checkpoints.scribe import drain
            from ecc_state.store import Store

            if job_lock is not None:
                os.close(job_lock)
            with Store.open() as store:
                failed = drain(store, git_dir, spares)  # the next command tries again, and tells the user
            with suppress(BlockingIOError):
                if queue.waiting(git_dir) and not failed:
                    fcntl.flock(staying, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    return True
        os.close(staying)
        return False


main(*sys.argv[1:])
