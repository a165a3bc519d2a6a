"""`down`, `git gc --prune=now`, `restore`: whatever state a worktree was in, it comes back the same."""

import os
import stat
from pathlib import Path

COMMIT = "echo done > done.txt; git add done.txt; git commit -qm Work"
DIVERGE = """
git checkout -q --detach; echo theirs > app.py; git commit -qam Theirs; other=$(git rev-parse HEAD)
git checkout -q -; echo ours > app.py; git commit -qam Ours
"""
ORDINARY = f"""
{COMMIT}; echo staged >> app.py; git add app.py; echo edited >> app.py
echo untracked > new.txt; echo SECRET=1 > .env; chmod 600 .env
"""
ODD_HISTORIES = {
    "detached": f"git checkout -q --detach; {COMMIT}",
    "switched": f"{COMMIT}; git checkout -qb $(printf 'caf\\351'); git commit -qm More --allow-empty",
    "orphan": f"{COMMIT}; git checkout -q --orphan fresh",
    "reset": f"{COMMIT}; git reset -q --hard HEAD~",
    "merging": f"{DIVERGE} ! git merge $other",
    "rebasing": f"{DIVERGE} echo kept >> notes.md; ! git rebase --autostash $other",
    "stash-dropped": """
        echo stashed > app.py; stash=$(git stash create); echo ours > app.py; git commit -qam Ours
        ! git stash apply $stash""",
}
ODD_FILES = {
    "deleted": "rm app.py; git rm -q notes.md; echo later > later.txt; git add -N later.txt",
    "replaced": """
        mkdir lib; echo a > lib/a; git add lib; git commit -qm Lib; rm -r lib; echo file > lib
        rm app.py; mkdir app.py empty; echo inner > app.py/inner; rm notes.md; git init -q notes.md""",
    "links": """
        ln -s "$OUTSIDE" out; git add out; git commit -qm Link; git update-index --assume-unchanged out
        rm out; mkdir out; echo inside > out/precious
        ln -s nowhere broken; ln -s "$OUTSIDE" elsewhere; ln app.py twin; mkfifo pipe""",
    "hidden": """
        git update-index --assume-unchanged app.py; echo hidden >> app.py
        git update-index --skip-worktree notes.md; rm notes.md""",
    "names": """
        for name in "$(printf 'two\\nlines')" "$(printf 'caf\\351')" -rf ':(top)*'; do echo x > "./$name"; done
        git add ./caf*""",
    "modes": """
        chmod 600 notes.md; mkdir -p closed/deep; echo a > closed/deep/a; git add closed; git commit -qm Closed
        echo b > closed/deep/b; chmod -R a-w closed""",
    "nested": f"git init -q unborn; echo a > unborn/a; git init -q born; cd born; {COMMIT}; echo edit >> done.txt",
    "submodule": f"""
        git -c protocol.file.allow=always submodule -q add "$OUTSIDE" lib; git commit -qm Lib
        cd lib; {COMMIT}; echo edit >> app.py""",
}


def finish(world, scripts, session="s", **options):
    """Run each script as a worker, to its end. Returns the worktrees by name."""
    workers = world.launch({name: f"set -e\n{script}" for name, script in scripts.items()}, session, **options)
    if world.ecc("wait", session, code=None).returncode:
        raise AssertionError(world.workers(session))
    return {name: Path(worker["worktree"]) for name, worker in workers.items()}


def files(root):
    """The mode and content of everything in a folder, but for a worktree's own link to git."""
    found = {}
    for folder, folders, others in os.walk(root):
        for path in (Path(folder, name) for name in folders + others):
            mode = path.lstat().st_mode
            content = os.readlink(path) if path.is_symlink() else path.read_bytes() if path.is_file() else None
            found[str(path.relative_to(root))] = (stat.filemode(mode), content)
    found.pop(".git", None)
    return found


def picture(world, worktree):
    """All that a user could see of a worktree."""
    look = """
        git status; git ls-files -v --stage; git diff --cached; git diff
        git log --format=%H; git ls-files -u | cut -d' ' -f2 | git cat-file --batch
    """
    seen = world.run("sh", "-c", f"({look}) 2>/dev/null | cat -v", cwd=worktree, env={"GIT_OPTIONAL_LOCKS": "0"})
    return {"git": seen.stdout, **files(worktree)}


def round_trip(world, worktrees):
    """Returns what `down` said."""
    before = {name: picture(world, path) for name, path in worktrees.items()}
    said = world.ecc("down", "s").stdout
    assert not any(path.exists() for path in worktrees.values())
    world.git("reflog", "expire", "--expire=now", "--all")
    world.git("gc", "-q", "--prune=now")
    world.ecc("restore", "s")
    for name, path in worktrees.items():
        assert picture(world, path) == before[name], name
    world.git("fsck", "--no-dangling")
    return said


def test_commits_edits_staging_untracked_and_ignored_files_come_back_twice(world):
    worktrees = finish(world, {"api": ORDINARY})
    api = worktrees["api"]
    round_trip(world, worktrees)
    assert world.git("log", "--format=%s", cwd=api) == "Work\nStart"
    assert world.git("status", "--porcelain", "--ignored", cwd=api) == "MM app.py\n?? new.txt\n!! .env"
    assert files(api)[".env"] == ("-rw-------", b"SECRET=1\n")
    assert "SECRET" not in world.git("log", "--all", "-p", "-m")

    world.write(api / "second.txt", "after the first restore\n")
    round_trip(world, worktrees)


