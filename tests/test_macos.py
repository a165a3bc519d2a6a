"""What macOS does otherwise, brought about here as far as it can be. The processes are real."""

import fcntl
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from ecc_orch.conversations.place import place_of
from ecc_orch.conversations.whereabouts import written_since
from ecc_orch.system import processes
from ecc_orch.system.environment import OWNER
from ecc_orch.system.shell import run_command
from ecc_state.files import write_atomically
from tests.support.chats import Chat
from tests.support.world import is_alive, until

LEAVES_AN_ORPHAN = "(trap '' TERM HUP; sleep 300 & echo $! > orphan); sleep 300"


def raising(error):
    def fail(_process):
        raise error

    return fail


@pytest.fixture(params=[lambda _process: {}, raising(SystemError("returned a result with an exception set"))])
def hidden_variables(request, empty_world):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(psutil.Process, "environ", request.param)
        patch.setattr(processes, "GRACE_SECONDS", 0.2)
        yield empty_world


def test_an_orphan_is_ended_though_nobody_adopted_it_and_its_mark_is_hidden(hidden_variables):
    world = hidden_variables
    bystander = world.spawn("sleep", "300")
    pane = subprocess.Popen(["sh", "-c", LEAVES_AN_ORPHAN], cwd=world.root, env=world.env, start_new_session=True)
    orphan = world.await_file("orphan")
    processes.end("worker", lambda: pane.pid if pane.poll() is None else None)
    assert (is_alive(pane.pid), is_alive(orphan), is_alive(bystander.pid)) == (False, False, True)


def test_a_check_is_called_off_though_its_mark_is_hidden(hidden_variables):
    world = hidden_variables
    with ThreadPoolExecutor() as pool, open(os.devnull, "wb") as nowhere:
        check = pool.submit(run_command, LEAVES_AN_ORPHAN, str(world.root), world.env | {OWNER: "job"}, nowhere, 30)
        world.await_file("orphan")
        processes.end("job")
        assert check.result() == "exited with code -15"


def test_a_process_whose_files_cannot_be_listed_still_counts_as_standing_in_its_folder(empty_world, monkeypatch):
    monkeypatch.setattr(psutil.Process, "open_files", raising(RuntimeError("proc_pidinfo syscall failed")))
    standing = empty_world.spawn("sleep", "300", cwd=empty_world.home)
    assert until(lambda: processes.users_of(empty_world.home)) == [f"sleep (pid {standing.pid})"]


def test_a_durable_file_and_then_its_name_are_flushed_from_the_drives_cache(tmp_path, monkeypatch):
    path, flushed = tmp_path / "saved", []
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda handle, _: flushed.append((os.fstat(handle).st_ino, path.exists())))
    write_atomically(path, "work", durable=True)
    assert flushed == [(path.stat().st_ino, False), (tmp_path.stat().st_ino, True)]


def test_a_conversation_is_placed_though_claude_composed_the_accent_in_its_folder(empty_world, monkeypatch):
    repo = empty_world.make_repo(empty_world.root / "cafe\u0301")
    chat = Chat(empty_world, empty_world.root / "caf\u00e9").ask("Hello")
    (found,) = written_since(0, empty_world.env, under=str(repo))
    assert found.id == chat.id

    def path_of(handle, _command, buffer):
        """As APFS has it: either spelling opens the folder, and the kernel tells the one on disk."""
        opened = next(path for path in (repo, repo / ".git") if os.path.samestat(path.stat(), os.fstat(handle)))
        return bytes(opened).ljust(len(buffer), b"\0")

    chat.folder.symlink_to(repo)
    with monkeypatch.context() as patch:
        patch.setattr(os.path, "realpath", os.path.normpath)  # which knows of links, and not of spellings
        patch.setattr(sys, "platform", "darwin")
        patch.setattr(fcntl, "F_GETPATH", 50, raising=False)
        patch.setattr(fcntl, "fcntl", path_of)
        place = place_of(found.folder)
    assert (place.worktree, place.git_dir) == (str(repo), f"{repo}/.git")


def test_more_than_256_files_can_be_open(empty_world):
    opens = "from ecc_orch.system.open_files import allow_many; allow_many(); [open('/dev/null') for _ in range(600)]"
    empty_world.run("sh", "-c", 'ulimit -S -n 256; exec "$@"', "-", sys.executable, "-c", opens)


def test_a_state_folder_with_a_space_and_folders_behind_links(world):
    """As with `Application Support`, `/tmp` and `/var`."""
    (world.root / "var").symlink_to(world.root)
    world.env |= {"ECC_HOME": f"{world.root}/var/Application Support/ecc", "TMPDIR": f"{world.root}/var/tmp"}
    worker = {"launcherCommand": "echo made | tee new.txt; ecc report --summary Made", "check": "test -e new.txt"}
    world.launch({"w": worker}, cwd=world.root / "var/code/shop", worktreeRoot=f"{world.root}/var/trees")
    world.ecc("wait", "s")
    assert "made" in world.ecc("logs", "w").stdout
    for command in ("down", "restore", "merge"):
        world.ecc(command, "w")
    assert (world.repo / "new.txt").read_text() == "made\n"
