"""A real source tree of about 2,500 files."""

import shutil
from pathlib import Path

from tests.support.world import NODE_MODULES, World

_TREE_PACKAGES = ("ecc-universal", "pm2")


def make_real_tree(world: World) -> int:
    """Returns the number of files."""
    for package in _TREE_PACKAGES:
        shutil.copytree(NODE_MODULES / package, world.repo / package, ignore=shutil.ignore_patterns("node_modules"))
    world.git("init", "-q", "-b", "main")
    world.git("add", "--force", ".")
    world.git("commit", "-q", "-m", "Start")
    world.git("gc", "-q")  # packed, as after a clone
    return count_files(world, world.repo)


def count_files(world: World, tree: Path) -> int:
    assert not world.git("status", "--porcelain", cwd=tree), f"{tree} is not a whole, clean checkout"
    return len(world.git("ls-files", cwd=tree).splitlines())
