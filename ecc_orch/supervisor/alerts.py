"""Telling the operator that a worker needs them or has finished: its window's name, the bell, and their own command."""

import json
import os
import tempfile
import threading
from contextlib import suppress

from ecc_orch.config import load_config
from ecc_orch.rules.upkeep import alert_for
from ecc_orch.system.shell import run_command
from ecc_orch.system.tmux import TmuxError, tmux_at
from ecc_orch.views.workers import describe
from ecc_orch.worker_files import WorkerFiles
from ecc_state import events
from ecc_state.records import Worker
from ecc_state.store import Store

_COMMAND_SECONDS = 30


def announce(worker: Worker) -> None:
    alert = alert_for(worker)
    with suppress(TmuxError, OSError):
        tmux = tmux_at(worker.tmux_socket)
        if pane := tmux.pane_of(worker.uid):
            tmux.rename_window(pane, ("!" if worker.attention else "✓" if alert else "") + worker.slug)
            if alert and not pane.dead:  # the runner rang as it ended
                terminal = os.open(pane.tty, os.O_WRONLY | os.O_NOCTTY | os.O_NONBLOCK)
                with open(terminal, "wb", buffering=0) as file:
                    file.write(b"\a")
    env = WorkerFiles(worker.uid).load_environment()
    if alert and (command := load_config(env).alerts.command):
        threading.Thread(target=_run, args=(worker, command, env), daemon=True).start()


def _run(worker: Worker, command: str, env: dict[str, str]) -> None:
    facts = {"ECC_ALERT": worker.attention or "completed", "ECC_ALERT_WORKER": worker.id}
    reason = worker.reason or (worker.report.summary if worker.report else "")
    facts["ECC_ALERT_REASON"] = reason[:1000].replace("\0", "")
    with tempfile.TemporaryFile() as document, open(os.devnull, "wb") as nowhere:
        document.write(json.dumps(describe(worker)).encode() + b"\n")
        document.seek(0)
        if failure := run_command(command, "/", env | facts, nowhere, _COMMAND_SECONDS, stdin=document):
            with Store.open() as store:
                events.append(store, "alert-failed", worker.session_id, worker.id, {"reason": f"the command {failure}"})
