"""Hooks, repository formats, and many processes sharing one repository and one store."""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from ecc_orch.supervisor import client
from ecc_orch.views.changes import progress
from ecc_state import workers as recorded
from ecc_state.store import Store
from tests.support.repository_formats import OTHER_FORMATS, make_repo_with
from tests.support.world import ECC
from tests.test_restore import COMMIT, ODD_HISTORIES, ORDINARY, files, finish, round_trip


def all_at_once(world, commands):
    running = [world.spawn(ECC, *command) for command in commands]
    for process in running:
        errors = process.communicate()[1]
        assert process.returncode == 0, errors


@pytest.mark.parametrize("variables", [{}, {"GIT_CONFIG": "/dev/null"}])  # which only `git config` heeds
def test_hooks_under_hooks_path_run_in_the_worktree(world, variables):
    for hook in ("post-checkout", "pre-commit"):
        script = f'#!/bin/sh\necho {hook} "$PWD" $3 >> "$HOME/../hooks.log"\n'
        world.write(world.repo / ".husky" / hook, script, mode=0o755)
    world.git("add", ".")
    world.git("commit", "-qm", "Hooks")
    world.git("config", "core.hooksPath", ".husky")
    world.env |= variables
    api = finish(world, {"api": ORDINARY})["api"]
    world.ecc("down", "s")
    assert (world.root / "hooks.log").read_text() == f"post-checkout {api} 1\npre-commit {api}\n"


def test_git_variables_that_name_another_repository_are_ignored(world):
    other = world.make_repo(world.root / "other")
    before = files(other)
    env = {"GIT_DIR": f"{other}/.git", "GIT_WORK_TREE": str(other), "GIT_INDEX_FILE": f"{other}/.git/index"}
    finish(world, {"api": COMMIT}, env=env)
    assert world.ecc("diff", "api", "--name-only", env=env).stdout == "done.txt\n"
    for command in (["down", "s"], ["restore", "s"], ["down", "s"], ["gc", "--saved", "--force"]):
        world.ecc(*command, env=env)
    assert world.git("log", "-1", "--format=%s", "orchestrator-s-api") == "Work"
    assert files(other) == before


@pytest.mark.parametrize("option", OTHER_FORMATS)
def test_other_repository_formats(empty_world, option):
    world = empty_world
    make_repo_with(world, option)
    odd = {name: ODD_HISTORIES[name] for name in ("detached", "merging", "rebasing")}
    worktrees = finish(world, {"api": ORDINARY, "done": "git commit -qm Done --allow-empty", **odd})
    assert world.ecc("diff", "api", "--name-only").stdout.split() == ["app.py", "done.txt", "new.txt"]
    round_trip(world, worktrees)

    world.git("merge", "-q", "orchestrator-s-done")
    world.ecc("down", "s")
    assert "orchestrator-s-done" not in world.branches()
    assert world.json("gc")["dropped"] == ["s/done"]


def test_twelve_launches_from_a_remote_branch_on_a_new_store_then_parallel_down(empty_world):
    world = empty_world
    world.git("clone", "-q", world.make_repo(world.root / "origin"), world.repo)
    config = (world.repo / ".git/config").read_text()
    sessions = [f"s{number:02}" for number in range(12)]
    all_at_once(world, [["run", world.plan({name: "sleep 600"}, name, baseRef="origin/main")] for name in sessions])
    workers = world.workers()
    assert {name: worker["state"] for name, worker in workers.items()} == dict.fromkeys(sessions, "running")
    assert all(Path(worker["worktree"], "app.py").exists() for worker in workers.values())
    assert world.branches() == ["main", *(f"orchestrator-{name}-{name}" for name in sessions)]

    all_at_once(world, [["down", name, "--force"] for name in sessions])
    assert world.workers() == {}
    assert world.branches() == ["main"]
    assert list(world.repo.parent.iterdir()) == [world.repo]
    assert (world.repo / ".git/config").read_text() == config


def test_polling_never_takes_a_lock_from_a_committing_worker(world, monkeypatch):
    commits = """
        set -e; n=0
        until [ $n -ge 200 ] && [ -e "$HOME/../polled" ]; do
          n=$((n + 1)); echo $n > app.py; touch notes.md; git add app.py; git commit -qm $n
        done
    """
    world.launch({"api": commits})
    monkeypatch.setenv("ECC_HOME", str(world.state))
    with Store.open() as store:
        (api,) = recorded.standing(store)
    rounds = [["diff", "api"], ["orchestrate:status"], ["orchestrate:status", "s"]]
    with ThreadPoolExecutor() as pool:  # a command takes longer than 50 ms to start, so those polls are made from here
        commands = pool.submit(lambda: [all_at_once(world, rounds) for _ in range(4)])
        while not commands.done() or (progress(api)["commits"] or 0) < 200:
            assert client.call("forecast", [api.uid]) == []
            assert progress(api)["uncommitted"] is not None
            with Store.open() as store:
                assert recorded.get(store, api.uid).state == "running", world.ecc("logs", "api").stdout
            time.sleep(0.05)
        commands.result()
    world.write("polled", "")
    world.ecc("wait", "s")
    assert int(world.git("rev-list", "--count", "main..orchestrator-s-api")) >= 200


def test_looking_at_a_worker_does_not_rewrite_its_index(world):
    api = finish(world, {"api": f"{ORDINARY}\ntouch -d 2001-01-01 notes.md"})["api"]
    index = Path(world.git("rev-parse", "--git-path", "index", cwd=api))
    before = index.read_bytes()
    all_at_once(world, [["diff", "api"], ["orchestrate:status"], ["orchestrate:status", "s"]])
    assert index.read_bytes() == before
