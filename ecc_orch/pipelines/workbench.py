"""A pipeline's worktree. Until Gate 2 its branch stays at the base, and all progress is kept under `refs/ecc/`."""

import json
import os

from msgspec.structs import replace

from ecc_orch.checkpoints.for_workers import linked
from ecc_orch.landing import in_memory
from ecc_orch.supervisor.checks import check_failure
from ecc_orch.worktrees import seeds
from ecc_orch.worktrees.manifest import progress_refs
from ecc_orch.worktrees.ownership import Worktree
from ecc_orch.worktrees.save import CACHES, ignored_roots
from ecc_orch.worktrees.snapshot import scratch_index, stage_everything
from ecc_state.files import write_atomically
from ecc_state.home import private_dir
from ecc_state.pipelines import Milestone
from ecc_state.records import Worker

_OWN_COMMIT = "committed"


class Workbench:
    def __init__(self, worker: Worker) -> None:
        self.worker = worker
        self._tree = Worktree(worker)
        self._admin = self._tree.confirmed_admin()
        self.git = self._tree.git(self._admin)
        self._ignored = self._tree.files.folder / "ignored.json"
        self._branch = f"refs/heads/{worker.branch}"
        self.base_tree = self.git.tree_of(worker.base)

    def _not_work(self) -> seeds.NotWork:
        ignored = json.loads(self._ignored.read_bytes()) if self._ignored.exists() else []
        return seeds.NotWork({*seeds.recorded(self._tree), *ignored}, CACHES)

    def note_ignored(self) -> None:
        """What git ignores between steps stays outside the pipeline, even if a step rewrites `.gitignore`."""
        write_atomically(self._ignored, json.dumps(sorted(ignored_roots(self.git))))

    def nested_repositories(self) -> list[str]:
        """Git cannot commit their files."""
        listed = self.git.records("ls-files", "-z", "--others", "--exclude-standard")
        return [path for path in listed if path.endswith("/") and path not in self._not_work()]

    def first_look(self, occasion: str) -> tuple[str, bool]:
        """The content, and whether it had left its base, when first asked. So a repeat after a crash sees the same."""
        noted = self._tree.files.folder / "looks" / occasion
        if not noted.exists():
            private_dir("workers", self.worker.uid, "looks")
            write_atomically(noted, f"{self.keep(occasion.partition('-')[0])} {int(self.left_its_base())}")
        content, left = noted.read_text().split()
        return content, left == "1"

    def check_failure(self, content: str, check: str | None = None) -> str | None:
        """Run the check on this content, and clear away what it leaves."""
        self.go_back_to(content)
        try:
            return check_failure(
                replace(self.worker, spec=replace(self.worker.spec, check=check or self.worker.spec.check))
            )
        finally:
            self.go_back_to(content)

    def left_its_base(self) -> bool:
        return (
            self.git.answer("symbolic-ref", "--quiet", "HEAD") != self._branch
            or self.git.commit_of("HEAD") != self.worker.base
        )

    def keep(self, label: str) -> str:
        """Save the present content, and any commits, under a ref. Returns the tree."""
        not_work = self._not_work()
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
                stage_everything(scratch, self._tree.path, self._not_work())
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
        trailer = linked(self.worker, "", tip, milestones[-1].tree) if milestones else ""  # one checkpoint for all
        for milestone in milestones:
            if milestone.tree != content:
                tip = in_memory.commit(self.git, milestone.tree, [tip], milestone.message + trailer, at=at)
                content, count = milestone.tree, count + 1
        write_atomically(private_dir("workers", self.worker.uid, "looks") / _OWN_COMMIT, tip)
        self._point_branch_at(tip)
        return count

    def is_at_its_own_commits(self) -> bool:
        """An earlier approval made them, and failed before that was recorded."""
        noted = self._tree.files.folder / "looks" / _OWN_COMMIT
        return noted.exists() and self.git.commit_of("HEAD") == self.git.commit_of(self._branch) == noted.read_text()

    def _point_branch_at(self, commit: str) -> None:
        self.git.run("symbolic-ref", "HEAD", self._branch)
        # It moves the branch last. After a failure, commits there would be taken for someone else's.
        self.git.run("reset", "--quiet", commit, "--")
