"""A plan's dependencies, checked and put in order."""

from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

from ecc_orch.documents import suggest
from ecc_state.errors import EccError


def depths(depends_on: Mapping[str, Sequence[str]], existing: Mapping[str, int]) -> dict[str, int]:
    """How many workers lie before each on its longest chain. `existing` has the depths of those already running."""
    known = {*depends_on, *existing}
    for name, dependencies in depends_on.items():
        for unknown in (dependency for dependency in dependencies if dependency not in known):
            raise EccError(
                f'worker "{name}" depends on "{unknown}", and there is no such worker',
                suggest(unknown, sorted(known)[:50]),
            )
    found = dict(existing)
    try:
        for name in TopologicalSorter(depends_on).static_order():
            if name in depends_on:
                found[name] = 1 + max((found[dependency] for dependency in depends_on[name]), default=-1)
    except CycleError as error:
        cycle = " -> ".join(reversed(error.args[1]))
        raise EccError(
            f"the workers depend on each other in a circle: {cycle}", 'take one out of "dependsOn"'
        ) from error
    return found
