"""The slow things that rules ask for. Each runs in a thread, is safe to repeat, and returns changes to record."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from msgspec.structs import replace

from ecc_orch.checkpoints.for_workers import redact_before_teardown, write_checkpoints
from ecc_orch.landing.combine import combined_base
from ecc_orch.landing.merge import Mendable, is_in_its_target, land
from ecc_orch.landing.trial import clear_away
from ecc_orch.launch import coordination, pane
from ecc_orch.masking import Mask
from ecc_orch.output_log import pane_text
from ecc_orch.pipelines.answers import act_on_answer
from ecc_orch.pipelines.judge import judge_step, take_stock
from ecc_orch.rules.endings import after_death
from ecc_orch.rules.graph import prerequisites
from ecc_orch.rules.merging import held_back, landed
from ecc_orch.rules.steps import Effect, Step
from ecc_orch.scrubbing import scrub_logs
from ecc_orch.supervisor import abroad
from ecc_orch.supervisor.alerts import announce
from ecc_orch.supervisor.checks import run_check
from ecc_orch.supervisor.delivery import deliver
from ecc_orch.supervisor.spending import record_spending
from ecc_orch.system.ports import free_ports
from ecc_orch.system.tmux import TmuxError, tmux_at
from ecc_orch.worker_files import AttemptFiles, WorkerFiles
from ecc_orch.worktrees.create import create
from ecc_orch.worktrees.ownership import Worktree, job_owner
from ecc_orch.worktrees.remove import save_and_remove
from ecc_orch.worktrees.restore import restore
from ecc_orch.worktrees.turns import CHECKING_OUT
from ecc_state import workers
from ecc_state.errors import CouldNotLook, EccError, explain
from ecc_state.files import write_atomically
from ecc_state.records import Worker
from ecc_state.store import Store

Changes = dict[str, Any]
Result = Changes | Step | None  # further changes, or a step that takes the place of the one asked for


@contextmanager
def _changing(worker: Worker) -> Iterator[tuple[Worktree, bool]]:
    """Yields the worktree, and whether an earlier job on it was cut short."""
    tree = Worktree(worker)
    resumed = tree.files.busy.exists()
    if resumed:
        abandon_job(worker)  # a dead supervisor's git may still be at work
        clear_away(worker)
    tree.files.busy.touch(mode=0o600)
    try:
        yield tree, resumed
    except (EccError, OSError):
        if not resumed:
            tree.files.busy.unlink()
        raise


def abandon_job(worker: Worker) -> None:
    _end(job_owner(worker))


def _end(owner: str, root: Callable[[], int | None] = lambda: None) -> None:
    from ecc_orch.system import processes  # a launch does not wait for psutil to load

    processes.end(owner, root)


def _check_out(worker: Worker) -> Changes:
    try:
        with CHECKING_OUT.take(), _changing(worker) as (tree, resumed):
            with tree.lock:
                coordination.write_files(worker)
            create(tree, resumed=resumed)
    except (EccError, OSError) as error:
        raise explain(error).about("cannot create the worktree") from error
    return {}


def _open_pane(worker: Worker) -> Changes:
    try:
        conversation = pane.open_pane(worker)
    except CouldNotLook:
        raise
    except (EccError, OSError):
        AttemptFiles(worker).forbid_start()  # the pane may have opened before the call failed
        if (status := AttemptFiles(worker).read_status()) and status.runner_pid:
            return {}
        raise
    return {"conversation_id": conversation} if conversation else {}


def _stop(worker: Worker) -> Changes | None:
    if worker.is_away:
        return abroad.act("recall", worker)
    _end_processes(worker)
    return None


def _end_processes(worker: Worker) -> None:
    this, last = AttemptFiles(worker), AttemptFiles(replace(worker, attempt=worker.attempt - 1))
    if worker.checking:
        abandon_job(worker)  # a dead supervisor's check may still be running
    if this.folder.exists() or last.folder.exists():
        this.forbid_start()
        _end(worker.uid, lambda: this.live_runner() or last.live_runner())
        _tally(worker)


def _tally(worker: Worker) -> None:
    if worker.spec.adapter:
        with Store.open() as store:
            record_spending(store, workers.get(store, worker.uid))
        write_checkpoints(worker)


def _examine_death(worker: Worker) -> Step:
    status = AttemptFiles(worker).read_status()
    _end_processes(worker)
    try:
        pane_gone = tmux_at(worker.tmux_socket).pane_of(worker.uid) is None
    except TmuxError:
        pane_gone = False  # either way it is dead, and must not go on showing as running
    return after_death(worker, status, pane_gone=pane_gone, now=time.time())


def _run_check(worker: Worker) -> Step:
    _tally(worker)
    with _changing(worker):
        return run_check(worker)


def _take_stock(worker: Worker) -> Step:
    with _changing(worker):
        return take_stock(worker)


def _judge_step(worker: Worker) -> Step:
    _end_processes(worker)  # nothing of the step's may go on changing the tree while it is judged
    with _changing(worker):
        return judge_step(worker)


def _act_on_answer(worker: Worker) -> Step:
    with _changing(worker):
        return act_on_answer(worker)


def _combine(worker: Worker) -> Changes:
    with Store.open() as store:
        base = combined_base(worker, prerequisites(workers.dependencies(store, worker)))
    if worker.spec.host and not worker.spec.launch_base:
        return {"base": base, "spec": replace(worker.spec, launch_base=worker.base)}
    return {"base": base}


@contextmanager
def _merging(worker: Worker) -> Iterator[tuple[Worktree, bool]]:
    try:
        with _changing(worker) as changing:
            yield changing
    except EccError as error:
        Mask(worker).clean_error(error)  # while its variables are still there
        raise
    finally:
        if not worker.standing:
            scrub_logs(worker)
            WorkerFiles(worker.uid).environment.unlink(missing_ok=True)


def _merge(worker: Worker) -> Step:
    assert worker.merge_order
    if worker.tree == "purged":
        return landed(worker)  # only one that is merged already is queued
    try:
        with _merging(worker), Store.open() as store:
            land(store, worker, worker.merge_order)
    except Mendable as error:
        return held_back(worker, error, error.advice)
    return landed(worker)


def _call_off_merge(worker: Worker) -> Step | None:
    """A dead supervisor may have left its check running, or have got as far as moving the target."""
    assert worker.merge_order
    with _merging(worker) as (tree, resumed):
        return landed(worker) if resumed and is_in_its_target(tree, worker.merge_order) else None


def _tear_down(worker: Worker) -> Changes:
    if not worker.standing:
        return {"tree": worker.tree}
    _end_processes(worker)
    redact_before_teardown(worker)
    with _changing(worker) as (tree, resumed):
        merged = save_and_remove(tree, resumed=resumed)
    with suppress(TmuxError):  # the work is safe, and a dead pane is no reason to say otherwise
        if screen := pane_text(worker):
            write_atomically(tree.files.last_screen, screen)
        tmux_at(worker.tmux_socket).close(worker.uid)
    scrub_logs(worker)
    tree.files.drop_what_only_a_live_worker_needs()
    return {"merged": merged}


def _restore(worker: Worker) -> Changes:
    with _changing(worker) as (tree, resumed):
        branch = restore(tree, resumed=resumed)
    with Store.open() as store, store.transaction():  # so that nobody else takes the same port
        workers.change(store, worker.uid, "port-taken", {"port": next(free_ports(workers.ports_held(store)))})
    return {"branch": branch, "merged": None}


EFFECTS: dict[Effect, Callable[[Worker], Result]] = {
    "combine": _combine,
    "check_out": _check_out,
    "open_pane": _open_pane,
    "end_processes": _stop,
    "examine_death": _examine_death,
    "tally": _tally,
    "run_check": _run_check,
    "take_stock": _take_stock,
    "judge_step": _judge_step,
    "act_on_answer": _act_on_answer,
    "deliver": deliver,
    "announce": announce,
    "merge": _merge,
    "call_off_merge": _call_off_merge,
    "tear_down": _tear_down,
    "restore": _restore,
    "dispatch": partial(abroad.act, "dispatch"),
    "bring_home": partial(abroad.act, "bring_home"),
    "collect": partial(abroad.act, "collect"),
}
MARK_BUSY: tuple[Effect, ...] = (
    "check_out",
    "run_check",
    "take_stock",
    "judge_step",
    "act_on_answer",
    "merge",
    "call_off_merge",
    "tear_down",
    "restore",
)
