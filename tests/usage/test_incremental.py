"""Asking again costs only what is new."""

import subprocess
import sys
import tracemalloc

from ecc_orch.transcripts.jsonl import Scan
from ecc_orch.usage import opencode
from ecc_orch.usage.tally import tally
from tests.usage.stores import append, export, opencode_database, reply, summed


def test_an_append_to_a_file_with_a_huge_line_reads_only_the_new_part(tmp_path, monkeypatch):
    path = append(tmp_path / "s.jsonl", reply("m1", 10))
    tally("claude", path, "s")
    append(path, reply("m2", 20, content=[{"type": "text", "text": "x" * 40_000_000}]))
    tracemalloc.start()
    try:
        first = tally("claude", path, "s")
        assert tracemalloc.get_traced_memory()[1] < 20_000_000
    finally:
        tracemalloc.stop()
    starts, batches, size = [], Scan.batches, path.stat().st_size
    monkeypatch.setattr(Scan, "batches", lambda scan: starts.append(scan._file.tell()) or batches(scan))
    assert tally("claude", path, "s") == first
    assert summed(tally("claude", append(path, reply("m3", 40)), "s")).total == 70
    assert (starts, summed(first).total) == ([size], 30)


def test_a_replaced_transcript_is_counted_afresh(tmp_path):
    path = append(tmp_path / "s.jsonl", reply("m1", 10))
    tally("claude", path, "s")
    append(tmp_path / "new", reply("m2", 1), reply("m3", 2)).replace(path)
    assert summed(tally("claude", path, "s")).total == 3


def test_opencode_is_asked_only_after_a_change_and_only_for_recent_rows(tmp_path, monkeypatch):
    session = export("finished")
    _, early, middle, last = (message["info"] for message in session["messages"])
    for info in (middle, last):
        info["time"]["completed"] += 3_600_000
    tokens, last["tokens"] = last["tokens"], {"input": 0, "output": 0}
    arguments = ("opencode", opencode_database(tmp_path, session), session["info"]["id"])
    before = tally(*arguments)
    answers, ask = [], opencode.opencode_usage
    monkeypatch.setattr(opencode, "opencode_usage", lambda *given: answers.append(ask(*given)) or answers[-1])
    assert tally(*arguments) == before
    last["tokens"] = tokens
    opencode_database(tmp_path, session)
    assert summed(tally(*arguments)).total == summed(before).total + tokens["total"]
    [(replies, _)] = answers
    assert early["id"] not in {row["id"] for row in replies}


def test_prices_are_loaded_only_when_there_are_tokens(tmp_path):
    code = "from ecc_orch.usage.tally import tally; import sys, pathlib\n"
    code += "tally('claude', pathlib.Path(sys.argv[1]), 's'); print('genai_prices' in sys.modules)"
    for tokens in (0, 1):
        path = append(tmp_path / "s.jsonl", reply("m1", tokens))
        assert subprocess.check_output([sys.executable, "-c", code, path], text=True) == f"{bool(tokens)}\n"
