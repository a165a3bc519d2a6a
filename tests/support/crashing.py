"""Killing the supervisor at a chosen step."""

import signal
from pathlib import Path

from tests.support.world import ECC


def crash(world, step, *arguments):
    """Run a command with a supervisor that dies at that step. False if it had fewer steps than that."""
    folder = world.home / "crash"
    world.ecc("supervisor", "stop")
    world.run("rm", "-rf", folder)
    world.write(folder / "at", str(step))
    env = {"PYTHONPATH": str(Path(__file__).parent / "crash")}
    world.ecc("supervisor", "start", env=env)
    command = world.spawn("sh", "-c", 'echo $$ > "$0"; exec "$@"', folder / "command-pid", ECC, *arguments)
    errors = command.communicate()[1]
    (folder / "command-pid").unlink()
    assert command.returncode in (0, -signal.SIGKILL), errors
    return (folder / "crashed").exists()
