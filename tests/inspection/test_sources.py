"""What ECC cannot read: transcripts, OpenCode's database, our own sessions, and files as editors save them."""

import json
import sqlite3
import sys
import tracemalloc
from contextlib import closing

import pytest

from ecc_orch.inspection.adapters import inspect_session
from ecc_state.clock import now_iso
from tests.inspection.sources import (
    EXPORT,
    NOTE,
    NOTES,
    SAMPLES,
    STORAGE,
    aged,
    inspect,
    write_everything,
    write_notes,
    write_opencode_files,
)
from tests.transcripts.generate import jsonl, record

PROJECTS = "home/.claude/projects/-shop"


def test_latest_is_the_newest_of_notes_and_transcripts(world):
    write_notes(world)
    transcript = world.write(f"{PROJECTS}/77aa-bb.jsonl", (SAMPLES / "claude/resumed.jsonl").read_bytes())
    aged(transcript, 50)
    world.write(f"{PROJECTS}/77aa-bb/subagents/agent-1.jsonl", jsonl(record("user", 0, "a subagent")))

    (worker,) = inspect(world, "claude:latest")["workers"]
    assert (worker["id"], worker["label"], worker["branch"]) == ("77aa-bb", "Scripted session", "project-b")
    assert (worker["worktree"], worker["artifacts"]["model"]) == ("/home/dev/project-b", "claude-opus-5-6")
    assert worker["artifacts"]["recordCount"] == len(transcript.read_bytes().splitlines())

    aged(transcript, 5000)
    assert inspect(world, "claude:latest")["session"]["id"] == "a1b2c3d4"
    assert inspect(world, "claude:77")["workers"] == [worker]


@pytest.mark.parametrize("state", ["recorded", "active"])
def test_a_transcript_gives_the_first_prompt_and_the_last_answer(world, state):
    records = [
        record("user", 0, "A caveat", isMeta=True),
        record("user", 1, "<command-name>/clear</command-name>"),
        record("user", 2, [{"type": "text", "text": "Add login"}]),
        record("assistant", 3, "Started.", stop_reason="end_turn"),
        record("user", 4, "Go on"),
        record("assistant", 5, [{"type": "text", "text": "Added."}], stop_reason="end_turn"),
        {"type": "custom-title", "customTitle": "Mine"},
        {"type": "ai-title", "aiTitle": "Made up", "timestamp": now_iso() if state == "active" else None},
    ]
    world.write(f"{PROJECTS}/s1.jsonl", jsonl(*records))
    (worker,) = inspect(world, "claude:s1")["workers"]
    assert (worker["label"], worker["state"]) == ("Mine", state)
    assert (worker["intent"]["objective"], worker["outputs"]["summary"]) == ("Add login", ["Added."])


@pytest.mark.parametrize(
    ("target", "file"),
    [("claude:big", ".claude/projects/p/big.jsonl"), ("codex:big", ".codex/sessions/rollout-big.jsonl")],
)
def test_memory_does_not_grow_with_the_file(tmp_path, monkeypatch, target, file):
    for name in ("CODEX_HOME", "CODEX_SESSIONS_DIR", "ECC_AGENT_DATA_HOME"):
        monkeypatch.delenv(name, raising=False)
    path = tmp_path / "user" / file
    path.parent.mkdir(parents=True)
    message = {"type": "message", "role": "assistant", "content": "x" * 10_000}
    with path.open("wb") as out:
        out.write(jsonl({"message": message, "payload": message}) * 3000)
        out.write(jsonl(record("user", 0, "y" * 50_000_000), {}))
    tracemalloc.start()
    try:
        (worker,) = inspect_session(target)["workers"]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert worker["artifacts"]["recordCount"] == 3002
    assert peak < 30_000_000


