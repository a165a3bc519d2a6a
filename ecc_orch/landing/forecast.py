"""Which workers would conflict with each other or with their target, by real merges of their present work."""

import itertools
import os
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from ecc_orch.landing import in_memory
from ecc_orch.landing.snapshots import Follower, Snapshot
from ecc_orch.landing.target import target_ref
from ecc_orch.rules.graph import are_rivals
from ecc_orch.supervisor.wake import wake
from ecc_orch.system.git import Git
from ecc_orch.worktrees.merged import is_in
from ecc_orch.worktrees.ownership import Worktree
from ecc_state import events, workers
from ecc_state.clock import epoch
from ecc_state.errors import EccError, explain
from ecc_state.records import Conflict, Worker
from ecc_state.store import Store

_WALK_SECONDS = 0.005  # how long one pass may spend on trees that show no sign of change
_NEWBORN_SECONDS = 3
_WIDE_LAUNCH_SECONDS = 30


class Forecast:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._followers: dict[str, Follower] = {}  # the one walked longest ago comes first
        self._merges: dict[tuple[str, str], list[str] | None] = {}
        self._merged: dict[tuple[str, str], bool] = {}
        self._roster: tuple[int, list[Worker]] = (-1, [])  # as of that event
        self._seen: dict[str, object] = {}  # by repository: what the last forecast went by

    def keep_current(self) -> None:
        """The periodic pass. Git is asked only about trees that have changed."""
        with self._lock, Store.open() as store:
            if (seq := events.last_seq(store)) != self._roster[0]:
                self._roster = (seq, _with_trees(store))
            standing = self._roster[1]
            if any(map(_is_being_launched, standing)):
                return  # it would only slow a launch down
            for gone in self._followers.keys() - {worker.uid for worker in standing}:
                del self._followers[gone]
            stale = {
                w.uid
                for w in standing
                if w.uid not in self._followers or self._followers[w.uid].shows_signs_of_change()
            }
            stale |= self._changed_in_silence()
            for git_dir, group in _by_repository(standing).items():
                if self._state_of(group) != self._seen.get(git_dir) or any(worker.uid in stale for worker in group):
                    with suppress(EccError, OSError):
                        self._forecast(store, group, stale)

    def refresh(self, uids: list[str]) -> list[str]:
        """Look afresh at every tree in these workers' repositories. Returns what could not be looked at."""
        with self._lock, Store.open() as store:
            groups = [
                group for group in _by_repository(_with_trees(store)).values() if any(w.uid in uids for w in group)
            ]
            return [problem for group in groups for problem in self._forecast(store, group, {w.uid for w in group})]

    def _changed_in_silence(self) -> set[str]:
        changed, deadline = set(), time.monotonic() + _WALK_SECONDS
        for uid in list(self._followers):
            if time.monotonic() > deadline:
                break
            follower = self._followers[uid] = self._followers.pop(uid)
            if follower.files_changed():
                changed.add(uid)
        return changed

    def _state_of(self, group: list[Worker]) -> object:
        """Changes when a target may have moved, or a worker has come, gone or landed."""
        root = group[0].git_dir
        folders = {os.path.dirname(worker.target or "") for worker in group} | {"refs/heads", "reftable", "."}
        times = [os.stat(path).st_mtime_ns for folder in sorted(folders) if os.path.exists(path := Path(root, folder))]
        return times, [(worker.uid, worker.state, worker.landings, worker.picked) for worker in group]

    def _forecast(self, store: Store, group: list[Worker], stale: set[str]) -> list[str]:
        self._seen[group[0].git_dir] = self._state_of(group)
        snapshots, problems = self._snapshots(group, stale)
        git = Worktree(group[0]).repository
        landings = [landing for worker in group for landing in worker.landings]
        targets: dict[str | None, tuple[str, str, str] | None] = {}
        for worker in {worker.target: worker for worker in group}.values():
            ref = target_ref(Worktree(worker))
            tip = ref and git.commit_of(ref)
            targets[worker.target] = (ref, tip, in_memory.knowing_squashes(git, tip, landings)) if ref and tip else None
        merged = self._which_are_merged(group, snapshots, targets)
        open_work = [w for w in group if w.uid in snapshots and snapshots[w.uid].paths and not merged.get(w.uid)]

        trials: list[tuple[Worker, Worker | str, tuple[str, str]]] = []
        for worker in open_work:
            if (target := targets[worker.target]) and target[1] != worker.base:
                trials.append(
                    (worker, target[0].removeprefix("refs/heads/"), (target[2], snapshots[worker.uid].commit))
                )
        for one, other in itertools.combinations(open_work, 2):
            if not are_rivals(one, other) and snapshots[one.uid].may_clash_with(snapshots[other.uid]):
                trials.append((one, other, (snapshots[one.uid].commit, snapshots[other.uid].commit)))
        unknown = [pair for _, _, pair in trials if pair not in self._merges]
        if len(self._merges) > 100_000:
            self._merges = {pair: self._merges[pair] for _, _, pair in trials if pair in self._merges}
            self._merged.clear()
        self._merges |= {
            pair: None if m.clean else m.conflicts
            for pair, m in zip(unknown, in_memory.merge_all(git, unknown), strict=True)
        }
        _record(
            store,
            [w for w in group if w.uid in snapshots],
            merged,
            [(a, b, self._merges[pair]) for a, b, pair in trials],
        )
        return problems

    def _snapshots(self, group: list[Worker], stale: set[str]) -> tuple[dict[str, Snapshot], list[str]]:
        first, problems = Worktree(group[0]), []
        with first.lock:
            heads = first.repository.worktree_heads()

        def look(worker: Worker) -> Snapshot | None:
            try:
                follower = self._followers.get(worker.uid) or self._followers.setdefault(
                    worker.uid, Follower(Worktree(worker))
                )
                known, head = follower.snapshot, heads.get(worker.worktree, "")
                return known if known and known.head == head and worker.uid not in stale else follower.look(head)
            except (EccError, OSError) as error:
                problems.append(f"{worker.id}: {explain(error).message}")
                return None

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            taken = zip(group, pool.map(look, group), strict=True)
            return {worker.uid: snapshot for worker, snapshot in taken if snapshot}, problems

    def _which_are_merged(
        self,
        group: list[Worker],
        snapshots: dict[str, Snapshot],
        targets: dict[str | None, tuple[str, str, str] | None],
    ) -> dict[str, bool]:
        """Only for workers that have changed something."""
        merged, gained = {}, cache(partial(_gained, Worktree(group[0]).repository))
        for worker in group:
            snapshot, target = snapshots.get(worker.uid), targets[worker.target]
            if snapshot and snapshot.paths and target:
                key = (snapshot.commit, f"{target[1]} {len(worker.landings)}")
                if key not in self._merged:
                    # Asking takes git seven runs, and every move of the target would have it asked for every worker.
                    traces = gained(worker.base, target[1]) & {snapshot.commit, *snapshot.paths}
                    self._merged[key] = bool(traces or worker.landings) and is_in(
                        Worktree(worker), snapshot.commit, target[1], anywhere=True
                    )
                merged[worker.uid] = self._merged[key]
        return merged


