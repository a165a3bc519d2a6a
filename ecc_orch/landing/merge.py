"""Landing one worker: merge in memory, check the result, and only then move the target."""

from ecc_orch.checkpoints import links
from ecc_orch.landing import in_memory, trial, work
from ecc_orch.landing.target import advance, target_ref
from ecc_orch.output_log import tail_of
from ecc_orch.prompts import prompt
from ecc_orch.rules.graph import prerequisites
from ecc_orch.rules.merging import called_off
from ecc_orch.worktrees import seeds
from ecc_orch.worktrees.merged import is_in
from ecc_orch.worktrees.ownership import Worktree
from ecc_orch.worktrees.remove import drop_branch_if_merged
from ecc_state import workers
from ecc_state.errors import EccError
from ecc_state.records import Landing, MergeOrder, Worker
from ecc_state.store import Store
from ecc_state.text import listed, shorten

_ROUNDS = 5


class Mendable(EccError):
    """Its agent could put this right, given `advice`."""

    def __init__(self, message: str, hint: str, advice: str) -> None:
        super().__init__(message, hint)
        self.advice = advice


def land(store: Store, worker: Worker, order: MergeOrder) -> None:
    """Raises EccError if it must be held back. Repeating it after a crash lands nothing twice."""
    tree = Worktree(worker)
    ref = target_ref(tree, order.into)
    if ref is None:
        raise EccError(
            f'there is no branch "{order.into}"' if order.into else "it was not launched from a branch",
            "name a branch that exists with --into",
        )
    peers = workers.of_session(store, worker.session_id)
    _require_dependencies_in(ref, prerequisites(workers.dependencies(store, worker)))
    if order.seeds == "hold":
        _require_seeds_untouched(tree)
    tip = work.settle(tree)
    tip = work.with_edited_seeds(tree, tip) if order.seeds == "commit" else tip
    for _ in range(_ROUNDS):
        tree = Worktree(workers.get(store, worker.uid))
        target = tree.repository.commit_of(ref) or ""
        if is_in(tree, tip, target) or _try_once(store, tree, order, (ref, target, tip), peers):
            if not worker.standing:
                drop_branch_if_merged(Worktree(workers.get(store, worker.uid)))
            return
    raise EccError(f"{_short(ref)} kept moving while the merge was being checked", "try again")


def is_in_its_target(tree: Worktree, order: MergeOrder) -> bool:
    ref = target_ref(tree, order.into)
    return ref is not None and is_in(tree, work.peek(tree), tree.repository.commit_of(ref) or "")


def _try_once(
    store: Store, tree: Worktree, order: MergeOrder, place: tuple[str, str, str], peers: list[Worker]
) -> bool:
    (ref, target, tip), worker, git = place, tree.worker, tree.repository
    landings = [*worker.landings, *(landing for peer in peers for landing in peer.landings)]
    known = in_memory.knowing_squashes(git, target, landings)
    merged = in_memory.merge(git, known, tip)
    name = _short(ref)
    if not merged.clean:
        files = listed(merged.conflicts)
        raise Mendable(
            f"it conflicts with {name} in {files}", _mend(worker, name), prompt("conflict", target=name, files=files)
        )
    # Never a fast-forward: each commit on the target's first-parent line is then one that was checked.
    inherited = links.oldest_first(links.of_commits(git.run, f"{known}..{tip}")) if order.squash else []
    message = links.with_trailers(_message(worker, order), inherited)
    commit = in_memory.commit(git, merged.tree, [target] if order.squash else [target, tip], message)
    checks = _checks(tree, order, target, peers)
    if checks and (failure := trial.try_out(worker, commit, checks)):
        _require_still_wanted(workers.get(store, worker.uid))
        advice = prompt("merge-failed", target=name, failure=failure, output=tail_of(tree.files.check_log))
        raise Mendable(f"merged with {name}, {failure}", f"see {tree.files.check_log}; {_mend(worker, name)}", advice)
    with store.transaction():
        latest = workers.get(store, worker.uid)
        _require_still_wanted(latest)
        # Noted first. It counts only once the target holds the commit, which tells the next supervisor what happened.
        workers.change(
            store, worker.uid, "landing", {"landings": (*latest.landings, Landing(ref, tip, commit, order.squash))}
        )
    return advance(tree, ref, target, commit)


def _require_still_wanted(worker: Worker) -> None:
    if worker.request:
        raise called_off(worker.request)


def _checks(tree: Worktree, order: MergeOrder, target: str, peers: list[Worker]) -> list[tuple[Worker, str]]:
    """Its own, and those of the session's workers that have landed, which it must not break."""
    if order.check is not None:
        return [(tree.worker, order.check)] if order.check.strip() else []
    checked = [peer for peer in peers if peer.spec.check and peer.uid != tree.worker.uid]
    held = set(in_memory.held(tree.repository, target, [done for peer in checked for done in peer.landings[-1:]]))
    landed = [peer for peer in checked if peer.landings and peer.landings[-1] in held]
    return [(owner, owner.spec.check) for owner in (tree.worker, *landed) if owner.spec.check]


def _require_dependencies_in(ref: str, dependencies: list[Worker]) -> None:
    for tree in (Worktree(other) for other in dependencies if not (other.tree == "purged" and other.merged)):
        if not is_in(tree, work.peek(tree), tree.repository.commit_of(ref) or ""):
            raise EccError(f"it builds on {tree.worker.name}, which is not merged", "merge that one first")


def _require_seeds_untouched(tree: Worktree) -> None:
    hint = "pass `--seeds skip` to merge its commits without the edits, or `--seeds commit` to take them too"
    if edited := seeds.edited(tree):
        raise EccError(f"it edited the seeded {listed(edited)}", hint)
    if seeded := seeds.recorded(tree):
        changed = tree.repository.records("diff-tree", "-r", "-z", "--name-only", tree.worker.base, work.peek(tree))
        if committed := [path for path in changed if path in seeded]:
            hint = "take that out of its commits, or pass `--seeds commit`"
            raise EccError(f"it committed the seeded {listed(committed)}", hint)


def _message(worker: Worker, order: MergeOrder) -> str:
    subject = shorten(worker.spec.task.splitlines()[0], 72) if order.squash else f"Merge branch '{worker.branch}'"
    return f"{subject}\n\n{shorten(worker.report.summary, 2000)}".replace("\0", "") if worker.report else subject


def _mend(worker: Worker, target: str) -> str:
    by_hand = f"merge {target} in {worker.worktree} and mend it there"
    return f"pass --hand-back to have its agent mend it, or {by_hand}" if worker.spec.adapter else by_hand


def _short(ref: str) -> str:
    return ref.removeprefix("refs/heads/")