def test_odd_histories_come_back(world):
    worktrees = finish(world, ODD_HISTORIES)
    said = round_trip(world, worktrees)
    assert "HEAD was not on orchestrator-s-detached, and is kept in refs/ecc/saved/s/detached/" in said
    assert "Work" in world.git("log", "-g", "--format=%s", cwd=worktrees["reset"])
    world.git("commit", "-qam", "Merged", cwd=worktrees["merging"])
    assert world.git("log", "-1", "--format=%s", "HEAD^2", cwd=worktrees["merging"]) == "Theirs"
    world.git("rebase", "--abort", cwd=worktrees["rebasing"])
    assert (worktrees["rebasing"] / "notes.md").read_text() == "notes\nkept\n"


def test_odd_files_come_back(world):
    outside = world.make_repo(world.root / "outside")
    world.write(outside / "precious", "not ours\n")
    untouched = files(outside)
    worktrees = finish(world, ODD_FILES, env={"OUTSIDE": str(outside)})
    round_trip(world, worktrees)
    assert files(outside) == untouched
    for inner in (worktrees["submodule"] / "lib", worktrees["nested"] / "born"):
        assert world.git("log", "-1", "--format=%s", cwd=inner) == "Work"


def test_bytes_that_git_converts_or_strips_come_back(world):
    world.git("config", "core.autocrlf", "true")
    world.git("config", "filter.strip.clean", "sed /output/d")
    world.write(world.repo / ".git/info/attributes", "*.ipynb filter=strip\n")
    scripts = {
        "ends": r"printf 'a\nb\n' > lf; printf 'a\r\nb\n' > mixed; git add .; git commit -qm Ends; printf 'c\n' > new",
        "notebook": r"printf 'code\noutput\n' > a.ipynb; git add .; git commit -qm Notebook",
    }
    worktrees = finish(world, scripts)
    round_trip(world, worktrees)
    assert (worktrees["ends"] / "app.py").read_bytes() == b"print('shop')\r\n"

    world.git("merge", "-q", "orchestrator-s-notebook")
    world.ecc("down", "s/notebook")
    assert world.json("gc") == {"dropped": [], "kept": ["s/notebook"], "spares": 0}


def test_a_branch_that_moved_stays_put_and_one_that_was_deleted_returns(world):
    worktrees = finish(world, {"moved": ORDINARY, "deleted": ORDINARY, "taken": ORDINARY})
    before = {name: (files(path), world.git("rev-parse", "HEAD", cwd=path)) for name, path in worktrees.items()}
    world.ecc("down", "s")
    world.git("branch", "-f", "orchestrator-s-moved", "main")
    world.git("branch", "-D", "orchestrator-s-deleted")
    world.git("checkout", "-q", "orchestrator-s-taken")
    world.git("gc", "-q", "--prune=now")

    restored = {worker["name"]: worker["branch"] for worker in world.json("restore", "s")["workers"]}
    for name, path in worktrees.items():
        assert (files(path), world.git("rev-parse", "HEAD", cwd=path)) == before[name]
        assert world.git("branch", "--show-current", cwd=path) == restored[name]
    assert restored["deleted"] == "orchestrator-s-deleted"
    assert restored["moved"].startswith("orchestrator-s-moved-restored-")
    assert restored["taken"].startswith("orchestrator-s-taken-restored-")
    assert world.git("rev-parse", "orchestrator-s-moved") == world.git("rev-parse", "main")


def test_the_same_plan_runs_again_and_the_earlier_run_can_still_be_restored(world):
    plan = {"api": f"{COMMIT}; echo $TURN > turn", "ui": "true"}
    api = finish(world, plan, env={"TURN": "first"})["api"]
    first, tip = picture(world, api), world.git("rev-parse", "orchestrator-s-api")
    world.ecc("down", "s")
    run = world.json("restore", "--list")["saved"][0]["run"]

    assert finish(world, plan, env={"TURN": "second"})["api"] == api
    assert world.git("rev-parse", "orchestrator-s-api") == tip
    assert world.workers()["api"]["branch"] != "orchestrator-s-api"
    assert "a later run" in world.refused("restore", "s/api", "--run", run)
    world.ecc("down", "s")
    assert "no saved run" in world.refused("restore", "s/api", "--run", "nonsense")
    world.ecc("restore", "s", "--run", run)
    assert picture(world, api) == first


def test_a_restore_that_cannot_be_done_changes_nothing(world):
    api = finish(world, {"api": ORDINARY})["api"]
    before = picture(world, api)
    world.ecc("down", "s")

    world.write(api / "mine.txt", "mine\n")
    assert "ecc did not make it" in world.refused("restore", "api")
    assert list(files(api)) == ["mine.txt"]
    api.rename(world.root / "mine")

    world.repo.rename(world.root / "away")
    assert "saved.tar" in world.refused("restore", "api")
    assert not api.exists()
    (world.root / "away").rename(world.repo)

    world.ecc("restore", "api")
    assert picture(world, api) == before
