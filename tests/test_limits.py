"""The limits that the docs state: what is at one works, and what is past it is refused."""

import json

import pytest

from ecc_orch import messages, output_log
from ecc_orch.pipelines.results import read_result
from ecc_orch.worker_files import WorkerFiles
from ecc_state import workers
from ecc_state.errors import EccError
from ecc_state.store import Store
from tests.support.records import a_worker


def test_a_worker_at_every_limit_starts_and_gets_its_whole_task(world):
    world.script("claude", f'for last; do :; done; printf "%s\\n" "$last" > {world.root}/prompt; sleep 600')
    result, task = world.write("result", json.dumps({"summary": "a\n" * 50_000})), "é" * 50_000
    first = {"launcherCommand": f"cp {result} $ECC_RESULT_FILE #".ljust(131_000), "env": {"B": "x" * 130_999}}
    second = {"agent": "claude", "task": task, "dependsOn": ["語" * 500], "check": ": " + "x" * 10_000}
    world.launch({"語" * 500: first, "second": second})
    assert "task.md" in world.await_file("prompt")
    assert task in (world.repo / ".orchestration/s/second/task.md").read_text()
    assert len(world.workers()["語" * 500]["report"]["summary"]) == 100_000


def test_a_message_and_a_summary(world):
    world.launch({"api": "cat > {repo_root}/../../heard"})
    for long in ("x" * 100_001, "the start" + "\n" * 300_000 + "the end"):
        assert "limit of 100000 bytes" in world.refused("send", "api", "-", stdin=long)
    world.ecc("send", "api", "-", stdin="x" * 100_000)
    assert world.await_file("heard") == "x" * 100_000 + "\n"
    assert "limit of 100000" in world.refused("report", "api", "--summary", "x" * 100_001)
    world.ecc("report", "api", "--summary", "x" * 100_000)


def test_100_messages_may_wait():
    worker = a_worker(state="running", tree="ready", pid=7)
    with Store.open() as store:
        workers.record_launch(store, [worker])
        for _ in range(100):
            messages.send(store, [worker], "hello")
        with pytest.raises(EccError, match="100 messages are waiting"):
            messages.send(store, [worker], "hello")


def test_a_log_starts_afresh_past_32_mb():
    log = WorkerFiles("api").log
    log.parent.mkdir(parents=True)
    for size, left in ((32 * 2**20, 32 * 2**20), (10**10, 0)):
        with log.open("wb") as file:
            file.truncate(size)
        output_log.rotate_if_large(log)
        assert log.stat().st_size == left
    assert log.with_suffix(".log.1").stat().st_size == 32 * 2**20


def test_a_steps_result(tmp_path):
    def read(tasks, size):
        path = tmp_path / "result.json"
        path.write_text(json.dumps({"tier": "small", "tasks": [{"title": "t"}] * tasks}).ljust(size))
        return read_result(path, "plan")

    assert len(read(50, 200_000).tasks) == 50
    for tasks, size, said in ((51, 0, "1 to 50 tasks"), (1, 200_001, "limit of 200000 bytes")):
        with pytest.raises(EccError, match=said):
            read(tasks, size)


def test_a_pipelines_description_and_a_revision(world):
    assert "limit of 10000" in world.refused("orch", "add-feature", "x" * 10_001)
    assert "at most 4000" in world.refused("gate", "revise", "any", "x" * 4001)
    assert "no open gate" in world.refused("gate", "revise", "any", "x" * 4000)
