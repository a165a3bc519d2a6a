"""The scribe as a process.

A commit's hook starts it as `GIT_DIR --job=FILE --lock=HANDLE [CONVERSATION=HANDLE]...`. It then writes for that job's
conversations alone, whose secrets may be among its variables, and stays until their turns have ended. The supervisor
starts it as `GIT_DIR [--copy=WORKER]`, to do whatever is waiting.
"""

import os
import sys
import time
from contextlib import suppress

from ecc_orch.conversations.place import Place, read_json
from ecc_state.files import locked

_POLL_SECONDS = 1


def main(git_dir: str, *arguments: str) -> None:
    os.chdir("/")  # or a worktree could not be torn down
    given = dict(argument.split("=", 1) for argument in arguments)
    if job_file := given.pop("--job", None):
        _see_through(git_dir, job_file, {name: int(handle) for name, handle in given.items()})
    else:
        _catch_up(git_dir, given.get("--copy"))


def _see_through(git_dir: str, job_file: str, handles: dict[str, int]) -> None:
    for inherited in {*map(int, os.listdir("/dev/fd"))} - {0, 1, 2, *handles.values()}:
        with suppress(OSError):
            os.close(inherited)  # such as a lock or a pipe of whoever ran git
    job_lock = [handles.pop("--lock")]
    spares = {name: f"/dev/fd/{handle}" for name, handle in handles.items()}
    while True:
        with locked(git_dir):
            if not (ours := {one["id"] for one in read_json(job_file).get("conversations", ())}):
                return
            from ecc_orch.checkpoints.scribe import drain
            from ecc_state.store import Store

            while job_lock:
                os.close(job_lock.pop())
            with Store.open() as store:
                if drain(store, git_dir, spares, only=ours) or not os.path.exists(job_file):
                    return  # after a failure the next command tries again, and tells the user
        time.sleep(_POLL_SECONDS)


def _catch_up(git_dir: str, worker: str | None) -> None:
    from ecc_orch.checkpoints.catching_up import write_waiting
    from ecc_orch.checkpoints.copying import copy_those_of
    from ecc_state.store import Store

    with Store.open() as store:
        if worker:
            with locked(git_dir):
                copy_those_of(store, worker)
        problems = write_waiting(store, Place(os.path.dirname(git_dir), git_dir))
    sys.exit("\n".join(problem.message for problem in problems) or None)


main(*sys.argv[1:])
