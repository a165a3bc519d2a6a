"""Starting one attempt of a worker in its pane."""

import os
import shlex
import sys
from pathlib import Path

from msgspec.structs import replace

from ecc_orch import messages
from ecc_orch.agents.base import Invocation, Start
from ecc_orch.agents.registry import agent_named
from ecc_orch.launch import coordination
from ecc_orch.launch.briefing import briefed_task
from ecc_orch.launch.layout import shell_command
from ecc_orch.output_log import last_lines
from ecc_orch.pipelines.wording import step_name
from ecc_orch.prompts import prompt
from ecc_orch.supervisor.wake import wake_path
from ecc_orch.system.environment import OWNER
from ecc_orch.system.shell import shell_argv
from ecc_orch.system.tmux import Window, tmux_at
from ecc_orch.worker_files import AttemptFiles, WorkerFiles, for_runner
from ecc_orch.worktrees.ownership import Worktree
from ecc_state.errors import EccError
from ecc_state.files import write_atomically
from ecc_state.home import ecc_home, private_dir
from ecc_state.records import Worker
from ecc_state.store import Store

_RUNNER = Path(__file__).parent.parent / "system" / "runner.py"
_LONGEST_PROMPT = 130_000  # Linux takes 131,072 bytes in one argument


def open_pane(worker: Worker) -> str | None:
    """Returns the id of the agent's conversation, where it is known beforehand."""
    files, attempt = WorkerFiles(worker.uid), AttemptFiles(worker)
    for folder in (attempt.hooks, attempt.outbox):
        private_dir("workers", worker.uid, attempt.folder.name, folder.name)
    files.log.touch(mode=0o600)
    if worker.pipeline:
        coordination.write_task(worker)
    spec = worker.spec
    invocation = _invocation(worker, attempt)
    narrator = [sys.executable, "-P", "-m", "ecc_orch.agents.narrator", spec.adapter, str(attempt.folder)]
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
        "narrator": narrator if spec.adapter and spec.mode == "headless" else None,
    }
    write_atomically(attempt.launch, for_runner(launch))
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
    shim = private_dir("bin") / "ecc"
    if not (shim.is_file() and shim.read_bytes() == os.fsencode(script)):  # a full disk must not stop a supervisor
        write_atomically(shim, script, mode=0o700)


def _variables(worker: Worker, attempt: AttemptFiles) -> dict[str, str]:
    spec = worker.spec
    for_own_agent = {"ECC_MODE": spec.mode, "ECC_MODEL": spec.model or "", "ECC_PERMISSIONS": spec.permissions}
    return {
        OWNER: worker.uid,
        "ECC_HOME": str(ecc_home()),
        "ECC_SESSION": worker.session_id,
        "ECC_WORKER": worker.name,
        "ECC_TASK_FILE": str(coordination.task_file(worker)),
        "ECC_RESULT_FILE": str(attempt.result),
        "ECC_PORT": str(worker.port),
        "PWD": worker.worktree,
        **({"ECC_STEP": step_name(worker.pipeline)} if worker.pipeline else {}),
        **(for_own_agent if spec.agent and spec.command else {}),
    }


def worker_environment(worker: Worker) -> dict[str, str]:
    """What the runner gives the worker, for commands that are run on its behalf."""
    env = WorkerFiles(worker.uid).load_environment(with_plan=True) | _variables(worker, AttemptFiles(worker))
    return env | {"PATH": os.pathsep.join([str(ecc_home() / "bin"), env.get("PATH", os.defpath)])}


def _in_shell(worker: Worker, template: str) -> list[str]:
    return shell_argv(shell_command(worker, template))


def _invocation(worker: Worker, attempt: AttemptFiles) -> Invocation:
    spec = worker.spec
    if not spec.adapter:
        return Invocation(_in_shell(worker, spec.command or ""))
    agent, env = agent_named(spec.adapter), worker_environment(worker)
    conversation = worker.conversation_id
    resume = conversation if conversation and agent.find_transcript(conversation, env) else None
    if resume and spec.mode == "interactive" and not agent.resumes_with_prompt:
        text = ""
        if not worker.inbox:
            with Store.open() as store:
                messages.send(store, [worker], prompt("resume"))
    elif resume:
        text = messages.as_prompt(worker) or prompt("resume")
    elif worker.pipeline:
        text = briefed_task(worker)
    else:
        text = _first_prompt(worker)
    if spec.check:
        worker = replace(worker, spec=replace(spec, check=shell_command(worker, spec.check)))
    admin = Worktree(worker).confirmed_admin()
    return agent.invocation(
        Start(worker, text, resume, attempt.folder, attempt.outbox, _hook(worker, attempt), env, admin)
    )


def _first_prompt(worker: Worker) -> str:
    spec = worker.spec
    check = "\n" + prompt("check", check=shell_command(worker, spec.check)) if spec.check else ""
    waiting = messages.as_prompt(worker) if spec.mode == "headless" else ""  # it has no other way to get them

    def around(task: str) -> str:
        return prompt(spec.mode, task=task, branch=worker.branch) + check + (f"\n\n{waiting}" if waiting else "")

    whole = around(briefed_task(worker))
    fits = len(whole.encode()) < _LONGEST_PROMPT
    return whole if fits else around(f"Your task is in {coordination.task_file(worker)}.")


def _hook(worker: Worker, attempt: AttemptFiles) -> str:
    """Drop the payload as a file and wake the supervisor. It never blocks or fails, whether or not one is listening."""
    drop = f"{shlex.quote(str(attempt.hooks))}/$$"
    wake = shlex.quote(str(wake_path()))
    steps = f"cat > {drop}.part && mv {drop}.part {drop}.json && echo {worker.uid} 1<> {wake}"
    return f"{{ umask 077; {steps}; }} 2>/dev/null; true"
