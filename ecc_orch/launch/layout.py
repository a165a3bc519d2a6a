"""From an order to the records of its workers: names, paths, branches and commands. Nothing is changed here."""

import os
from collections.abc import Callable
from itertools import count
from pathlib import Path

from msgspec.structs import replace

from ecc_orch.launch import coordination
from ecc_orch.launch.order import Order
from ecc_orch.launch.repository import Repository
from ecc_orch.plans.graph import depths
from ecc_orch.plans.names import first_free, slugify
from ecc_orch.plans.placeholders import fill
from ecc_state.clock import now_iso
from ecc_state.errors import EccError
from ecc_state.records import Worker
from ecc_state.statuses import SESSION_SUBCOMMANDS


def session_name(order: Order, repository: Repository, is_taken: Callable[[str], bool]) -> str:
    given = str(order.plan.session_name)
    if order.numbered and not given and order.add:
        raise EccError("--add needs the session's name", "pass --name SESSION")
    if order.numbered and not given:
        return next(name for name in (f"run-{number}" for number in count(1)) if not is_taken(name))
    name = slugify(given or repository.root.name, "session")
    if name in SESSION_SUBCOMMANDS:
        raise EccError(f'a session cannot be named "{name}": that is a subcommand', 'choose another "sessionName"')
    return name


def lay_out(order: Order, repository: Repository, session: str, existing: list[Worker]) -> list[Worker]:
    """`existing` are the workers of the session that these are being added to."""
    plan, root = order.plan, repository.root
    worktree_root = _folder(order, plan.worktree_root, root.parent)
    coordination_root = _folder(order, plan.coordination_root, root / ".orchestration")
    slugs = {worker.slug for worker in existing}
    branches = repository.branches | {worker.branch for worker in existing}
    inherited_cap = existing[0].spec.max_parallel if existing else None
    created_at = now_iso()
    laid_out = []
    for position, assignment in enumerate(order.assignments(), 1):
        slug = first_free(slugify(assignment.name, f"worker-{position}"), slugs.__contains__)
        branch = first_free(f"orchestrator-{session}-{slug}", branches.__contains__)
        slugs.add(slug)
        branches.add(branch)
        spec = replace(assignment.spec, mission=order.terms(assignment.name), without_github=order.without_github)
        seeds = tuple(dict.fromkeys(_seed(root, path) for path in spec.seed_paths))
        worker = Worker(
            uid=order.uid(position),
            id=f"{session}/{assignment.name}",
            session_id=session,
            run=existing[0].run if existing else order.run,
            name=assignment.name,
            slug=slug,
            position=position,
            spec=replace(spec, seed_paths=seeds, max_parallel=spec.max_parallel or inherited_cap),
            repo=str(root),
            git_dir=str(repository.git_dir),
            base=repository.base,
            target=repository.target,
            branch=branch,
            worktree=str(worktree_root / f"{root.name}-{session}-{slug}"),
            coordination=str(coordination_root / session / slug),
            tmux_socket=order.tmux_socket,
            down_when_done=assignment.down_when_done,
            pipeline=order.pipeline,
            created_at=created_at,
        )
        for command in filter(None, (spec.command, spec.setup, spec.check)):
            shell_command(worker, command)
        laid_out.append(worker)
    return _linked(laid_out, existing)


def _linked(new: list[Worker], existing: list[Worker]) -> list[Worker]:
    """Turn the names in `depends_on` into uids. The name of a task with several tries stands for all of them."""
    taken = {name for worker in existing for name in (worker.name, worker.spec.try_of) if name}
    for name in {name for worker in new for name in (worker.name, worker.spec.try_of)} & taken:
        raise EccError(f'the session already has a worker named "{name}"', "choose another name")
    uids: dict[str, list[str]] = {}
    for worker in (*existing, *new):
        for name in filter(None, (worker.name, worker.spec.try_of)):
            uids.setdefault(name, []).append(worker.uid)
    depth = depths(
        {name: worker.spec.depends_on for worker in new for name in (worker.name, worker.spec.try_of) if name},
        {name: worker.spec.depth for worker in existing for name in (worker.name, worker.spec.try_of) if name},
    )
    linked = []
    for worker in new:
        depends_on = tuple(dict.fromkeys(uid for name in worker.spec.depends_on for uid in uids[name]))
        linked.append(replace(worker, spec=replace(worker.spec, depends_on=depends_on, depth=depth[worker.name])))
    return linked


def shell_command(worker: Worker, template: str) -> str:
    values = {
        "worker_name": worker.name,
        "worker_slug": worker.slug,
        "session_name": worker.session_id,
        "repo_root": worker.repo,
        "worktree_path": worker.worktree,
        "branch_name": worker.branch,
        "task_file": str(coordination.task_file(worker)),
        "handoff_file": str(coordination.handoff_file(worker)),
        "status_file": str(coordination.status_file(worker)),
    }
    try:
        return fill(template, values)
    except EccError as error:
        raise error.about(f"cannot build the command for {worker.id}") from error


def _folder(order: Order, given: str, default: Path) -> Path:
    return Path(order.folder, Path(given).expanduser()).resolve() if given else default


def _seed(root: Path, given: str) -> str:
    path = Path(os.path.normpath(root / given))
    path = path if path.is_relative_to(root) else path.parent.resolve() / path.name
    if path == root or not path.is_relative_to(root) or path.relative_to(root).parts[0].lower() == ".git":
        raise EccError(
            f'cannot seed "{given}": it is not a file or folder inside {root}', 'correct "seedPaths" or --seed'
        )
    return str(path.relative_to(root))
