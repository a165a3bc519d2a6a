"""The kinds of repository that git can make, besides the usual one."""

import re
from pathlib import Path

import pytest

from tests.support.world import PROJECT

OTHER_FORMATS = ["--object-format=sha256", "--ref-format=reftable"]
_RECENT_GIT = PROJECT / ".cache/git/bin/git"


def use_git_from(world, version):
    """`scripts/test` fetches a recent one where the system's is old."""
    for git in ("git", *filter(Path.exists, [_RECENT_GIT])):
        if tuple(map(int, re.findall(r"\d+", world.run(git, "version").stdout)[:2])) >= version:
            return world.install("git", git) if git == _RECENT_GIT else None
    pytest.skip(f"{world.git('version')} is too old, and there is no newer one at {_RECENT_GIT}")


def make_repo_with(world, option):
    if "reftable" in option:
        use_git_from(world, (2, 45))
    world.make_repo(None, option)
