"""The ways in which token counts go wrong."""

import re
import sqlite3
from contextlib import closing

import pytest

from ecc_orch.supervisor.spending import record_spending
from ecc_orch.usage.tally import tally
from ecc_orch.views.workers import spending
from ecc_state import workers
from ecc_state.errors import EccError
from ecc_state.records import Tokens
from ecc_state.store import Store
from tests.support.records import a_worker
from tests.usage.stores import AT, SAMPLES, append, export, opencode_database, opencode_files, reply, summed

THREADS = [f"01a2d059-8980-7073-aea9-00000000000{number}" for number in range(3)]


def rollout(folder, thread, *records, **header):
    meta = {"type": "session_meta", "payload": {"id": thread, **header}}
    return append(folder / f"rollout-2027-01-01T08-24-18-{thread}.jsonl", meta, *records)


def running(total):
    info = {"total_token_usage": {"input_tokens": total}}
    return {"type": "event_msg", "timestamp": AT, "payload": {"type": "token_count", "info": info}}


def itemised(thread, tokens):
    payload = {"thread_id": thread, "response_id": f"resp-{thread}", "usage": {"input_tokens": tokens}}
    return {"type": "token_usage_record", "payload": payload}


@pytest.mark.parametrize("extra", [{}, {"requestId": "req_1"}])
def test_a_reply_on_three_lines_counts_once_at_its_final_size(tmp_path, extra):
    for output in (2, 2, 80):
        result = tally("claude", append(tmp_path / "s.jsonl", reply("m1", 50, output) | extra), "s")
    assert summed(result) == Tokens(input=50, output=80)


def test_repeated_running_totals_are_not_added(tmp_path):
    path = rollout(tmp_path, THREADS[0], *map(running, (400, 400, 400, 900)))
    assert summed(tally("codex", path, THREADS[0])).total == 900


def test_claude_subagents_that_replay_their_parent(tmp_path):
    parent = append(tmp_path / "s.jsonl", reply("m1", 700))
    for fork in "ab":
        append(tmp_path / f"s/subagents/agent-{fork}.jsonl", reply("m1", 700), reply(fork, 60))
    assert summed(tally("claude", parent, "s")).total == 820


@pytest.mark.parametrize("old", [True, False])
def test_codex_forks_that_replay_their_parent(tmp_path, old):
    parent, *forks = THREADS
    history = running(700) if old else itemised(parent, 700)
    spawns = [{"type": "event_msg", "payload": {"type": "collab_agent_spawn_end", "new_thread_id": f}} for f in forks]
    path = rollout(tmp_path, parent, history, *spawns)
    for fork in forks:
        own = rollout(tmp_path, fork, history, running(760) if old else itemised(fork, 60), forked_from_id=parent)
        assert summed(tally("codex", own, fork)).total == 60
    assert summed(tally("codex", path, parent)).total == 820


def test_an_opencode_fork_counts_only_what_came_after_it(tmp_path):
    fork = export("finished")
    last = fork["messages"][-1]["info"]
    fork["info"]["time"]["created"] = last["time"]["created"] - 1
    result = tally("opencode", opencode_database(tmp_path, fork), fork["info"]["id"])
    assert summed(result).total == last["tokens"]["total"]


def test_gemini_thoughts_are_output_and_a_rewind_refunds_nothing(tmp_path):
    tokens = {"input": 100, "cached": 60, "output": 5, "thoughts": 30, "tool": 2}
    message = {"id": "m1", "type": "gemini", "tokens": tokens}
    path = append(tmp_path / "s.jsonl", {"sessionId": "s"}, message, {"$rewindTo": "m1"})
    assert summed(tally("gemini", path, "s")) == Tokens(input=42, output=35, cache_read=60)


@pytest.mark.parametrize(
    "layouts",
    [[opencode_database], [opencode_files], [opencode_files, opencode_database], [opencode_database, opencode_files]],
)
def test_every_opencode_layout_gives_the_same_totals(tmp_path, layouts):
    sessions = export("subagent"), export("subagent_child"), export("finished")
    *_, store = [write(tmp_path, *sessions) for write in layouts]
    assert summed(tally("opencode", store, sessions[0]["info"]["id"])) == Tokens(726, 82, 4000, 200)


def test_an_opencode_session_that_was_never_migrated_is_found(tmp_path):
    old = export("finished")
    opencode_files(tmp_path, old)
    database = opencode_database(tmp_path, export("subagent"))
    assert summed(tally("opencode", database, old["info"]["id"])) == Tokens(432, 63, 3000, 150)
    with pytest.raises(FileNotFoundError, match="no session other"):
        tally("opencode", database, "other")


def test_unknown_opencode_layouts_are_unreadable(tmp_path):
    with closing(sqlite3.connect(tmp_path / "next.db")) as database:
        database.execute("CREATE TABLE conversations (id)")
    (tmp_path / "storage").mkdir()
    for store in (tmp_path / "next.db", tmp_path / "storage", append(tmp_path / "text.db", "not a database")):
        with pytest.raises(EccError, match="unreadable"):
            tally("opencode", store, "s")


def test_a_worker_whose_store_is_unreadable_is_not_shown_as_free(tmp_path):
    with closing(sqlite3.connect(tmp_path / "next.db")) as database:
        database.execute("CREATE TABLE conversations (id)")
    worker = a_worker(agent="opencode", state="running", conversation_id="c", transcript=str(tmp_path / "next.db"))
    with Store.open() as store:
        workers.record_launch(store, [worker])
        record_spending(store, worker)
        assert spending([workers.get(store, worker.uid)]) == {"tokens": None, "costUsd": None, "cost": "unreadable"}


@pytest.mark.parametrize("agent", ["claude", "codex", "gemini", "homemade"])
def test_an_unknown_transcript_is_unreadable(tmp_path, agent):
    with pytest.raises(EccError, match="unreadable"):
        tally(agent, append(tmp_path / "s.jsonl", {"kind": "reply", "spent": 5}), "s")


@pytest.mark.parametrize("agent", ["claude", "codex", "gemini"])
def test_renamed_counts_are_unreadable(tmp_path, agent):
    path = tmp_path / "s.jsonl"
    path.write_text((SAMPLES / agent / "finished.jsonl").read_text().replace("put", "bound"))
    with pytest.raises(EccError, match="unreadable"):
        tally(agent, path, "s")


@pytest.mark.parametrize("agent", ["claude", "codex", "gemini", "opencode"])
def test_a_missing_transcript_is_not_zero(tmp_path, agent):
    with pytest.raises(FileNotFoundError):
        tally(agent, tmp_path / "gone", "s")


@pytest.mark.parametrize("agent", ["claude", "codex", "gemini"])
def test_counts_of_another_type_are_unreadable(tmp_path, agent):
    path = tmp_path / "s.jsonl"
    path.write_text(re.sub(r'(put(?:_tokens)?": ?)(\d+)', r'\1"\2"', (SAMPLES / agent / "finished.jsonl").read_text()))
    with pytest.raises(EccError, match="unreadable"):
        tally(agent, path, "s")
