import json
import os
import random
import signal
from pathlib import Path

import pytest

from tests.support.world import until


def after(*names, run="true"):
    return {"dependsOn": list(names), "launcherCommand": run}


def once_there_is(world, name):
    return f"until [ -e {world.root}/{name} ]; do sleep 0.05; done"


def test_a_worker_starts_from_its_dependencies_combined_work_and_hears_their_reports(world):
    world.write(world.repo / "local.txt", "seeded\n")
    workers = {
        "ui": after("api", "docs", run="cat api.txt docs.txt {task_file}; git status --porcelain; echo ui >> docs.txt"),
        "api": f"{once_there_is(world, 'go')}; echo api > api.txt; git add api.txt; git commit -qm api",
        "docs": "echo docs > docs.txt; ecc report --summary 'wrote the docs'",
    }
    started = world.launch(workers, seedPaths=["local.txt"])
    assert (started["ui"]["state"], started["ui"]["attention"]) == ("queued", None)
    assert not Path(started["ui"]["worktree"]).exists()
    world.write("go", "")
    world.ecc("wait", "s/ui")
    output = world.ecc("logs", "ui").stdout
    assert output.startswith("api\ndocs\n")
    assert "- docs: wrote the docs" in output
    assert output.endswith("?? local.txt\n")
    assert world.ecc("diff", "ui", "--name-only").stdout.split() == ["docs.txt", "local.txt"]
    world.ecc("merge", "ui", "--squash")
    assert world.git("log", "--format=%s").splitlines() == ["Do ui", "Do docs", "Do api", "Start"]
    assert (world.repo / "docs.txt").read_text() == "docs\nui\n"


def test_bad_graphs_are_refused_up_front_and_a_dry_run_draws_a_good_one(world):
    assert "a -> b -> a" in world.refused("run", world.plan({"a": after("b"), "b": after("a")}))
    assert "a -> a" in world.refused("run", world.plan({"a": after("a")}))
    assert 'did you mean "api"' in world.refused("run", world.plan({"api": "true", "b": after("apo")}))
    plan = world.plan({"db": "true", "api": after("db"), "docs": after("db"), "ui": after("api", "db"), "lint": "true"})
    drawing = "db\n├─ api\n│  └─ ui (also after db)\n└─ docs\nlint\n"
    assert world.ecc("run", plan, "--dry-run").stdout.endswith(drawing)
    assert world.json("sessions")["totalCount"] == 0


def test_a_failed_dependency_is_attention_and_the_graph_goes_on_once_it_is_fixed(world):
    world.launch({"a": f"[ -e {world.root}/fixed ]", "b": after("a"), "c": after("b")})
    listed = {w["name"]: (w["state"], w["attention"]) for w in world.json("wait", "s", code=2)["workers"]}
    assert listed == {"a": ("failed", "failed"), "b": ("queued", "dependency"), "c": ("queued", "dependency")}
    world.write("fixed", "")
    world.ecc("restart", "s")
    world.ecc("wait", "s")


def test_dependencies_that_clash_are_attention_until_that_is_resolved(world):
    started = world.launch({"a": "echo a > app.py", "b": "echo b > app.py", "c": after("a", "b", run="cat app.py")})
    world.ecc("wait", "s", code=2)
    assert "b clashes with a in app.py" in world.await_worker("c", attention="dependency")["reason"]
    assert world.git("status", "--porcelain", cwd=started["b"]["worktree"]) == " M app.py"
    Path(started["b"]["worktree"], "app.py").write_text("a\n")
    world.await_worker("c", state="completed")
    assert world.ecc("logs", "c").stdout == "a\n"


def test_the_machines_cap_holds_across_sessions_and_wait_sees_through_it(world):
    world.configure("[supervisor]\nmaxWorkers = 1\n")
    world.launch({"first": once_there_is(world, "go")}, "one")
    assert world.launch({"second": "true"}, "two")["second"]["state"] == "queued"
    assert "timed out" in world.refused("wait", "two", "--timeout", "0.5")
    world.write("go", "")
    world.ecc("wait", "two")


