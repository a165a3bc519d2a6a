"""What `down` and `gc` remove, what they refuse, and what they leave alone."""

import shutil
import tarfile
from pathlib import Path

from tests.support.world import is_alive
from tests.test_restore import COMMIT, ORDINARY, files, finish, picture


def saved_refs(world):
    return world.git("for-each-ref", "--format=%(refname)", "refs/ecc").split()


def test_down_keeps_unmerged_work_and_leaves_the_users_checkout_alone(world):
    world.run("sh", "-c", "echo stashed >> app.py; git stash -q; echo a >> notes.md; git add .; echo b >> notes.md")

    def users_own():
        index = (world.repo / ".git/index").read_bytes()
        status = world.git("--no-optional-locks", "status", "--porcelain")
        return index, status, world.git("stash", "list", "--format=%H"), (world.repo / "notes.md").read_text()

    before = users_own()
    scripts = {
        "api": f"{COMMIT}; git commit -qm More --allow-empty",
        "idle": "mkdir -p node_modules/big; echo x > node_modules/big/index.js; echo KEY=1 > .env",
    }
    worktrees = finish(world, scripts, env={"TOKEN": "hunter2"})
    assert len(list(world.state.glob("workers/*/environment"))) == 2
    assert world.ecc("diff", "api", "--name-only").stdout == "done.txt\n"

    assert world.ecc("down", "s").stdout.splitlines() == [
        "s/api: saved and removed; kept the unmerged branch orchestrator-s-api",
        "s/idle: saved and removed; it had no unmerged commits, but other work that is on no branch",
    ]
    assert world.branches() == ["main", "orchestrator-s-api"]
    assert world.git("log", "--format=%s", "orchestrator-s-api") == "More\nWork\nStart"
    assert list(world.repo.parent.iterdir()) == [world.repo]
    assert len(world.git("worktree", "list").splitlines()) == 1
    assert world.tmux("list-panes", "-a", code=None) == ""
    assert not [name for name, (_, content) in files(world.state).items() if b"hunter2" in (content or b"")]
    assert world.ecc("diff", "api", "--name-only").stdout == "done.txt\n"
    for path in world.state.glob("workers/*/saved.tar"):
        with tarfile.open(path) as archive:
            assert not [name for name in archive.getnames() if "node_modules" in name]

    world.ecc("restore", "idle")
    assert (worktrees["idle"] / ".env").read_text() == "KEY=1\n"
    assert users_own() == before


def test_work_can_be_recovered_with_git_and_tar_alone(world):
    api = finish(world, {"api": ORDINARY})["api"]
    before = files(api)
    world.ecc("down", "s")
    (ref,) = saved_refs(world)
    rescue, archive = world.root / "rescue", world.state / "workers" / ref.split("/")[-1] / "saved.tar"
    world.git("worktree", "add", "--detach", rescue, f"{ref}^")
    world.git("restore", f"--source={ref}", ".", cwd=rescue)
    world.run("tar", "-xpf", archive, "-C", rescue, "--strip-components=1", "tree")
    assert files(rescue) == before
    assert world.git("log", "-1", "--format=%s", cwd=rescue) == "Work"


def test_a_running_worker_needs_force_and_is_still_saved(world):
    worker = world.launch({"api": "echo draft > draft; sleep 600"})["api"]
    draft = Path(worker["worktree"], "draft")
    world.await_file(draft)
    assert "--force" in world.refused("down", "s")
    assert is_alive(worker["pid"])
    assert draft.exists()

    world.ecc("down", "s", "--force")
    assert not is_alive(worker["pid"])
    assert "+draft" in world.ecc("diff", "api").stdout


def test_only_worktrees_that_ecc_made_are_removed(world):
    worktrees = finish(world, dict.fromkeys(("link", "handmade", "folder"), "true"))
    world.git("checkout", "-qb", "feature")
    for path in worktrees.values():
        world.git("worktree", "remove", path)
    worktrees["link"].symlink_to(world.repo)
    world.git("worktree", "add", "-q", worktrees["handmade"], "orchestrator-s-handmade")
    world.write(worktrees["folder"] / "mine.txt", "mine\n")
    before = files(world.repo.parent)

    for target in (".", world.repo, "feature", worktrees["handmade"]):
        for command in (["merge"], ["down", "--force"], ["gc", "--saved", "--force"]):
            assert "there is no" in world.refused(*command, target)
    assert world.refused("down", "s", "--force").count("is not the worktree that ecc made") == 3
    assert files(world.repo.parent) == before


