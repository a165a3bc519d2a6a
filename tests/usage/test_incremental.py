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


def test_the_price_table_is_loaded_only_for_a_new_model_or_a_new_edition(tmp_path):
    def loaded(*records, edition=""):
        code = "from ecc_orch.usage import prices, tally; import sys, pathlib\n"
        code += f"prices.edition = lambda: {edition!r}\n" if edition else ""
        code += "tally.tally('claude', pathlib.Path(sys.argv[1]), 's'); print('genai_prices' in sys.modules)"
        path = append(tmp_path / "s.jsonl", *records) if records else tmp_path / "s.jsonl"
        return subprocess.check_output([sys.executable, "-c", code, path], text=True) == "True\n"

    assert not loaded(reply("m1", 0))
    assert loaded(reply("m1", 1))
    assert not loaded(reply("m2", 1) | {"timestamp": "2027-01-01T00:00:00Z"})
    assert loaded(edition="next")
