"""On a host: from a consignment to an ordinary worker of its own supervisor."""

import hashlib
import os
import re
from pathlib import Path

from ecc_orch.config import load_config
from ecc_orch.hosts.carriage import Carriage, over_the_network
from ecc_orch.hosts.shapes import Consignment
from ecc_orch.hosts.snapshots import unpacking_command
from ecc_orch.launch.order import Order
from ecc_orch.plans.names import slugify
from ecc_orch.plans.plan import Plan, Task
from ecc_orch.supervisor import client
from ecc_orch.system.environment import inheritable, tmux_socket
from ecc_orch.system.git import Git
from ecc_orch.worktrees.ownership import delete_tree
from ecc_state.errors import EccError
from ecc_state.files import locked
from ecc_state.home import private_dir

_GOES_ON = "\n\nThis task was begun before. This worktree holds what was done then, so look at it and go on from there."


def _run_id(consignment: Consignment) -> str:
    return hashlib.sha256(consignment.key.encode()).hexdigest()[:12]


def local_uid(consignment: Consignment) -> str:
    """The same each time, so that a host which starts again finds the worker and does not launch another."""
    return Order(Plan(), {}, "", {}, "", _run_id(consignment)).uid(1)


def _clone_of(url: str) -> Path:
    name = slugify(re.split("[/:]", url.rstrip("/"))[-1].removesuffix(".git"), "repository")
    folder = private_dir("host", "clones", hashlib.sha256(url.encode()).hexdigest()[:12])
    with locked(folder):
        if not (folder / name).exists():
            delete_tree(unfinished := folder / ".cloning")
            over_the_network(Git([])).run("clone", "--quiet", "--no-checkout", "--", url, str(unfinished))
            unfinished.rename(folder / name)
    return folder / name


def carriage_for(consignment: Consignment) -> Carriage:
    git, here = Git.discover(_clone_of(consignment.url)), f"refs/ecc/consignments/{consignment.key}"
    return Carriage(git, consignment.url, consignment.uid, consignment.attempt, kept_under=here)


def launch(consignment: Consignment) -> None:
    carriage, clone, spec = carriage_for(consignment), _clone_of(consignment.url), consignment.spec
    carriage.fetch()
    held = carriage.held()
    if 0 not in held:
        raise EccError(f"its snapshot is not at {consignment.url}", "the remote must be the same for every host")
    snapshot, git = held[max(turn for turn in held if turn < consignment.turn)], Git.discover(clone)
    uncommitted = len(set(git.run("rev-parse", f"{snapshot}^{{tree}}", f"{snapshot}^^{{tree}}").split())) > 1
    task = Task(
        name=consignment.name,
        task=spec.task + (_GOES_ON if spec.adapter and consignment.attempt + consignment.turn > 2 else ""),
        agent=spec.agent,
        launcher_command=None if spec.agent else spec.command,
        model=spec.model,
        agent_args=list(spec.agent_args),
        mode=spec.mode,
        permissions=spec.permissions,
        seed_paths=[path for path in spec.seed_paths if os.path.lexists(clone / path)],
        setup=f"{unpacking_command(snapshot)} || exit\n{spec.setup or ''}" if uncommitted else spec.setup,
        env=dict(consignment.env),
        check=spec.check,
        check_retries=spec.check_retries,
        check_timeout_seconds=spec.check_timeout_seconds,
        restarts=spec.restarts,
        timeout_seconds=spec.timeout_seconds,
        max_tokens=spec.max_tokens,
    )
    session = f"{consignment.session[:30]}-{_run_id(consignment)[:8]}"
    plan = Plan(session_name=session, repo_root=str(clone), base_ref=f"{snapshot}^", workers=[task])
    # Whoever has the key to the queue can run commands on every host.
    env = {name: value for name, value in inheritable(os.environ).items() if not name.startswith("TEMPORAL_")}
    client.launch(Order(plan, load_config().agent_commands(), str(clone), env, tmux_socket(), _run_id(consignment)))