def test_a_worktree_in_use_locked_or_unreadable_is_skipped_with_the_reason(world):
    names = ("busy", "locked", "unplugged", "moved", "holder", "unreadable", "free")
    trees = finish(world, dict.fromkeys(names, "echo next > next.py") | {"busy": COMMIT})
    world.git("merge", "-q", "orchestrator-s-busy")
    writer = world.spawn("sh", "-c", 'exec > "$0"; echo next; exec sleep 600', trees["busy"] / "next.py")
    world.await_file(trees["busy"] / "next.py")
    for name in ("locked", "unplugged"):
        world.git("worktree", "lock", trees[name])
    trees["unplugged"].rename(world.root / "unplugged")
    world.git("worktree", "move", trees["moved"], world.root / "moved")
    world.git("worktree", "add", "-q", "--detach", trees["holder"] / "inner")
    secret = world.write(trees["unreadable"] / ".env", "KEY=1\n", mode=0o200)
    reasons = {
        "busy": f"(pid {writer.pid})",
        "locked": "is locked",
        "unplugged": "is locked",
        "moved": f"moved to {world.root / 'moved'}",
        "holder": "holds another worktree",
    }
    if world.run("cat", secret, code=None).returncode:  # root can read anything
        reasons["unreadable"] = "Permission denied"

    errors = world.refused("down", "s", "--force").splitlines()
    for name, reason in reasons.items():
        assert any(f"s/{name}:" in line and reason in line for line in errors), errors
        place = world.root / name if name in ("moved", "unplugged") else trees[name]
        assert (place / "next.py").read_text() == "next\n"
    assert not any(trees[name].exists() for name in ("free", "unplugged", "moved"))
    assert writer.poll() is None

    writer.kill()
    writer.communicate()
    world.ecc("down", "busy")
    assert "+next" in world.ecc("diff", "s/busy").stdout


def test_worktrees_that_were_deleted_or_moved_by_hand(world):
    staged = f"git checkout -q --detach; {COMMIT}; echo staged > staged; git add staged"
    trees = finish(world, {"deleted": staged, "pruned": COMMIT, "moved": ORDINARY})
    shutil.rmtree(trees["deleted"])
    world.git("worktree", "remove", trees["pruned"])
    moved = trees["moved"].rename(world.root / "moved")
    before = files(moved)
    assert "is gone" in world.refused("diff", "deleted")

    world.ecc("down", "s")
    world.git("gc", "-q", "--prune=now")
    world.ecc("restore", "s")
    assert files(moved) == before
    assert [world.git("log", "-1", "--format=%s", cwd=path) for path in trees.values()] == ["Work"] * 3
    assert world.git("status", "--porcelain", cwd=trees["deleted"]) == "A  staged"
    assert world.git("status", "--porcelain", cwd=trees["pruned"]) == ""


def test_without_its_repository_a_worktree_is_the_only_copy(world):
    trees = finish(world, {"api": ORDINARY, "earlier": COMMIT})
    world.ecc("down", "earlier")
    before = files(trees["api"])
    shutil.rmtree(world.repo)
    assert "its repository" in world.refused("down", "api", "--force")
    assert files(trees["api"]) == before

    trees["api"].rename(world.root / "kept")
    assert "nothing to save" in world.ecc("down", "api").stdout
    world.make_repo()
    assert world.json("gc") == {"dropped": ["s/api"], "kept": ["s/earlier"], "spares": 0}


def test_replace_existing_saves_ours_and_touches_nothing_else(world):
    api = finish(world, {"api": ORDINARY})["api"]
    before = picture(world, api)
    neighbour = world.write(f"{api}-v2/mine.txt", "mine\n")
    for name in ("s-long", "t"):
        world.tmux("new-session", "-d", "-s", name, "sleep 600")

    finish(world, {"api": "true"}, replaceExisting=True)
    assert not (api / "new.txt").exists()
    blocker = world.write(api.with_name("shop-t-api") / "mine.txt", "mine\n")
    assert "ecc did not make it" in world.refused("run", world.plan({"api": "true"}, "t", replaceExisting=True))
    finish(world, {"ui": "true"}, "t", replaceExisting=True)
    world.ecc("down", "--all")
    assert world.tmux("list-sessions", "-F", "#{session_name}").split() == ["s-long", "t"]
    assert neighbour.read_text() == blocker.read_text() == "mine\n"

    world.ecc("restore", "s/api", "--run", world.json("restore", "--list")["saved"][0]["run"])
    assert picture(world, api) == before


def test_gc_drops_merged_work_and_the_rest_only_with_consent(world):
    scripts = {
        "merged": f"{COMMIT}; mkdir node_modules; touch node_modules/x",
        "unmerged": "git commit -qm Unmerged --allow-empty",
        "edited": "echo edit >> app.py",
        "ignored": "echo KEY=1 > .env",
        "hidden": "git update-index --assume-unchanged app.py; echo edit >> app.py",
        "abandoned": "git commit -qm Abandoned --allow-empty; git reset -q --hard HEAD~",
    }
    finish(world, scripts)
    world.ecc("down", "s")
    assert world.json("gc")["dropped"] == []
    world.git("merge", "-q", "orchestrator-s-merged")
    branches = world.branches()

    verdict = {"dropped": ["s/merged"], "kept": [f"s/{name}" for name in list(scripts)[1:]], "spares": 0}
    assert world.json("gc", "--dry-run") == verdict
    assert "--force" in world.refused("gc", "--saved")
    assert len(saved_refs(world)) == 6
    assert world.json("gc", "--force") == verdict
    assert len(saved_refs(world)) == 5
    assert "dropped" in world.refused("restore", "s/merged")

    assert world.json("gc", "s/edited", "--saved", "--force") == {"dropped": ["s/edited"], "kept": [], "spares": 0}
    assert "both gone" in world.refused("diff", "s/edited")
    world.ecc("gc", "--saved", "--force")
    assert saved_refs(world) == list(world.state.glob("workers/*")) == []
    assert world.branches() == branches
