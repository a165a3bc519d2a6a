"""The commit that a dependent starts from: its base with the work of all its dependencies."""

from collections.abc import Callable

from ecc_orch.landing import in_memory, work
from ecc_orch.worktrees.ownership import Worktree
from ecc_state.errors import EccError
from ecc_state.records import Worker
from ecc_state.text import listed


def combined_base(worker: Worker, dependencies: list[Worker]) -> str:
    """Raises EccError if they clash."""
    if len(dependencies) > 1:
        # A trial first, so that nothing is committed under an operator who is still sorting out a clash.
        _combine(worker, dependencies, work.peek)
    return _combine(worker, dependencies, work.settle)


def _combine(worker: Worker, dependencies: list[Worker], work_of: Callable[[Worktree], str]) -> str:
    git, base = Worktree(worker).repository, worker.base
    for number, dependency in enumerate(dependencies):
        tip = work_of(Worktree(dependency))
        if git.is_ancestor(base, tip):
            base = tip
        elif not git.is_ancestor(tip, base):
            merged = in_memory.merge(git, in_memory.knowing_squashes(git, base, dependency.landings), tip)
            if not merged.clean:
                others = listed([earlier.name for earlier in dependencies[:number]]) or "its base"
                raise EccError(
                    f"{dependency.name} clashes with {others} in {listed(merged.conflicts)}",
                    f"resolve it in {dependency.worktree}, for example by merging the other's branch",
                )
            base = in_memory.commit(git, merged.tree, [base, tip], f"Combine the work that {worker.id} builds on")
    return base
