"""Ending a worker's processes when looking for them is slow."""

import time

import psutil

from ecc_orch.system import processes
from ecc_orch.system.environment import OWNER


def test_slow_looks_use_up_neither_the_grace_nor_the_time_to_kill(empty_world, monkeypatch):
    stubborn = "trap 'echo > asked' TERM; echo > ready; while :; do sleep 0.05; done"
    worker = empty_world.spawn("sh", "-c", stubborn, env={OWNER: "crowded"})
    empty_world.await_file("ready")
    listed = psutil.pids
    with monkeypatch.context() as patch:
        patch.setattr(psutil, "pids", lambda: time.sleep(0.3) or listed())
        patch.setattr(processes, "GRACE_SECONDS", 0.1)
        patch.setattr(processes, "_KILL_SECONDS", 0.1)
        processes.end("crowded")
    assert (worker.wait(), (empty_world.root / "asked").exists()) == (-9, True)
