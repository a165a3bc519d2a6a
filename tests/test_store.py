import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from ecc_state import events, sessions, workers
from ecc_state.declared.tables import workers as workers_table
from ecc_state.errors import EccError
from ecc_state.records import Worker
from ecc_state.store import Store
from tests.support.records import a_worker
from tests.support.stores import ECC_STORE
from tests.support.world import ECC


def layout(path):
    with closing(sqlite3.connect(path)) as database:
        names = database.execute("SELECT type, name FROM sqlite_master WHERE name NOT LIKE 'sqlite_%'").fetchall()
        return {name: [row[1:3] for row in database.execute(f"PRAGMA table_info({name})")] for _, name in names}


def test_a_migrated_ecc_store_and_a_new_one_have_one_layout_that_holds_all_of_eccs(tmp_path):
    old = shutil.copyfile(ECC_STORE, tmp_path / "old.db")
    theirs = layout(old)
    with Store.open(old) as migrated, Store.open() as new:
        assert layout(old) == layout(new.path)
        assert layout(new.path).items() >= theirs.items()
        assert sessions.count(migrated) == 4
        assert new.value("PRAGMA journal_mode") == migrated.value("PRAGMA journal_mode") == "wal"


@pytest.mark.parametrize("existing", [False, True])
def test_many_processes_open_one_store_together(tmp_path, existing):
    path = shutil.copyfile(ECC_STORE, tmp_path / "x?.db") if existing else tmp_path / "x?.db"
    script = (
        "import sys, pathlib; from ecc_state import events, store; print(flush=True); input();"
        "events.append(store.Store.open(pathlib.Path(sys.argv[1])), 'hello', None, None, {})"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    racers = [subprocess.Popen([sys.executable, "-c", script, path], **pipes) for _ in range(12)]
    for racer in racers:
        racer.stdout.readline()
    for racer in racers:
        racer.stdin.write(b"\n")
    assert [racer.wait() for racer in racers] == [0] * 12
    with Store.open(path) as store:
        assert len(events.newest(store)) == 12


def test_the_record_and_the_table_agree():
    assert set(Worker.__struct_fields__) == set(workers_table.columns.keys())


def test_a_change_is_logged_an_illegal_one_is_refused_and_the_log_is_append_only():
    with Store.open() as store:
        workers.record_launch(store, [a_worker()])
        with pytest.raises(ValueError, match="cannot go from queued to running"):
            workers.change(store, "api", "running", {"state": "running"})
        workers.change(store, "api", "stopped", {"state": "stopped"})
        assert [event["kind"] for event in events.newest(store)] == ["launched", "queued", "stopped"]
        assert sessions.get(store, "s")["state"] == "error"
        for statement in ("DELETE FROM events", "UPDATE events SET kind = 'x'"):
            with pytest.raises(EccError, match="append-only"):
                store.execute(statement)


def test_a_newer_or_damaged_store_is_refused_and_left_alone(empty_world):
    empty_world.ecc("ps")
    path = empty_world.state / "state.db"
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 999")
    for content, cause in ((path.read_bytes(), "a newer ecc wrote it"), (b"not a store" * 500, "not a database")):
        path.write_bytes(content)
        assert cause in empty_world.refused("ps")
        assert path.read_bytes() == content


@pytest.mark.parametrize(
    "command", ["ps", "sessions", "status", "work-items", "events", "run --command true task", "down --all --force"]
)
def test_commands_do_not_load_the_heavy_libraries(world, command):
    world.launch({"api": "sleep 600"})
    imports = world.run(sys.executable, "-X", "importtime", ECC, *command.split()).stderr
    loaded = {line.split("|")[-1].strip() for line in imports.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"sqlalchemy", "git", "libtmux", "psutil", "apscheduler", "rich", "pydantic"}


def test_a_store_of_the_first_format_opens_whole(world):
    before = world.launch({"a": "echo work > app.py"})["a"]
    world.ecc("wait", "s")
    world.ecc("supervisor", "stop")
    with closing(sqlite3.connect(world.state / "state.db")) as database:
        for table in ("conversations", "token_minutes", "missions", "projects"):
            database.execute(f"DROP TABLE {table}")
        database.executescript("ALTER TABLE workers DROP COLUMN remote; PRAGMA user_version = 1")
    assert world.await_worker("a", state="completed")["worktree"] == before["worktree"]
    world.ecc("merge", "s")
    assert (world.repo / "app.py").read_text() == "work\n"
