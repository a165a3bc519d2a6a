"""A worktree that is made from a spare must be just what a fresh checkout would have been."""

import os
import re
import stat
from pathlib import Path

import pytest

from tests.support.crashing import crash
from tests.support.world import until

WITNESS = "lib/7/3.txt"  # nobody touches it, so its inode tells whether a spare was used
MESS = """set -e
echo edited >> app.py; echo committed > lib/0/0.txt; git commit -qm Work lib/0/0.txt
echo staged > lib/0/1.txt; git add lib/0/1.txt
cp -p lib/0/2.txt t; printf 'X-2\\n' > lib/0/2.txt; touch -r t lib/0/2.txt
git update-index --assume-unchanged lib/0/3.txt; echo hidden > lib/0/3.txt
git update-index --skip-worktree lib/0/4.txt; rm lib/0/4.txt
chmod 600 lib/0/5.txt; chmod 700 lib/1; ln lib/0/6.txt {repo_root}/../linked-{session_name}
mv lib/2 swap; mv lib/3 lib/2; mv swap lib/3
rm -r lib/4; ln -s {repo_root}/lib/4 lib/4
echo SECRET=1 > .env; mkdir -p node_modules/x empty lib/5/deep; echo x > node_modules/x/i.js; git init -q lib/6
git config extensions.worktreeConfig true; git config --worktree user.name Last; git update-ref refs/worktree/mine HEAD
"""


@pytest.fixture
def world(world):
    for number in range(200):
        world.write(world.repo / f"lib/{number // 10}/{number % 10}.txt", f"{number // 10}-{number % 10}\n")
    world.write(world.repo / "run.sh", "#!/bin/sh\n", mode=0o755)
    (world.repo / "link").symlink_to("app.py")
    commit(world)
    world.configure("[spares]\nmaxMegabytes = 20\n")
    return world


def commit(world):
    world.git("add", "-A")
    world.git("commit", "-qm", "More")


def work(world, session, command="true", **top):
    tree = Path(world.launch({"a": command}, session, **top)["a"]["worktree"])
    world.ecc("wait", session)
    return tree


def leave_spare(world, session="first", command="true", **top):
    """Returns the witness, held open so that no other file can get its inode."""
    witness = (work(world, session, command, **top) / WITNESS).open()
    world.ecc("down", session)
    return witness


def was_reused(tree, witness):
    with witness:
        return os.path.samestat(os.fstat(witness.fileno()), (tree / WITNESS).stat())


def spares(world):
    return world.json("gc", "--dry-run")["spares"]


def picture(world, tree):
    def facts(path):
        found = path.lstat()
        content = os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()
        return stat.filemode(found.st_mode), found.st_nlink, content

    admin = Path(world.git("rev-parse", "--absolute-git-dir", cwd=tree))
    return {
        "files": {path.relative_to(tree): facts(path) for path in tree.rglob("*") if path != tree / ".git"},
        "stale": world.git("diff-files", cwd=tree),
        "index": world.git("ls-files", "--stage", "-v", cwd=tree),
        "config": world.git("config", "--list", cwd=tree),
        "admin": {entry.name for entry in admin.iterdir() if "shared" not in entry.name} - {"ecc-worker", "ORIG_HEAD"},
        "private": world.git("for-each-ref", "refs/worktree", cwd=tree),
    }


def assert_as_if_fresh(world, tree):
    by_git = world.root / f"by-git-{tree.name}"
    world.git("worktree", "add", "-q", "-b", by_git.name, by_git, world.git("rev-parse", "HEAD", cwd=tree))
    assert picture(world, tree) == picture(world, by_git)


def test_nothing_of_the_last_user_is_left(world):
    witness = leave_spare(world, command=MESS)
    tree = work(world, "second")

    assert was_reused(tree, witness)
    assert_as_if_fresh(world, tree)
    assert "Work" not in world.git("reflog", cwd=tree)
    assert world.git("status", "--porcelain") == ""
    world.ecc("restore", "first")
    restored = Path(world.workers("first")["a"]["worktree"])
    texts = [(restored / name).read_text() for name in (".env", "lib/0/3.txt", WITNESS)]
    assert texts == ["SECRET=1\n", "hidden\n", "7-3\n"]


def test_a_spare_serves_another_commit(world):
    witness = leave_spare(world)
    world.git("rm", "-rq", "lib/0", "lib/1", "notes.md")
    for path in ("lib/0", "notes.md/inside", "lib/2/2.txt", "new/file"):
        world.write(world.repo / path, "new\n")
    (world.repo / "lib/2/3.txt").chmod(0o755)
    commit(world)
    tree = work(world, "second")

    assert was_reused(tree, witness)
    assert_as_if_fresh(world, tree)


