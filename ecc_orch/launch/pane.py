"""Starting one attempt of a worker in its pane."""

import json
import shlex
import shutil
import sys
from pathlib import Path

from ecc_orch.agents.base import Invocation, Start
from ecc_orch.agents.registry import agent_named
from ecc_orch.launch import coordination
from ecc_orch.launch.layout import shell_command
from ecc_orch.output_log import last_lines
from ecc_orch.supervisor.wake import wake_path
from ecc_orch.system.environment import OWNER
from ecc_orch.system.tmux import Window, tmux_at
from ecc_orch.worker_files import AttemptFiles, WorkerFiles
from ecc_state.errors import EccError
from ecc_state.files import write_atomically
from ecc_state.home import ecc_home, private_dir
from ecc_state.records import Worker

_RUNNER = Path(__file__).parent.parent / "system" / "runner.py"
_PROMPTS = Path(__file__).parent.parent / "prompts"


def open_pane(worker: Worker) -> str | None:
    """Returns the id of the agent's conversation, where it is known beforehand."""
    files, attempt = WorkerFiles(worker.uid), AttemptFiles(worker)
    private_dir("workers", worker.uid, attempt.folder.name, attempt.hooks.name)
    files.log.touch(mode=0o600)
    spec = worker.spec
    invocation = _invocation(worker, files, attempt)
    narrator = [sys.executable, "-P", "-m", "ecc_orch.agents.narrator", spec.agent, str(attempt.outcome)]
    launch = {
        "uid": worker.uid,
        "wake": str(wake_path()),
        "worktree": worker.worktree,
        "environment": str(files.environment),
        "env": invocation.env | _variables(worker, attempt),
        "bin": str(ecc_home() / "bin"),
        "setup": _in_shell(worker, spec.setup) if spec.setup and not files.setup_done.exists() else None,
        "setup_done": str(files.setup_done),
        "argv": invocation.argv,
        "narrator": narrator if spec.agent and spec.mode == "headless" else None,
    }
    write_atomically(attempt.folder / "launch.json", json.dumps(launch))
    window = Window(
        session_name=worker.session_id,
        name=worker.slug,
        run=worker.run,
        worker=worker.uid,
        attempt=str(worker.attempt),
        folder=worker.repo,
        argv=[sys.executable, "-I", "-S", "-X", "utf8", str(_RUNNER), str(attempt.folder)],
        log=files.log,
    )
    already_open = tmux_at(worker.tmux_socket).open(window)
    if already_open and already_open.dead and not attempt.status.exists():
        raise EccError(f"its pane ended before anything started: {' '.join(last_lines(worker, 2))}")
    return invocation.conversation_id


def install_shim() -> None:
    """The `ecc` that workers find first on their PATH, whatever else has that name."""
    script = f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -P -m ecc_cli "$@"\n'
    write_atomically(private_dir("bin") / "ecc", script, mode=0o700)


def _variables(worker: Worker, attempt: AttemptFiles) -> dict[str, str]:
    return {
        OWNER: worker.uid,
        "ECC_HOME": str(ecc_home()),
        "ECC_SESSION": worker.session_id,
        "ECC_WORKER": worker.name,
        "ECC_TASK_FILE": str(coordination.task_file(worker)),
        "ECC_RESULT_FILE": str(attempt.result),
        "ECC_PORT": str(worker.port),
        "PWD": worker.worktree,
    }


def _in_shell(worker: Worker, template: str) -> list[str]:
    # ECC typed launchers into the user's shell, so many of them count on more than plain sh.
    return [shutil.which("bash") or "/bin/sh", "-c", shell_command(worker, template)]


def _invocation(worker: Worker, files: WorkerFiles, attempt: AttemptFiles) -> Invocation:
    if worker.spec.command:
        return Invocation(_in_shell(worker, worker.spec.command))
    agent = agent_named(str(worker.spec.agent))
    env = files.load_environment(with_plan=True)
    conversation = worker.conversation_id
    resume = conversation if conversation and agent.find_transcript(conversation, env) else None
    template = "resume" if resume else worker.spec.mode
    prompt = (_PROMPTS / f"{template}.md").read_text().format(task=worker.spec.task, branch=worker.branch).strip()
    return agent.invocation(Start(worker, prompt, resume, attempt.folder, _hook(worker, attempt)))


def _hook(worker: Worker, attempt: AttemptFiles) -> str:
    """Drop the payload as a file and wake the supervisor. It never blocks or fails, whether or not one is listening."""
    drop = f"{shlex.quote(str(attempt.hooks))}/$$"
    wake = shlex.quote(str(wake_path()))
    steps = f"cat > {drop}.part && mv {drop}.part {drop}.json && echo {worker.uid} 1<> {wake}"
    return f"{{ umask 077; {steps}; }} 2>/dev/null; true"
