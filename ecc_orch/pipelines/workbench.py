"""A pipeline's worktree. Until Gate 2 its branch stays at the base, and all progress is kept under `refs/ecc/`."""

import os
from collections.abc import Container

from ecc_orch.landing import in_memory
from ecc_orch.worktrees import seeds
from ecc_orch.worktrees.manifest import progress_refs
from ecc_orch.worktrees.ownership import Worktree
from ecc_orch.worktrees.save import CACHES
from ecc_orch.worktrees.snapshot import scratch_index, stage_everything
from ecc_state.pipelines import Milestone
from ecc_state.records import Worker


class NotWork(Container[str]):
    """Seeded files, and the caches that running the tests leaves even where git does not ignore them."""

    def __init__(self, seeded: Container[str] = ()) -> None:
        self._seeded = seeded

    def __contains__(self, path: object) -> bool:
        return path in self._seeded or not CACHES.isdisjoint(str(path).split("/")[:-1])


class Workbench:
    def __init__(self, worker: Worker) -> None:
        self.worker = worker
        self._tree = Worktree(worker)
        self._admin = self._tree.confirmed_admin()
        self.git = self._tree.git(self._admin)
        self._branch = f"refs/heads/{worker.branch}"
        self.base_tree = self.git.run("rev-parse", f"{worker.base}^{{tree}}")

    def left_its_base(self) -> bool:
        return (
            self.git.answer("symbolic-ref", "--quiet", "HEAD") != self._branch
            or self.git.commit_of("HEAD") != self.worker.base
        )

    def keep(self, label: str) -> str:
        """Save the present content, and any commits, under a ref. Returns the tree."""
        not_work = NotWork(seeds.recorded(self._tree))
        with scratch_index(self.git, self._admin) as scratch:
            stage_everything(scratch, self._tree.path, not_work)
            seeds.unstage(scratch, self.worker.base, not_work)
            content = scratch.run("write-tree")
        parents = filter(None, (self.git.commit_of("HEAD"), self.git.commit_of(self._branch)))
        commit = in_memory.provisional_commit(self.git, content, parents)
        # Named by its id too, so that a repeat after a crash never replaces what the first look saved.
        self.git.run("update-ref", f"{progress_refs(self.worker)}/{self.worker.attempt}-{label}-{commit[:8]}", commit)
        return content

    def go_back_to(self, content: str) -> None:
        """Whatever is there now is saved first. Ignored files stay."""
        present = self.keep("replaced")
        if self.left_its_base():
            self._point_branch_at(self.worker.base)
        if present != content:
            with scratch_index(self.git, self._admin) as scratch:
                stage_everything(scratch, self._tree.path, NotWork(seeds.recorded(self._tree)))
                scratch.run("read-tree", "-m", "-u", present, content)
            self.git.run("reset", "--quiet")

    def changes(self, old: str, new: str) -> dict[str, str]:
        """Each path with its status letter."""
        fields = self.git.records("diff-tree", "-r", "-z", "--name-status", old, new)
        return {
            os.fsencode(path).decode(errors="replace"): status
            for status, path in zip(fields[::2], fields[1::2], strict=True)
        }

    def commit(self, milestones: tuple[Milestone, ...], at: str) -> int:
        """Dated, so that doing it again after a crash gives the very same commits. Returns how many."""
        tip, content, count = self.worker.base, self.base_tree, 0
        for milestone in milestones:
            if milestone.tree != content:
                tip = in_memory.commit(self.git, milestone.tree, [tip], milestone.message, at=at)
                content, count = milestone.tree, count + 1
        self._point_branch_at(tip)
        return count

    def _point_branch_at(self, commit: str) -> None:
        self.git.run("update-ref", self._branch, commit)
        self.git.run("symbolic-ref", "HEAD", self._branch)
        self.git.run("reset", "--quiet")
