import os
import signal
from pathlib import Path

import pytest

from ecc_orch.landing import in_memory
from ecc_orch.system.git import Git
from ecc_state.records import Landing
from tests.support.world import ECC, is_alive, until

NOT_BOTH = "! { [ -e a.txt ] && [ -e b.txt ]; }"


def adds(name):
    return f"echo {name} > {name}.txt; git add {name}.txt; git commit -qm 'Add {name}'"


def finished(world, workers, **top):
    started = world.launch(workers, **top)
    world.ecc("wait", "s")
    return {name: Path(worker["worktree"]) for name, worker in started.items()}


def merge(world, *arguments, code=0):
    return {result["id"]: result for result in world.json("merge", *arguments, code=code)["workers"]}


def test_two_that_pass_alone_but_fail_together(world):
    trees = finished(world, {"a": adds("a"), "b": adds("b"), "c": adds("c")}, check=NOT_BOTH)
    results = merge(world, "s", code=2)
    assert [results[f"s/{name}"]["merged"] for name in "abc"] == [True, False, True]
    assert "exited with code 1" in results["s/b"]["reason"]
    assert {name: (w["merged"], w["attention"]) for name, w in world.workers().items()} == {
        "a": (True, None),
        "b": (False, "conflict"),
        "c": (True, None),
    }
    ever = world.git("rev-list", "--walk-reflogs", "main").split()
    assert len(ever) == 3
    assert not any("b.txt" in world.git("ls-tree", "--name-only", commit) for commit in ever)

    world.git("mv", "b.txt", "other.txt", cwd=trees["b"])
    assert all(result["merged"] for result in merge(world, "s").values())
    assert len(world.git("rev-list", "--walk-reflogs", "main").split()) == 4
    world.ecc("down", "s")
    assert world.branches() == ["main"]
    assert len(world.git("worktree", "list").splitlines()) == 1


def test_a_later_worker_may_not_break_the_check_of_one_that_landed(world):
    finished(world, {"a": {"launcherCommand": adds("a"), "check": "[ -e app.py ]"}, "b": "git rm -q app.py"})
    assert "[ -e app.py ]" in merge(world, "s", code=2)["s/b"]["reason"]


def test_a_conflict_holds_back_it_and_its_dependents_and_the_rest_lands(world):
    then = {"dependsOn": ["b"], "launcherCommand": adds("then")}
    world.launch({"then": then, "a": "echo a > app.py", "b": "echo b > app.py", "c": adds("c"), "bad": "exit 1"})
    world.ecc("wait", "s", code=2)
    assert {name: result["reason"] for name, result in merge(world, "s", code=2).items()} == {
        "s/a": None,
        "s/b": "it conflicts with main in app.py",
        "s/c": None,
        "s/then": "it builds on b, which is not merged",
        "s/bad": "it is failed, not completed; `ecc report` on its behalf accepts its work as it is",
    }
    assert (world.git("status", "--porcelain"), (world.repo / "app.py").read_text()) == ("", "a\n")


@pytest.mark.parametrize("where", ["main checkout", "another worktree", "nowhere"])
def test_the_users_uncommitted_edits_survive_wherever_the_target_is(world, where):
    finished(world, {"api": "echo new > app.py"})
    checkout = world.repo
    if where != "main checkout":
        world.git("switch", "-qc", "feature")
    if where == "another worktree":
        world.git("worktree", "add", "-q", checkout := world.root / "by-hand", "main")
    world.write(checkout / "notes.md", "staged\n")
    world.git("add", "notes.md", cwd=checkout)
    world.write(checkout / "notes.md", "edited\n")
    merge(world, "api")
    assert world.git("show", "main:app.py") == "new"
    assert (world.git("status", "--porcelain", cwd=checkout), (checkout / "notes.md").read_text()) == (
        "MM notes.md",
        "edited\n",
    )
    assert world.git("stash", "list") == ""


def test_what_would_overwrite_the_users_files_is_held(world):
    finished(world, {"a": "echo new > app.py", "b": "echo theirs > .env; git add -f .env"})
    world.git("config", "merge.autoStash", "true")
    for name in ("app.py", ".env"):
        world.write(world.repo / name, "mine\n")
    results = merge(world, "s", code=2)
    assert "app.py" in results["s/a"]["reason"]
    assert ".env" in results["s/b"]["reason"]
    assert [(world.repo / name).read_text() for name in ("app.py", ".env")] == ["mine\n"] * 2
    assert "no session or worker" in world.refused("merge", world.repo)


