"""Running the project's check on an epic's commit. It is a worker like any other, so it has its setup and its log."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ecc_orch import requests
from ecc_orch.epics import crew, records, work
from ecc_orch.epics.desk import Desk
from ecc_orch.epics.epic import Epic
from ecc_orch.launch.order import order_from_here
from ecc_orch.output_log import last_lines
from ecc_orch.plans.plan import Settings, checked_plan
from ecc_orch.plans.repository_defaults import RepositoryDefaults, find_defaults
from ecc_orch.supervisor import client
from ecc_state import workers
from ecc_state.store import Store


class Finding(NamedTuple):
    check: str
    ok: bool
    detail: str


class Checker:
    """The command never comes from the issue. Its output stays here, since the issue may be public."""

    def __init__(
        self,
        desk: Desk,
        command: str | None,
        approve: Callable[[RepositoryDefaults], None],
        tell: Callable[[str], None],
    ) -> None:
        self._desk, self._command, self._approve, self._tell = desk, command, approve, tell
        self._found: dict[str, Finding] = {}

    def __call__(self, epic: Epic, commit: str | None) -> Finding:
        defaults = find_defaults(Path(), Settings)
        if self._command is not None:
            self._desk.record(epic, check=self._command)
        remembered = records.local_facts(self._desk.store, epic.repo, epic.number).get("check")
        command = next((one for one in (self._command, remembered, defaults.keys.get("check")) if one is not None), "")
        if not commit and (command or epic.state.branch):
            return Finding("check", False, f"{epic.state.branch or 'its work'} is neither here nor on GitHub")
        if commit and commit == epic.state.ecc.check_failed_on and not command.strip() and self._command is None:
            return Finding("check", False, "one failed on this commit, and none is set here; pass --check")
        if not (commit and command.strip()):
            return Finding("check", True, "none is set, so none was run")
        if self._desk.github.read_only:
            return Finding("check", True, f"`{command}` is not run in a dry run")
        if commit not in self._found:
            self._approve(defaults)
            work.have_commit(work.require_checkout("run the check"), epic.repo, epic.state.branch, commit)
            self._found[commit] = self._run(epic, commit, command, defaults.keys.get("checkTimeoutSeconds") or 3600)
        return self._found[commit]

    def _run(self, epic: Epic, commit: str, command: str, seconds: float) -> Finding:
        keys = {"name": "check", "task": f"Check epic #{epic.number}", "launcherCommand": f"exec </dev/null\n{command}"}
        keys_too = {
            "check": "",
            "restarts": 0,
            "timeoutSeconds": seconds,
            "tries": 1,
            "autoMerge": False,
            "autoDown": False,
        }
        session = f"{crew.session_name(epic.repo, epic.number)}-check"
        top = {"sessionName": session, "baseRef": commit, "replaceExisting": True}
        order = order_from_here(checked_plan(top | {"workers": [keys | keys_too]}, "the check"))
        launched = client.launch(crew.without_github(order))
        self._tell(f"Running `{command}` on {commit[:12]}; `ecc logs -f {session}` follows it.")
        with Store.open() as store:
            started = [workers.get(store, uid) for uid in launched.uids]
            (worker,) = requests.as_they_settle(store, started, lambda one: not one.active, client.sync)
            for line in [] if worker.state == "completed" else last_lines(worker):
                self._tell(f"| {line}")
            requests.ask(store, [worker], "down")
            requests.await_answers(store, [worker], client.sync)
        how = f"exited with code {worker.exit_code}" if worker.exit_code else f"did not finish ({worker.state})"
        return Finding(
            "check", worker.state == "completed", f"`{command}` {'passed' if worker.state == 'completed' else how}"
        )