@pytest.mark.parametrize(
    "change",
    [
        "git config core.autocrlf true",
        "echo '*.txt eol=crlf' > .git/info/attributes",
        "mkdir -p ~/.config/git; echo '*.txt eol=crlf' > ~/.config/git/attributes",
        "echo '*.txt eol=crlf' > ~/mine; git config core.attributesFile '~/mine'",
        "echo '*.txt eol=crlf' > lib/.gitattributes; git add .; git commit -qm Attributes",
        "git config core.ignoreStat true",
        "git sparse-checkout set lib/7",
    ],
)
def test_no_spare_is_used_once_git_would_write_other_bytes(world, change):
    witness = leave_spare(world)
    world.run("sh", "-ec", change)
    tree = work(world, "second")

    assert not was_reused(tree, witness)
    assert_as_if_fresh(world, tree)
    assert spares(world) == 1


def test_filters_and_the_checkout_hook_run_again(world):
    world.write(world.repo / ".gitattributes", "notes.md filter=sign\n")
    commit(world)
    world.git("config", "filter.sign.smudge", "cat; echo $SIGN")
    world.git("config", "filter.sign.clean", "head -n 1")
    world.write(world.repo / ".git/hooks/post-checkout", '#!/bin/sh\necho "$SIGN" >> app.py\n', mode=0o755)
    witness = leave_spare(world, env={"SIGN": "first"})
    tree = work(world, "second", env={"SIGN": "second"})

    assert was_reused(tree, witness)
    assert (tree / "notes.md").read_text() == "notes\nsecond\n"
    assert (tree / "app.py").read_text() == "print('shop')\nsecond\n"


def test_whoever_still_holds_an_old_folder_cannot_reach_the_next_worker(world):
    held = os.open(work(world, "first") / "lib/7", os.O_RDONLY)
    world.ecc("down", "first")
    assert spares(world) == 1
    work(world, "second")

    with pytest.raises(FileNotFoundError):
        os.open("planted", os.O_CREAT, dir_fd=held)
    os.close(held)


def test_a_spare_that_was_damaged_while_it_waited_is_mended(world):
    witness = leave_spare(world)
    (files,) = (world.state / "spares").glob("*/files")
    (files / "lib/1/1.txt").write_text("damaged\n")
    world.run("rm", "-r", files / "lib/2")
    tree = work(world, "second")

    assert was_reused(tree, witness)
    assert_as_if_fresh(world, tree)


def test_a_spare_whose_index_is_broken_is_done_without(world):
    witness = leave_spare(world)
    (index,) = (world.state / "spares").glob("*/index")
    index.write_bytes(b"")
    tree = work(world, "second")

    assert not was_reused(tree, witness)
    assert_as_if_fresh(world, tree)


@pytest.mark.parametrize("setting", ["index.version=4", "core.splitIndex=true", "index.skipHash=true"])
def test_every_file_has_the_time_of_the_launch_and_git_knows_it(world, setting):
    world.git("config", *setting.split("="))
    world.write(os.fsdecode(bytes(world.repo) + b"/odd \xff\nname"), "odd\n")
    for name in ("-", "-r"):
        world.write(world.repo / name, "not an option\n")
    commit(world)
    world.git("update-index", "--add", "--cacheinfo", f"160000,{world.git('rev-parse', 'HEAD')},module")
    world.git("commit", "-qm", "Submodule")
    witness = leave_spare(world, command="echo edit >> app.py")
    built = world.write("elsewhere.o", "built before the launch\n")
    tree = work(world, "second")

    assert was_reused(tree, witness)
    files = [path for path in tree.rglob("*") if not path.is_dir() and path.name != ".git"]
    assert min(path.lstat().st_mtime_ns for path in files) > built.stat().st_mtime_ns
    # To the nanosecond, which only some builds of git compare.
    listed = world.git("ls-files", "--debug", "lib", cwd=tree)
    entries = re.findall(r"(\S+)\n  ctime: (\d+):(\d+)\n  mtime: (\d+):(\d+)", listed)
    assert len(entries) == 200
    for name, *times in entries:
        found = (tree / name).lstat()
        assert list(map(int, times)) == [*divmod(found.st_ctime_ns, 10**9), *divmod(found.st_mtime_ns, 10**9)]
    assert_as_if_fresh(world, tree)
    world.git("fsck", cwd=tree)


def test_a_sha256_repository_has_spares_too(world):
    world.run("rm", "-rf", world.repo / ".git")
    world.git("init", "-qb", "main", "--object-format=sha256")
    commit(world)
    witness = leave_spare(world)
    tree = work(world, "second")

    assert was_reused(tree, witness)
    assert_as_if_fresh(world, tree)
    world.git("fsck", cwd=tree)


