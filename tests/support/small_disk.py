"""A disk that a test can fill, in a mount namespace of its own."""

import subprocess
import sys

import pytest

FILL = "head -c 20000000 /dev/zero >$DISK/filler 2>/dev/null || :"


def on_small_disk(world, script):
    """Run a script in a repository that shares a disk of its own, `$DISK`, with the state folder."""
    if sys.platform != "linux" or subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("a small disk needs Linux's user namespaces")
    disk = world.root / "disk"
    disk.mkdir()
    ready = 'mount -t tmpfs -o size=16m none "$DISK"; cp -R . "$DISK/shop"; cd "$DISK/shop"'
    env = {"DISK": str(disk), "ECC_HOME": str(disk / "state")}
    return world.run("unshare", "-rm", "sh", "-ec", f"{ready}\n{script}", env=env).stdout
