"""Linking a commit that has no trailer, without rewriting it."""

import tempfile
from collections.abc import Iterable

from ecc_orch.checkpoints.links import SIDE_LINKS
from ecc_orch.system.quick_git import Run


def link(run: Run, commit: str, checkpoints: Iterable[str]) -> None:
    """The name of the ref says it all. It points at an empty commit, the same everywhere, so two never conflict."""
    tree = run("hash-object", "-w", "-t", "tree", "/dev/null")
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(f"tree {tree}\nauthor ecc <ecc@localhost> 0 +0000\ncommitter ecc <ecc@localhost> 0 +0000\n\nLink\n")
        file.flush()
        empty = run("hash-object", "-w", "-t", "commit", file.name)
    for checkpoint in checkpoints:
        run("update-ref", f"{SIDE_LINKS}/{commit}/{checkpoint}", empty)