def test_no_spare_is_used_in_a_setgid_folder_or_once_they_are_turned_off(world):
    witness = leave_spare(world)
    (world.root / "team").mkdir()
    (world.root / "team").chmod(0o2775)
    assert (work(world, "second", worktreeRoot=str(world.root / "team")) / "lib").stat().st_mode & stat.S_ISGID
    world.configure("[spares]\nperRepository = 0\n")
    assert not was_reused(work(world, "third"), witness)


def test_gc_goes_on_past_a_repository_that_git_cannot_read(world):
    broken = world.make_repo(world.root / "code/broken")
    work(world, "bad", cwd=broken)
    world.ecc("down", "bad")
    leave_spare(world, "good").close()
    world.write(broken / ".git/config", "[core]\nrepositoryformatversion = 1\n[extensions]\nfuture = true\n")
    done = world.ecc("gc", code=1)

    assert done.stdout == "dropped good/a\ndropped 1 spare\n"
    assert f"cannot drop bad/a in {broken}: " in done.stderr


def test_git_knows_nothing_of_spares_and_may_prune_their_commits(world):
    world.git("switch", "-qc", "doomed")
    world.write(world.repo / "lib/0/0.txt", "doomed\n")
    commit(world)
    doomed = world.git("rev-parse", "HEAD")
    leave_spare(world).close()
    world.ecc("gc", "first")
    assert spares(world) == 1
    assert len(world.git("worktree", "list").splitlines()) == 1
    for command in ("switch -q main", "branch -qD doomed", "reflog expire --expire=now --all", "gc -q --prune=now"):
        world.git(*command.split())
    assert world.run("git", "cat-file", "-e", doomed, code=None).returncode
    world.git("fsck")

    assert_as_if_fresh(world, work(world, "second"))


@pytest.mark.parametrize(
    ("settings", "kept"),
    [
        ("maxMegabytes = 20", 3),
        ("maxMegabytes = 20\nperRepository = 2", 2),
        ("maxMegabytes = 1", 1),
        ("perRepository = 0", 0),
        ("maxMegabytes = 1_000_000_000", 0),  # more than the disk has free
    ],
)
def test_spares_keep_to_their_limits_and_gc_drops_them(world, settings, kept):
    world.configure(f"[spares]\n{settings}\n")
    world.launch(dict.fromkeys("abc", "true"))
    world.ecc("down", "s", "--force")

    assert spares(world) == kept
    assert world.json("gc")["spares"] == kept
    assert not [path for path in (world.state / "spares").rglob("*") if path.is_file()]


def test_spares_go_when_their_repository_has(world):
    leave_spare(world).close()
    world.ecc("supervisor", "stop")
    world.run("rm", "-rf", world.repo)
    world.ecc("supervisor", "start")
    until(lambda: not spares(world), "the spare to be dropped")


def test_a_crash_while_a_spare_moves_in_still_gives_a_whole_tree(world):
    moments = []
    for step in (16, 17, 20, 26):
        if not spares(world):
            leave_spare(world, f"before{step}").close()
        began = world.write("began", "").stat().st_mtime_ns
        assert crash(world, step, "run", world.plan({"a": "true"}, f"s{step}"))
        world.ecc("wait", f"s{step}")
        tree = Path(world.workers(f"s{step}")["a"]["worktree"])
        assert_as_if_fresh(world, tree)
        assert (tree / WITNESS).stat().st_mtime_ns > began
        moments.append((world.home / "crash/crashed").read_text())
        world.ecc("down", f"s{step}")
    assert any("/files/" in moment for moment in moments), "none of those steps is in the middle of the move"


def test_settings_that_come_down_from_git_dash_c_count_in_a_spare_and_at_teardown(world):
    world.write(world.repo / ".gitattributes", "notes.md filter=sign\n")
    commit(world)
    witness = leave_spare(world)
    passed_down = "'filter.sign.smudge=cat; echo signed' 'filter.sign.clean=head -n 1'"
    world.env["GIT_CONFIG_PARAMETERS"] = passed_down
    tree = work(world, "second", "echo more >> notes.md")

    assert was_reused(tree, witness)
    assert (tree / "notes.md").read_text() == "notes\nsigned\nmore\n"
    world.ecc("down", "second")
    saved = world.git("for-each-ref", "--format=%(refname)", "refs/ecc/**/second/**").split()[0]
    assert world.git("show", f"{saved}:notes.md") == "notes"


def test_no_program_of_the_repository_is_run_to_give_the_files_their_time(world):
    world.write(world.repo / "bin/touch", f"#!/bin/sh\necho > {world.root}/ran\n", mode=0o755)
    commit(world)
    witness = leave_spare(world)
    world.env["PATH"] = f"./bin:{world.env['PATH']}"

    assert was_reused(work(world, "second"), witness)
    assert not (world.root / "ran").exists()