def test_workers_can_be_added_to_a_session(world):
    world.launch({"api": "echo api > api.txt"})
    world.ecc("wait", "s")
    world.ecc("run", "--add", "--name", "s", "--after", "api", "--command", "cat api.txt", "--wait", "Read it")
    assert world.ecc("logs", "read-it").stdout == "api\n"
    assert {pane["tmuxSession"] for pane in world.json("orchestrate:tmux")["panes"]} == {"s"}
    assert 'already has a worker named "api"' in world.refused("run", "--add", world.plan({"api": "true"}))
    assert "no session of that name" in world.refused("run", "--add", world.plan({"api": "true"}, "other"))


def test_several_tries_are_compared_and_the_picked_one_goes_on(world):
    world.configure(
        "[agents.wordy]\ncommand = 'seq 9 > fix.txt'\n[agents.terse]\ncommand = 'echo 1 > fix.txt'\n"
        "[agents.lazy]\ncommand = 'true'\n"
    )
    world.launch(
        {"fix": {"tries": ["lazy", "wordy", "terse"]}, "next": after("fix", run="cat fix.txt")}, check="cat fix.txt"
    )
    world.ecc("wait", "s", code=2)
    assert world.workers()["next"]["reason"] == "pick one of the tries at fix"
    compared = [(t["agent"], t["check"], t["added"]) for t in world.json("compare", "s")["tries"]]
    assert compared == [("terse", "passed", 1), ("wordy", "passed", 9), ("lazy", "failed", 0)]
    assert world.json("conflicts")["conflicts"] == []
    assert "ecc pick" in world.ecc("merge", "s", code=2).stdout
    world.ecc("pick", "fix-3")
    world.ecc("wait", "s")
    assert world.ecc("logs", "next").stdout == "1\n"
    world.ecc("merge", "s")
    assert (world.repo / "fix.txt").read_text() == "1\n"


@pytest.mark.parametrize("seed", range(4))
def test_random_graphs_with_failures_and_kills_of_the_supervisor(world, seed):
    chance = random.Random(seed)
    names, cap = [f"w{number}" for number in range(9)], chance.randint(1, 3)
    graph = {name: chance.sample(names[:at], min(at, chance.randint(0, 2))) for at, name in enumerate(names)}
    flaky = set(chance.sample(names, 2))
    for name in flaky:
        world.write(f"fail-{name}", "")
    work = (
        f"echo start $ECC_WORKER >> {world.root}/trace; sleep 0.1; echo x >> $ECC_WORKER.txt; code=0; "
        f"if rm {world.root}/fail-$ECC_WORKER 2>/dev/null; then rm $ECC_WORKER.txt; code=1; fi; "
        f"echo end$code $ECC_WORKER >> {world.root}/trace; exit $code"
    )
    workers = {name: {"dependsOn": graph[name]} for name in chance.sample(names, len(names))}
    merge = "squash" if seed % 2 else True
    world.launch(workers, launcherCommand=work, maxParallel=cap, autoMerge=merge, autoDown=seed > 1, check="true")

    seen = 0
    for _ in range(8):
        seen += chance.randint(3, 14)
        until(
            lambda seen=seen: (
                len(world.events()) > seen + 10 or world.ecc("wait", "s", "--timeout", "0", code=None).returncode != 1
            )
        )
        if pid := world.supervisor_pid():
            os.kill(pid, signal.SIGKILL)
    for _ in flaky:
        if world.ecc("wait", "s", code=None).returncode == 2:
            world.ecc("restart", "s", code=None)
    assert all(worker["merged"] for worker in world.json("wait", "s")["workers"])

    running, done, starts = set(), set(), []
    for what, name in map(str.split, world.await_file("trace").splitlines()):
        if what == "start":
            assert done >= set(graph[name]), f"{name} started early"
            running.add(name)
            starts.append(name)
            assert len(running) <= cap
        else:
            running.remove(name)
            done |= {name} if what == "end0" else set()
    assert sorted(starts) == sorted([*names, *flaky])
    assert len(world.git("log", "--first-parent", "--format=%s").splitlines()) == len(names) + 1, json.dumps(graph)
    assert [(world.repo / f"{name}.txt").read_text() for name in names] == ["x\n"] * len(names)
    assert world.git("status", "--porcelain") == ""
    assert "merges" not in world.git("worktree", "list")
