"""The kinds of repository that git can make, besides the usual one."""

import pytest

from tests.support.world import PROJECT

OTHER_FORMATS = ["--object-format=sha256", "--ref-format=reftable"]
_RECENT_GIT = PROJECT / ".cache/git/bin/git"


def make_repo_with(world, option):
    """Reftable needs git 2.45, which `scripts/test` fetches where the system's is older."""
    if world.run("git", "init", option, "probe", code=None).returncode:
        if not _RECENT_GIT.exists():
            pytest.skip(f"{world.git('version')} has no {option}, and there is no {_RECENT_GIT}")
        world.install("git", _RECENT_GIT)
    world.make_repo(None, option)
