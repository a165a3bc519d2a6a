"""ECC's own store: imported, and never written."""

import sqlite3
from contextlib import closing

import pytest

from tests.support.stores import ECC_STORE
from tests.support.world import ECC, PEER


@pytest.fixture
def theirs(empty_world):
    return empty_world.write(empty_world.home / ".claude/ecc/state.db", ECC_STORE.read_bytes())


def run_sql(path, statement):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(statement)


def titles(world, *arguments):
    return {item["id"]: item["title"] for item in world.json("work-items", "list", *arguments)["items"]}


def test_it_is_imported_again_when_it_changes_but_our_changes_stand(empty_world, theirs):
    world = empty_world
    assert world.json("sessions")["totalCount"] == 4
    world.ecc("work-items", "upsert", "manual-1", "--title", "ours")
    world.ecc("work-items", "upsert", "both", "--title", "ours")
    assert theirs.read_bytes() == ECC_STORE.read_bytes()
    for version in ("second", "third"):
        for name in ("manual-1", "manual-2", "both", "new"):
            world.run("node", PEER / "work-items.js", "upsert", name, "--title", version)
        wanted = {"manual-1": "ours", "both": "ours", "manual-2": version, "new": version}
        assert titles(world).items() >= wanted.items()
    assert [path.name for path in theirs.parent.iterdir()] == ["state.db"]
    assert world.json("status")["workItems"]["closedCount"] == 2  # one is wont-fix


def test_a_write_to_its_path_is_refused_however_that_is_spelt(empty_world, theirs):
    (empty_world.root / "link.db").symlink_to(theirs)
    (empty_world.root / "hard.db").hardlink_to(theirs)
    for path in (theirs, "link.db", "hard.db", "~/.claude/ecc/state.db"):
        assert "hint: " in empty_world.refused("work-items", "upsert", "x", "--title", "t", "--db", path)
    assert "ECC's own store" in empty_world.refused("ps", env={"ECC_HOME": str(theirs.parent)})
    assert len(titles(empty_world, "--db", theirs)) == 6
    assert theirs.read_bytes() == ECC_STORE.read_bytes()


def test_the_first_write_to_a_copy_backs_it_up_once_and_migrates_it(empty_world):
    copy = empty_world.write("data/copy.db", ECC_STORE.read_bytes())
    writers = [empty_world.spawn(ECC, "work-items", "upsert", "--title", "t", "--db", copy) for _ in range(6)]
    assert [writer.communicate()[1] for writer in writers] == [""] * 6
    (backup,) = copy.parent.glob("*.bak")
    assert backup.read_bytes() == ECC_STORE.read_bytes()
    migrated = copy.read_bytes()
    assert len(titles(empty_world, "--db", copy)) == 12
    assert copy.read_bytes() == migrated


def test_a_store_from_before_work_items(empty_world, theirs):
    run_sql(theirs, "DROP TABLE work_items")
    run_sql(theirs, "DELETE FROM schema_migrations WHERE version = 2")
    for db in ([], ["--db", theirs]):
        status = empty_world.json("status", *db)
        assert (status["workItems"]["totalCount"], status["governance"]["pendingCount"]) == (0, 2)


@pytest.mark.parametrize(
    "command", ["status --exit-code", "sessions", "work-items close x", "work-items claim --owner a"]
)
def test_a_mistyped_path_is_an_error_and_makes_no_store(empty_world, command):
    assert "no such file" in empty_world.refused(*command.split(), "--db", "typo.db")
    assert not (empty_world.root / "typo.db").exists()


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: run_sql(path, "INSERT INTO schema_migrations VALUES (3, 'x', 'y')"), "a newer ECC wrote it"),
        (lambda path: path.write_bytes(path.read_bytes()[:50_000]), "malformed"),
        (lambda path: path.write_text("junk" * 100), "not a database"),
    ],
)
def test_a_newer_or_damaged_store_is_named_and_left_as_it_is(empty_world, theirs, spoil, cause):
    spoil(theirs)
    content = theirs.read_bytes()
    copy = empty_world.write("data/copy.db", content)
    for command in (["status"], ["work-items", "upsert", "x", "--title", "t"]):
        assert cause in empty_world.refused(*command, "--db", copy)
    done = empty_world.ecc("work-items", "upsert", "x", "--title", "ours still works")
    assert cause in done.stderr
    assert list(titles(empty_world)) == ["x"]
    assert [path.read_bytes() for path in (theirs, *copy.parent.iterdir())] == [content] * 2


def test_another_programs_database_is_not_touched(empty_world):
    other = empty_world.root / "other.db"
    run_sql(other, "CREATE TABLE recipes (name)")
    content = other.read_bytes()
    assert "not a store" in empty_world.refused("work-items", "upsert", "x", "--title", "t", "--db", other)
    assert other.read_bytes() == content


def test_a_report_is_never_written_over_a_store(empty_world, theirs):
    copy = empty_world.write("copy.db", ECC_STORE.read_bytes())
    for path in (theirs, copy, empty_world.state / "state.db", empty_world.state / "state.db-wal"):
        assert "belongs to a store" in empty_world.refused("status", "--json", "--write", path)
    assert theirs.read_bytes() == copy.read_bytes() == ECC_STORE.read_bytes()
    assert len(titles(empty_world)) == 6


def test_options_may_come_before_the_subcommand(empty_world):
    copy = empty_world.write("copy.db", ECC_STORE.read_bytes())
    assert '"totalCount": 6' in empty_world.ecc("work-items", "--db", copy, "--json", "list").stdout
