"""`sessions`, `status` and `work-items`, beside the real ECC on the same stores."""

import json
import re
import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.support.comparing import assert_contains
from tests.support.stores import ECC_STORE, fill_store
from tests.support.world import PEER

READS = [
    "sessions",
    "sessions --limit 2",
    "sessions sess_active",
    "sessions sess_done",
    "sessions nothing",
    "sessions --limit 0",
    "status",
    "status --limit 4 --exit-code",
    "work-items",
    "work-items list --limit 3",
    "work-items show linear-ecc-20",
    "work-items show --id manual-1",
    "work-items show nothing",
]
WRITES = [
    "work-items upsert new --title Title",
    "work-items upsert --id full --title T --source linear --source-id E-1 --status blocked --priority high "
    '--url https://example.com/a_b --owner lee --repo /r --session sess_done --metadata-json {"a":[1,null]}',
    "work-items upsert linear-ecc-20 --status open",
    "work-items upsert untitled",
    "work-items upsert new --metadata-json {",
    "work-items upsert new --session-id nothing",
    "work-items close full",
    "work-items close new --status cancelled --owner lee",
    "work-items close nothing",
    "work-items list",
]
OUR_SECTION = re.compile(r"\n(## GitHub Epic Coordination|GitHub epic coordination:).*", re.DOTALL)


def compare(world, command, ours_db):
    """Times that a command itself wrote, and the store's own path, cannot be equal."""
    outputs = []
    for program, db in ((["ecc"], ours_db), (["node", PEER / "ecc.js"], ["--db", world.root / "theirs.db"])):
        done = world.run(*program, *command.split(), *db, code=None)
        text = re.sub(r"20(2[7-9]|[3-9]\d)-[\d-]+T[\d:.]+Z", "NOW", done.stdout)
        outputs.append((done.returncode, re.sub(r"/[\w/.-]+\.db", "DB", text)))
    (our_code, ours), (their_code, theirs) = outputs
    assert our_code == their_code, command
    if theirs and "--json" in command:
        assert_contains(json.loads(ours), json.loads(theirs))
    else:
        assert OUR_SECTION.sub("", ours) == theirs, command


@pytest.fixture
def sample(empty_world):
    """ECC's sample, less the one row that is counted differently on purpose."""
    path = shutil.copyfile(ECC_STORE, empty_world.root / "theirs.db")
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("DELETE FROM work_items WHERE status = 'wont-fix'")
    return path


@pytest.mark.parametrize("form", ["", " --json"])
def test_reads_of_the_sample_match_and_leave_its_bytes_alone(empty_world, sample, form):
    content = sample.read_bytes()
    ours = empty_world.write("ours/state.db", content)
    for command in READS if form else [*READS, "status --markdown", "status --json --markdown", "status --write x"]:
        compare(empty_world, command + form, ["--db", ours])
    assert [path.read_bytes() for path in ours.parent.iterdir()] == [content]


@pytest.mark.parametrize("form", ["", " --json"])
def test_writes_to_the_imported_store_match(empty_world, sample, form):
    empty_world.write(empty_world.home / ".claude/ecc/state.db", sample.read_bytes())
    for command in WRITES:
        compare(empty_world, command + form, [])


def test_a_larger_store_with_ties_and_nulls_matches(empty_world, sample):
    fill_store(sample, 500)
    ours = shutil.copyfile(sample, empty_world.root / "ours.db")
    for command in ("status --json --limit 40", "sessions --json --limit 90", "work-items list --json --limit 90"):
        compare(empty_world, command, ["--db", ours])


def test_an_empty_store_matches(empty_world):
    for command in ("status --exit-code", "status --markdown", "status --json", "sessions", "work-items list"):
        compare(empty_world, command, [])


def test_epics_are_counted_over_all_rows(empty_world):
    for number, state in enumerate(["claimed", "claimed", "published", "odd", "blocked"]):
        metadata = json.dumps({"coordination": {"status": state}})
        empty_world.ecc(
            "work-items", "upsert", "--title", number, "--source", "github-epic", "--metadata-json", metadata
        )
    epics = empty_world.json("status", "--limit", "1")["githubCoordination"]
    assert [item["title"] for item in epics.pop("recent")] == ["4"]
    assert {key: count for key, count in epics.items() if count} == {
        "totalCount": 5,
        "availableCount": 1,
        "claimedCount": 2,
        "blockedCount": 1,
        "publishedCount": 1,
    }


def test_a_worker_that_needs_the_operator_makes_readiness_attention(world):
    world.launch({"api": f"until [ -e {world.root}/go ]; do sleep 0.05; done; exit 3"})
    assert world.json("status", "--exit-code")["activeSessions"]["sessions"][0]["workerCount"] == 1
    world.write("go", "")
    world.await_worker("api", state="failed")
    assert "s/api failed: exited with code 3" in world.ecc("status", "--exit-code", code=2).stdout
    world.ecc("down", "s")
    world.ecc("status", "--exit-code")


def test_a_title_stays_text_in_every_report(empty_world):
    title = "x\n\n## Readiness\n<script>&lt; \x1b[2J *a* _b_ snake_case [c](d) `e`"
    empty_world.ecc("work-items", "upsert", "a`b", "--title", title, "--owner", title)
    markdown = empty_world.ecc("status", "--markdown", "--write", "docs/status.md").stdout
    assert (empty_world.root / "docs/status.md").read_text() == markdown
    assert markdown.splitlines().count("## Readiness") == 1
    assert r"&lt;script&gt;&amp;lt; \\x1b\[2J \*a\* \_b\_ snake_case \[c\](d) \`e\`" in markdown
    assert "`` a`b ``" in markdown
    for command in (["status"], ["work-items", "list"], ["work-items", "show", "a`b"]):
        assert not re.search(r"\x1b|^## ", empty_world.ecc(*command).stdout, re.MULTILINE)
    assert empty_world.json("work-items", "show", "a`b")["title"] == title
