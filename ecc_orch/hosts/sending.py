"""The home supervisor's effects for a worker on another host. Each is safe to repeat."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta

import msgspec
from msgspec.structs import replace
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError

from ecc_orch.hosts import temporal
from ecc_orch.hosts.carriage import Carriage, url_of, without_credentials
from ecc_orch.hosts.following import hear, keep_output
from ecc_orch.hosts.screening import Screen
from ecc_orch.hosts.shapes import WORKFLOW_QUEUE, Consignment, Errand, consignment_key, workflow_id
from ecc_orch.hosts.snapshots import Packer, lay_down
from ecc_orch.launch.briefing import briefed_task
from ecc_orch.redaction import redact_all
from ecc_orch.system.environment import is_secret_name
from ecc_orch.system.git import Git, GitError
from ecc_orch.worker_files import WorkerFiles
from ecc_orch.worktrees.manifest import progress_refs
from ecc_orch.worktrees.ownership import Worktree
from ecc_state import workers
from ecc_state.errors import EccError
from ecc_state.records import Remote, Worker
from ecc_state.store import Store
from ecc_state.text import listed

_STOP = timedelta(seconds=20)


def _carriage(worker: Worker, git: Git) -> Carriage:
    url, here = (
        url_of(git, str(worker.spec.host_remote), worker.repo),
        f"{progress_refs(worker)}/hosts-{worker.attempt}",
    )
    return Carriage(git, url, worker.uid, worker.attempt, kept_under=here)


def require_ready(planned: list[Worker], env: Mapping[str, str]) -> None:
    async def greet() -> None:
        client = await temporal.connect(env)
        request = DescribeNamespaceRequest(namespace=client.namespace)
        await client.workflow_service.describe_namespace(request, timeout=temporal.PATIENCE)

    for remote, worker in {worker.spec.host_remote: worker for worker in planned}.items():
        try:
            _carriage(worker, Git.repository(worker.git_dir, env)).require_reachable()
        except GitError as error:
            raise error.about(f'cannot reach the remote "{remote}"') from error
    temporal.wait_for(greet())


def dispatch(worker: Worker) -> Remote:
    tree = Worktree(worker)
    carriage, withheld = _carriage(worker, tree.repository), dict[str, bool]()
    if not (snapshot := carriage.held().get(0)):  # a host may be at work on the one that was sent before
        with Store.open() as store:
            peers = workers.of_session(store, worker.session_id)
        packer = Packer(tree, peers)
        _require_no_secret_in_its_base(worker, peers, packer.screen)
        snapshot, withheld = packer.pack()
    carriage.send(snapshot)
    env, kept = _plan_variables(worker)
    consignment = Consignment(
        uid=worker.uid,
        attempt=worker.attempt,
        session=worker.session_id,
        name=worker.name,
        spec=replace(worker.spec, task=briefed_task(worker), depends_on=(), scope=()),
        env=env,
        url=without_credentials(carriage.url),
    )
    temporal.wait_for(_start(worker, consignment))
    left = [*withheld, *kept, *worker.spec.seed_paths]
    warning = f"not sent to its host, which must have its own: {listed(left)}" if left else None
    return Remote(worker.attempt, sent=True, snapshot=snapshot, warning=warning)


def _require_no_secret_in_its_base(worker: Worker, peers: list[Worker], screen: Screen) -> None:
    """Its base holds its dependencies' commits, and what they left uncommitted."""
    launched_from = (peer.spec.launch_base if peer.spec.depends_on else peer.base for peer in peers)
    users_own = set(filter(None, launched_from))
    for commit, places in screen.commits(worker.base, "--not", *users_own).items():
        raise EccError(f"not sent: {listed(places)} in {commit[:8]}, from an earlier worker, may hold a secret")


def _plan_variables(worker: Worker) -> tuple[dict[str, str], list[str]]:
    """Those that travel, and the names of those that seem secret and do not."""
    env, names = WorkerFiles(worker.uid).load_environment(with_plan=True), worker.spec.env_names
    lines = [f"{name}={env[name]}" for name in names]
    scanned = zip(names, lines, redact_all(lines) if lines else [], strict=True)
    kept = [name for name, line, redacted in scanned if redacted != line or is_secret_name(name)]
    return {name: env[name] for name in names if name not in kept}, kept


async def _start(worker: Worker, consignment: Consignment) -> None:
    client = await temporal.connect(WorkerFiles(worker.uid).load_environment())
    with suppress(WorkflowAlreadyStartedError):
        await client.start_workflow(
            "EccTask",
            msgspec.to_builtins(consignment),
            id=workflow_id(worker.uid, worker.attempt),
            task_queue=WORKFLOW_QUEUE,
            id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
            rpc_timeout=temporal.PATIENCE,
        )


def bring_home(worker: Worker) -> Remote:
    """Its newest snapshot goes into its worktree here."""
    tree, remote = Worktree(worker), worker.away
    carriage = _carriage(worker, tree.repository)
    carriage.fetch()
    held = carriage.held()
    remote = replace(remote, sought=remote.announced, trouble=None, troubled_at=None)
    if 0 not in held or (newest := held[max(held)]) == (last := remote.snapshot or held[0]):
        return remote
    saved_as = lay_down(tree, newest, last)
    warning = f"changes made in its worktree here are set aside in {saved_as}" if saved_as else remote.warning
    return replace(remote, snapshot=newest, warning=warning)


def collect(worker: Worker) -> Remote:
    """Once it has ended."""
    remote = bring_home(worker)
    if remote.announced not in (None, remote.snapshot):
        raise EccError(f"its last snapshot is not on {worker.spec.host_remote}; {remote.host} has saved it")
    return _cleared_away(worker, remote)


def _cleared_away(worker: Worker, remote: Remote) -> Remote:
    try:
        _carriage(worker, Worktree(worker).repository).clear_away()
    except GitError as error:
        return replace(remote, warning=f"its refs are still on the remote: {error.message}")
    return remote


def recall(worker: Worker) -> Remote:
    """A host that does not answer stops the worker when it is next in touch, and keeps what was not yet pushed."""
    try:
        unheard = temporal.wait_for(_stop(worker))
        remote = _cleared_away(worker, bring_home(worker))
    except EccError as error:
        raise EccError(error.message, "it may still be at work; try again once that is mended") from error
    late = f"{unheard} did not confirm the stop; what it did after its last snapshot is saved there"
    return replace(remote, warning=late) if unheard else remote


async def _stop(worker: Worker) -> str | None:
    """Returns the name of its host if that has not said that it has ended."""
    client = await temporal.connect(WorkerFiles(worker.uid).load_environment())
    news, _ = await hear(client, worker)
    if news.host and not news.final:
        errand = Errand(news.host, "stop", consignment_key(worker.uid, worker.attempt, news.turn))
        with suppress(TimeoutError):
            async with asyncio.timeout(_STOP.total_seconds()):
                answered = await temporal.run_errand(client, errand)
                while answered and not (news := (await hear(client, worker))[0]).final:
                    await asyncio.sleep(0.1)
    keep_output(worker, news.output)
    await temporal.end(client, workflow_id(worker.uid, worker.attempt))
    return None if news.final else news.host