def write_database(world, *sessions):
    """The columns that are read, as OpenCode 1.19 has them."""
    path = world.write(f"{STORAGE}/../opencode.db", "").resolve()
    info = EXPORT["info"]
    shared = [info[key] for key in ("projectID", "directory", "title", "version")]
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(
            "CREATE TABLE session (id, parent_id, time_updated, time_created, project_id, directory, title, version);"
            "CREATE TABLE message (id, session_id, time_created, data);"
        )
        for session in sessions:
            database.execute("INSERT INTO session VALUES (?,?,?,?,?,?,?,?)", (*session, 1700000000001, *shared))
        for number, message in enumerate(["{broken", *(json.dumps(m["info"]) for m in EXPORT["messages"])]):
            database.execute("INSERT INTO message VALUES (?, 'ses_old', ?, ?)", (f"msg_{number}", number, message))
    return path


def test_opencodes_database_gives_what_its_files_gave(world):
    write_opencode_files(world)
    expected = inspect(world, "opencode:ses_old")
    database = write_database(world, ("ses_old", None, 1700000000999), ("ses_child", "ses_old", 1700000005000))
    before = database.read_bytes()
    assert inspect(world, "opencode:latest")["session"]["id"] == "ses_live"

    world.run("rm", "-r", world.root / STORAGE)
    expected["workers"][0]["artifacts"]["sessionFile"] = str(database)
    assert inspect(world, "opencode:ses_old") == expected
    assert inspect(world, "opencode:latest")["session"]["id"] == "ses_old"
    assert inspect(world, "opencode:ses_child")["workers"][0]["artifacts"]["messageCount"] == 0
    assert database.read_bytes() == before

    database.write_text("not a database")
    assert f"cannot read the database {database}" in world.refused("session-inspect", "opencode:latest")


def test_an_opencode_file_is_not_taken_for_a_plan(world):
    write_opencode_files(world)
    assert inspect(world, world.root / STORAGE / "session/p/ses_old.json")["adapterId"] == "opencode"


def test_our_own_session_by_name(world):
    world.launch({"api": "true"}, "login")
    world.ecc("wait", "login")
    found = world.json("orchestrate:status", "login")
    assert json.loads((world.state / "recordings/dmux-tmux/login.json").read_text())["latest"] == found
    assert inspect(world, "login") == found
    assert found["session"]["state"] == "completed"


def test_byte_order_mark_crlf_and_blank_lines_change_nothing(world):
    write_everything(world)
    world.write(f"{PROJECTS}/s1.jsonl", (SAMPLES / "claude/resumed.jsonl").read_bytes())
    targets = ["claude:a1b2", "claude:old", "claude:s1", "codex:finished", "opencode:ses_old", "plan.json"]

    def reports():
        return [inspect(world, target) for target in targets], inspect(world, "skills:health")["skills"]

    clean = reports()
    for path in [*world.home.rglob("*"), *world.repo.rglob("*")]:
        if path.suffix in (".tmp", ".json", ".jsonl", ".md"):
            line_end = b"\r\n\r\n" if path.suffix == ".jsonl" else b"\r\n"
            path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", line_end) + b"\r\n")
    assert reports() == clean


def test_a_list_in_a_note_goes_on_past_a_blank_line(world):
    world.write(f"{NOTES}/2026-03-02-session.tmp", NOTE.replace("\n- [", "\n\n- ["))
    assert inspect(world, "claude:latest")["workers"][0]["outputs"]["summary"] == ["Add the route", "Add the form"]


def test_only_the_chosen_adapter_is_imported(world):
    write_everything(world)
    traced = world.run(sys.executable, "-v", "-m", "ecc_cli", "session-inspect", "codex:latest").stderr
    imported = {line.split("'")[1] for line in traced.splitlines() if line.startswith("import '")}
    assert "ecc_orch.inspection.codex" in imported
    others = {f"ecc_orch.inspection.{name}" for name in ("claude", "opencode", "orchestrated", "skills")}
    assert not imported & (others | {"git", "libtmux", "psutil", "sqlalchemy"})