def test_a_target_that_moves_during_the_check_is_merged_and_checked_again(world):
    finished(world, {"a": adds("a")})
    move = f"[ -e b.txt ] || (cd {world.repo}; {adds('b')}); {NOT_BOTH}"
    assert not merge(world, "s", "--check", move, code=2)["s/a"]["merged"]
    assert world.git("log", "--format=%s").splitlines() == ["Add b", "Start"]


@pytest.mark.parametrize("torn_down", [False, True])
def test_leftovers_are_committed_but_seeds_are_not(world, torn_down):
    for name in ("local.txt", "notes.md", ".env"):
        world.write(world.repo / name, "seeded\n")
    workers = {
        "a": "echo a > a.txt",
        "b": "echo b > b.txt; echo more >> local.txt",
        "c": "git add -A; git commit -qm all",
    }
    finished(world, workers, seedPaths=["local.txt", "notes.md", ".env"], check="cat .env")
    if torn_down:
        world.ecc("down", "s")
    results = merge(world, "s", code=2)
    assert results["s/b"]["reason"] == "it edited the seeded local.txt"
    assert results["s/c"]["reason"] == "it committed the seeded local.txt, notes.md"
    merge(world, "s/b", "--seeds", "skip")
    assert world.git("diff", "--name-only", "main~2", "main").split() == ["a.txt", "b.txt"]
    assert not torn_down or not list(world.state.glob("workers/*/environment"))


@pytest.mark.parametrize("by", ["ecc", "hand"])
def test_a_squash_stays_merged_when_the_target_changes_those_lines_and_not_after_more_commits(world, by):
    three = "for n in 1 2 3; do echo $n >> app.py; git commit -qam $n; done"
    worktree = finished(world, {"api": three})["api"]
    if by == "ecc":
        merge(world, "s", "--squash")
    else:
        world.git("merge", "--squash", "orchestrator-s-api")
        world.git("commit", "-qm", "Squashed")
    world.write(world.repo / "app.py", "rewritten\n")
    world.git("commit", "-qam", "Later")
    assert world.json("conflicts")["conflicts"] == []
    assert world.workers()["api"]["merged"] is True
    assert len(world.git("log", "--oneline").splitlines()) == 3
    world.run("sh", "-c", adds("fourth"), cwd=worktree)
    world.ecc("conflicts")
    assert world.workers()["api"]["merged"] is False
    world.git("reset", "-q", "--hard", "HEAD~", cwd=worktree)
    world.ecc("down", "s")
    assert world.branches() == ["main"]


def test_into_another_branch_from_a_remote_base_and_nothing_is_pushed(world):
    world.git("clone", "-q", "--bare", ".", world.root / "origin.git")
    world.git("remote", "add", "origin", world.root / "origin.git")
    world.git("fetch", "-q", "origin")
    world.git("branch", "release")
    finished(world, {"a": adds("a"), "b": adds("b")}, baseRef="origin/main")
    assert 'no branch "typo"' in merge(world, "a", "--into", "typo", code=2)["s/a"]["reason"]
    merge(world, "a", "--into", "release")
    merge(world, "b")
    assert world.git("diff", "--name-status", "release", "main").split() == ["D", "a.txt", "A", "b.txt"]
    assert world.git("rev-list", "--count", "--all", cwd=world.root / "origin.git") == "1"


def test_a_merge_is_finished_once_by_the_next_supervisor_and_a_stop_calls_it_off(world):
    finished(world, {"a": adds("a"), "b": adds("b")})
    slow = f"echo $$ >> {world.root}/checks; until [ -e {world.root}/go-$ECC_WORKER ]; do sleep 0.05; done"
    command = world.spawn(ECC, "merge", "s", "--squash", "--check", slow)
    world.await_file("checks")
    for pid in (command.pid, world.supervisor_pid()):
        os.kill(pid, signal.SIGKILL)
    world.write("go-a", "")
    world.await_worker("a", merged=True)
    until(lambda: len(world.await_file("checks").split()) == 3)
    world.ecc("stop", "b")
    world.ecc("wait", "s", code=2)
    assert world.git("log", "--format=%s").splitlines() == ["Do a", "Start"]
    assert not list((world.state / "merges").iterdir())


def test_a_stop_calls_off_a_merge_that_waits_its_turn(world):
    finished(world, {"a": adds("a"), "b": adds("b")})
    slow = f"echo > {world.root}/checking; until [ -e {world.root}/go ]; do sleep 0.05; done"
    command = world.spawn(ECC, "merge", "s", "--check", slow)
    world.await_file("checking")
    world.ecc("stop", "b")
    world.write("go", "")
    assert "s/b: held back: its merge was called off by `ecc stop`" in command.communicate()[0]
    assert command.returncode == 2
    assert [path.name for path in world.repo.glob("*.txt")] == ["a.txt"]
    assert merge(world, "b")["s/b"]["merged"]