def _gained(git: Git, base: str, tip: str) -> set[str]:
    """The commits since `base`, and the paths that they changed."""
    commits = git.run("rev-list", f"{base}..{tip}", "--").split()
    listing = "".join(f"{commit}\n" for commit in commits).encode()
    changed = git.raw("diff-tree", "--stdin", "-r", "-m", "-z", "--name-only", stdin=listing) if commits else b""
    return {*commits, *os.fsdecode(changed).split("\0")}


def _is_being_launched(worker: Worker) -> bool:
    """Not one that starts later in a graph: a stream of those would put the forecast off for good."""
    age = time.time() - epoch(worker.created_at)
    just_started = worker.started_at and time.time() - epoch(worker.started_at) < 1
    return 0 <= age < (_WIDE_LAUNCH_SECONDS if just_started else _NEWBORN_SECONDS)


def _with_trees(store: Store) -> list[Worker]:
    return [worker for worker in workers.standing(store) if worker.tree == "ready" and worker.request != "down"]


def _by_repository(found: list[Worker]) -> dict[str, list[Worker]]:
    groups = defaultdict(list)
    for worker in found:
        groups[worker.git_dir].append(worker)
    return groups


def _record(
    store: Store,
    group: list[Worker],
    merged: dict[str, bool],
    results: list[tuple[Worker, Worker | str, list[str] | None]],
) -> None:
    conflicts: defaultdict[str, list[Conflict]] = defaultdict(list)
    for worker, other, files in results:
        if files is not None and isinstance(other, str):
            conflicts[worker.uid].append(Conflict(other, tuple(files), target=True))
        elif files is not None and isinstance(other, Worker):
            conflicts[worker.uid].append(Conflict(other.id, tuple(files)))
            conflicts[other.uid].append(Conflict(worker.id, tuple(files)))
    with store.transaction():
        for worker in group:
            latest = workers.get(store, worker.uid)
            # A merge or a teardown that came meanwhile knows better.
            if (latest.merged, latest.landings, latest.tree) != (worker.merged, worker.landings, worker.tree):
                continue
            found = {"conflicts": tuple(conflicts[worker.uid]), "merged": merged.get(worker.uid, worker.merged)}
            if found != {"conflicts": latest.conflicts, "merged": latest.merged}:
                workers.change(store, worker.uid, "forecast", found)
    for worker in group:
        if worker.attention == "conflict" and merged.get(worker.uid):
            wake(worker.uid)
