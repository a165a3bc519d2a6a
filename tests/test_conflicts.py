import shutil
from pathlib import Path

from ecc_orch.landing.snapshots import Follower
from ecc_orch.worktrees.ownership import Worktree
from ecc_state import workers
from ecc_state.store import Store
from tests.support.world import until

LINES = "".join(f"line {number}\n" for number in range(30))


def commit_lines(world):
    world.write(world.repo / "long.txt", LINES)
    world.write(world.repo / "lib/one.py", "one\n")
    world.git("add", ".")
    world.git("commit", "-qm", "More")


def edit(worker, old, new):
    Path(worker["worktree"], "long.txt").write_text(LINES.replace(f"line {old}\n", f"{new}\n"))


def foreseen(world):
    return sorted((*conflict["workers"], *conflict["files"]) for conflict in world.json("conflicts", "s")["conflicts"])


def test_real_merges_of_uncommitted_work_that_touch_no_index(world):
    commit_lines(world)
    world.write(world.repo / "notes.md", "seeded\n")
    w = world.launch({name: {} for name in "abcdefg"}, launcherCommand="sleep 600", seedPaths=["notes.md"])
    assert foreseen(world) == []
    edit(w["a"], 2, "a")
    world.git("commit", "-qm", "a", "long.txt", cwd=w["a"]["worktree"])
    edit(w["b"], 2, "b")
    edit(w["c"], 25, "the same file, far away")
    world.write(Path(w["d"]["worktree"], "new"), "a file")
    world.write(Path(w["e"]["worktree"], "new/file"), "in a folder")
    world.git("mv", "lib", "src", cwd=w["f"]["worktree"])
    world.write(Path(w["g"]["worktree"], "lib/two.py"), "in the old folder")
    indexes = {path: path.read_bytes() for path in (world.repo / ".git").rglob("index")}

    found = foreseen(world)

    assert [conflict[:2] for conflict in found] == [("s/a", "s/b"), ("s/d", "s/e"), ("s/f", "s/g")]
    assert (found[0][2:], found[1][2:]) == (("long.txt",), ("new",))
    assert {path: path.read_bytes() for path in indexes} == indexes
    edit(w["b"], 2, "a")
    assert ("s/a", "s/b", "long.txt") not in foreseen(world)


def test_the_supervisor_keeps_it_current_in_ps_also_against_the_target(world):
    commit_lines(world)
    world.configure("[supervisor]\nhealthIntervalSeconds = 0.2\n")
    w = world.launch({"a": "sleep 600", "b": "sleep 600"})
    assert foreseen(world) == []
    edit(w["a"], 2, "a")
    edit(w["b"], 2, "b")
    world.await_worker("a", attention="conflict", conflicts=[{"with": "s/b", "files": ["long.txt"]}])
    assert "would conflict with s/b in long.txt" in world.ecc("ps").stdout
    assert "timed out" in world.refused("wait", "s", "--timeout", "0")
    edit(w["b"], 20, "b")
    world.await_worker("a", attention=None)
    edit({"worktree": world.repo}, 20, "main")
    world.git("commit", "-qam", "Main moves")
    until(lambda: world.workers()["b"]["conflicts"])
    assert world.json("conflicts")["conflicts"] == [
        {"workers": ["s/b", "main"], "files": ["long.txt"], "target": "main"}
    ]


def test_a_file_that_git_fails_to_read_once_is_read_again(world, monkeypatch):
    """As when its worker rewrites it at that moment."""
    tree = Path(world.launch({"a": "sleep 600"})["a"]["worktree"])
    world.ecc("supervisor", "stop")
    world.write(world.repo / ".git/info/attributes", "new.txt filter=once\n")
    world.git("config", "filter.once.clean", f"! mkdir {world.root}/failed && cat")
    world.git("config", "filter.once.required", "true")
    world.write(tree / "new.txt", "new\n")
    monkeypatch.setenv("ECC_HOME", str(world.state))
    with Store.open() as store:
        (worker,) = workers.standing(store)
    assert Follower(Worktree(worker)).look(worker.base).paths == {"new.txt"}
    assert (world.root / "failed").exists()


def test_a_move_of_the_target_asks_git_only_about_the_workers_that_it_concerns(world):
    asked = world.write("asked", "")
    world.script("git", f'echo "$*" >> {asked}; exec {shutil.which("git")} "$@"')
    work = "echo > $ECC_WORKER; git add .; git commit -qm Work"
    world.launch(dict.fromkeys("abc", work))
    world.ecc("wait", "s")
    world.git("merge", "-q", "orchestrator-s-a")
    assert foreseen(world) == []
    assert {name: worker["merged"] for name, worker in world.workers().items()} == {"a": True, "b": False, "c": False}
    others = world.git("rev-parse", "orchestrator-s-b", "orchestrator-s-c").split()
    assert not [commit for commit in others if f"--is-ancestor {commit}" in asked.read_text()]