@pytest.mark.usefixtures("claude")
@pytest.mark.parametrize("mode", ["interactive", "headless"])
def test_claude_is_handed_a_failing_check_and_a_conflict_and_its_fix_lands(world, model, mode):
    def turn(*steps):
        return model.script(
            *steps, {"shell": "git add -A && git commit -m Work"}, {"shell": "ecc report --summary done"}
        )

    mend_check = turn({"write": ("ok.txt", "ok\n")})
    # The advice names the files in conflict, which is how it reaches the script.
    clashing = turn({"shell": "git merge main"}, {"shell": "git restore --theirs ."}, {"write": ("mended.txt", "x\n")})
    task = turn({"write": (clashing, "agent\n")})
    world.write(world.repo / "check.sh", f"[ -e ok.txt ] || {{ echo '{mend_check}'; exit 1; }}")
    world.git("add", ".")
    world.git("commit", "-qm", "Check")
    world.launch({"api": {"task": task}}, agent="claude", permissions="edit", mode=mode, check="sh check.sh")
    world.ecc("wait", "s")
    assert "exited with code 1" in "".join(model.asked(mend_check)[0]["prompts"])

    world.write(world.repo / clashing, "operator\n")
    world.git("add", ".")
    world.git("commit", "-qm", "Clash")
    assert merge(world, "s", "--hand-back", code=2)["s/api"]["handedBack"]
    assert world.json("wait", "s")["workers"][0]["merged"]
    assert [(world.repo / name).read_text() for name in ("ok.txt", "mended.txt", clashing)] == [
        "ok\n",
        "x\n",
        "operator\n",
    ]


@pytest.mark.usefixtures("claude")
def test_an_agents_tries_at_the_check_are_bounded(world, model):
    world.launch({"api": {"task": model.script()}}, agent="claude", mode="headless", check="false", checkRetries=1)
    assert world.json("wait", "s", code=2)["workers"][0]["reason"] == "its check exited with code 1"
    assert [event["kind"] for event in world.events()].count("running") == 2


@pytest.mark.parametrize("by", ["ecc", "hand"])
def test_a_commit_that_undoes_part_of_a_squash_is_not_merged(world, by):
    worktree = finished(world, {"api": f"{adds('a')}; {adds('b')}"})["api"]
    world.run(
        "sh", "-c", "ecc merge s --squash" if by == "ecc" else "git merge --squash orchestrator-s-api; git commit -m S"
    )
    world.run("sh", "-c", "git rm -q b.txt; git commit -qm Undo", cwd=worktree)
    world.ecc("down", "s")
    assert "orchestrator-s-api" in world.branches()
    if by == "ecc":
        merge(world, "s", "--squash")
        assert not (world.repo / "b.txt").exists()


def test_nothing_lands_unchecked_by_a_switched_branch_or_a_deleted_seed(world):
    world.git("switch", "-qc", "feature")
    finished(world, {"a": "git switch -q main; touch left", "b": "git rm -q app.py"}, seedPaths=["app.py"])
    results = merge(world, "s", "--check", "[ -e app.py ]", code=2)
    assert "is not on orchestrator-s-a" in results["s/a"]["reason"]
    assert "exited with code 1" in results["s/b"]["reason"]
    assert world.git("rev-list", "--count", "main", "feature") == "1"


def test_a_pick_is_final_once_something_builds_on_it(world):
    world.launch(
        {
            "t": {"tries": 2, "launcherCommand": "touch $ECC_WORKER"},
            "u": {"dependsOn": ["t"], "launcherCommand": "true"},
        }
    )
    world.ecc("wait", "s", code=2)
    assert "tries at one task" in world.refused("merge", "t-1", "t-2")
    world.ecc("pick", "t-1")
    world.ecc("wait", "s")
    assert "u builds on it" in world.refused("pick", "t-2")


def test_auto_merge_takes_up_a_worker_that_was_mended_by_hand(world):
    slow = f"until [ -e {world.repo}/a.txt ]; do sleep 0.05; done; touch b.txt"
    workers = {"a": {"launcherCommand": adds("a"), "check": f"{NOT_BOTH}"}, "b": slow}
    worktree = Path(world.launch(workers, autoMerge=True, autoDown=True)["b"]["worktree"])
    world.ecc("wait", "s", code=2)
    (worktree / "b.txt").rename(worktree / "c.txt")
    world.ecc("report", "b", "--summary", "mended")
    world.ecc("wait", "s")
    assert ((world.repo / "c.txt").exists(), world.workers()) == (True, {})


