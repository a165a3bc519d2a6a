"""Claude Code conversations that copy another's history."""

import builtins
import os

import pytest

from ecc_orch.usage import lookalikes
from ecc_orch.usage.tally import tally
from tests.usage.families import FORKS, copied
from tests.usage.stores import append, reply, summed


def said(session, message_id, tokens):
    return reply(message_id, tokens) | {"sessionId": session}


def totals(folder, names):
    return [summed(tally("claude", folder / f"{name}.jsonl", name)).total for name in names]


def write_family(folder, how):
    history = [said("s", "m1", 700)]
    os.utime(append(folder / "s.jsonl", *history), (1, 1))
    for fork in "ab":
        append(folder / f"{fork}.jsonl", *copied(history, fork, how), said(fork, fork, 60))


@pytest.mark.parametrize("how", FORKS)
def test_a_parent_and_its_forks_add_up_to_the_truth_as_they_grow(tmp_path, how):
    write_family(tmp_path, how)
    assert totals(tmp_path, "abs") == [60, 60, 700]
    append(tmp_path / "s.jsonl", said("s", "m2", 100), said("s", "m3", 5))
    assert totals(tmp_path, "abs") == [60, 60, 805]


@pytest.mark.parametrize("how", FORKS)
def test_history_is_a_forks_own_once_the_parent_is_gone(tmp_path, how):
    write_family(tmp_path, how)
    assert totals(tmp_path, "a") == [60]
    (tmp_path / "s.jsonl").unlink()
    assert totals(tmp_path, "a") == [760]


def test_a_fork_that_copied_a_subagents_file_too(tmp_path):
    write_family(tmp_path, "marked")
    for session in "sa":
        append(tmp_path / f"{session}/subagents/agent-x.jsonl", said("s", "x", 9))
    assert totals(tmp_path, "sa") == [709, 60]


def test_conversations_that_name_each_other_lose_nothing(tmp_path):
    for name in "ab":
        append(tmp_path / f"{name}.jsonl", said("a", "m1", 700), said("b", "m2", 60))
    assert totals(tmp_path, "ab") == [760, 0]


@pytest.mark.parametrize("origin", ["../elsewhere", "a\0b", "x" * 300, "/", "folder"])
def test_an_origin_that_is_no_sibling_is_ignored(tmp_path, origin):
    append(tmp_path / "elsewhere.jsonl", reply("m1", 7))
    append(tmp_path / "project/s.jsonl", said(origin, "m1", 7))
    (tmp_path / "project/folder.jsonl").mkdir()
    assert totals(tmp_path / "project", "s") == [7]


def test_other_transcripts_of_the_project_are_opened_once(tmp_path, monkeypatch):
    for number in range(30):
        append(tmp_path / f"{number}.jsonl", reply(f"m{number}", 1))
    (tmp_path / "damaged.jsonl").write_bytes(b"\xff\n[]\n")
    os.mkfifo(tmp_path / "pipe.jsonl")
    assert totals(tmp_path, "0") == [1]
    opened = []
    spy = lambda entry, mode: opened.append(entry.name) or builtins.open(entry, mode)  # noqa: E731, SIM115
    monkeypatch.setattr(lookalikes, "open", spy, raising=False)
    append(tmp_path / "fork.jsonl", reply("m0", 1), reply("own", 4))
    assert (totals(tmp_path, ["0", "fork"]), opened) == ([1, 4], [b"fork.jsonl"])
