"""Running a user's shell command to its end, outside any pane."""

import os
import shutil
import signal
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from typing import IO

from ecc_orch.system.environment import OWNER

_owners: dict[int, str | None] = {}


def owner_of_command(pid: int) -> str | None:
    """The mark of a command that this process is running. macOS does not let a shell's variables be read."""
    return _owners.get(pid)


def shell_argv(command: str) -> list[str]:
    # ECC typed launchers into the user's shell, so many of them count on more than plain sh.
    return [shutil.which("bash") or "/bin/sh", "-c", command]


def run_command(
    command: str,
    folder: str,
    env: Mapping[str, str],
    output: IO[bytes],
    timeout: float,
    stdin: IO[bytes] | int = subprocess.DEVNULL,
) -> str | None:
    """How it failed, or None if it passed. Whatever it leaves running in its process group is ended."""
    process = subprocess.Popen(
        shell_argv(command), cwd=folder, env=env, stdin=stdin, stdout=output, stderr=output, start_new_session=True
    )
    _owners[process.pid] = env.get(OWNER)
    try:
        code = process.wait(timeout)
    except subprocess.TimeoutExpired:
        return f"took longer than {timeout:g} seconds"
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        del _owners[process.pid]
    return f"exited with code {code}" if code else None