def test_a_dependent_merges_behind_a_torn_down_worker_with_leftovers(world):
    trees = finished(world, {"a": adds("a"), "b": {"dependsOn": ["a"], "launcherCommand": adds("b")}})
    world.write(trees["a"] / "late.txt", "late")
    world.ecc("down", "a")
    merge(world, "s")
    assert (world.repo / "late.txt").exists()


@pytest.mark.parametrize("then", ["status", "checkout -b aside"])
def test_nothing_lands_on_a_target_that_is_being_rebased(world, then):
    finished(world, {"a": adds("a")})
    world.git("rebase", "-qi", "--root", env={"GIT_SEQUENCE_EDITOR": "echo break >>"})
    world.git(*then.split())
    assert merge(world, "s", code=2)["s/a"]["reason"] == "main is being rebased"
    world.git("rebase", "--abort")
    assert merge(world, "s")["s/a"]["merged"]


def kill_the_supervisor_during(world, command, file):
    """Returns what was written to the file."""
    merging = world.spawn(ECC, *command)
    written, supervisor = world.await_file(file), world.supervisor_pid()
    merging.kill()
    merging.communicate()
    os.kill(supervisor, signal.SIGKILL)
    return written


def test_a_stop_ends_the_check_that_a_dead_supervisor_left(world):
    finished(world, {"a": adds("a")})
    check = f"echo $$ > {world.root}/pid; exec sleep 600"
    pid = int(kill_the_supervisor_during(world, ("merge", "s", "--check", check), "pid"))
    assert "called off" in world.ecc("stop", "a").stdout
    assert not is_alive(pid)
    assert len(world.git("worktree", "list").splitlines()) == 2


def test_a_stop_that_comes_too_late_says_that_it_is_merged(world):
    finished(world, {"a": adds("a")})
    world.write(world.repo / ".git/hooks/post-merge", f"#!/bin/sh\necho > {world.root}/moved; sleep 600\n", mode=0o755)
    kill_the_supervisor_during(world, ("merge", "s"), "moved")
    (worker,) = world.json("stop", "a")["workers"]
    assert (worker["merged"], worker["reason"]) == (True, None)


@pytest.mark.parametrize("words", ["stop s/a s/b", "stop --all", "down s"])
def test_the_merges_of_torn_down_workers_are_shown_and_can_be_called_off(world, words):
    finished(world, {"a": adds("a"), "b": adds("b")})
    world.ecc("down", "s")
    command = world.spawn(ECC, "merge", "s/a", "s/b", "--check", f"echo > {world.root}/checking; exec sleep 600")
    world.await_file("checking")
    assert list(world.workers()) == ["a", "b"]
    assert world.json("gc", "--saved", "--force")["kept"] == ["s/a", "s/b"]
    said = world.ecc(*words.split()).stdout
    assert said.count("called off") == 2
    assert "removed" not in said
    assert command.communicate()[0].count(f"held back: its merge was called off by `ecc {words[:4]}`") == 2
    assert not list(world.repo.glob("?.txt"))
    assert not list(world.state.glob("workers/*/environment"))


def test_the_scratch_worktree_goes_even_if_the_checks_log_cannot_be_scrubbed(world):
    finished(world, {"a": {"launcherCommand": adds("a"), "env": {"MY_TOKEN": "abcdefgh12345678"}}})
    (folder,) = world.state.glob("workers/*")
    merge(world, "s", "--check", f"rm {folder}/check.log; mkdir {folder}/check.log", code=2)
    assert len(world.git("worktree", "list").splitlines()) == 2


def test_which_landings_a_target_holds(world):
    git, commits = Git.repository(world.repo / ".git"), []
    for year in (2030, 2001, 2002):
        world.git("commit", "-qm", "More", "--allow-empty", env={"GIT_COMMITTER_DATE": f"{year}-01-01T00:00:00"})
        commits.append(world.git("rev-parse", "HEAD"))
    landings = [Landing("refs/heads/main", commit, commit, False) for commit in (*commits, "1" * 40)]
    assert in_memory.held(git, commits[1], landings) == landings[:2]
    assert in_memory.held(git, commits[1], landings[3:]) == in_memory.held(git, commits[1], []) == []


def test_uncommitted_work_that_gc_has_dropped_is_not_said_to_be_merged(world):
    finished(world, {"lost": "echo > lost.txt", "landed": "echo > landed.txt", "ignored": "echo > .env"})
    assert "s/lost: saved and removed; it had no unmerged commits, but other" in world.ecc("down", "s").stdout
    merge(world, "s/landed")
    world.ecc("gc", "--saved", "--force")
    results = merge(world, "s", code=2)
    assert {name: one["merged"] for name, one in results.items()} == {
        "s/lost": False,
        "s/landed": True,
        "s/ignored": True,
    }
