"""ECC 2.0.0 and `ecc loop-status` on the same transcripts."""

import json
import os
import shutil
from pathlib import Path

import pytest

from ecc_state.clock import iso
from tests.transcripts.generate import START, call, jsonl, record, result, write_realistic

TESTS = Path(__file__).parents[1]
PEER = ("node", TESTS.parent / ".cache/node/node_modules/ecc-universal/scripts/ecc.js")
NOW = ("--now", iso(START + 3600))
WAKE = call("w", 0, "ScheduleWakeup", delaySeconds=300, reason="check the build")

TRANSCRIPTS = {
    "stuck": jsonl(call("a", command="sleep 1e9 # é", timeout=5), call("b", 3590, "Read", file_path="a.py")),
    "overdue": jsonl(WAKE, result("w")),
    "unanswered-wake": jsonl(call("w", 1, "ScheduleWakeup", delay_seconds="90.5")),
    "woke": jsonl(WAKE, result("w"), record("assistant", 300, "Awake.")),
    "everything": jsonl(WAKE, call("a", 2, command="make")) + b"{broken\n\r\n",
    "empty": b"",
    "no-times": jsonl({"type": "tool_use", "id": "a", "name": "Bash"}, {"timestamp": "soon"}),
    "other-spellings": jsonl(
        {"createdAt": iso(START + 5), "tool_use": {"id": "a", "name": "Bash", "input": {"command": "a"}}},
        {"created_at": (START + 6) * 1000, "toolUse": {"id": "b", "name": "Bash"}},
        {"message": {"timestamp": "2026-03-02T11:00:07+02:00"}, "content": [None, {"type": "tool_use", "id": "c"}]},
        *({"type": "tool_use", "id": name, "name": "Bash", "input": None} for name in "defgh"),
        {"content": [{"type": "tool_result", "toolUseId": "c"}]},
        {"type": "tool_result", "tool_use_id": "d"},
        {"toolResult": {"id": "e"}, "message": "text"},
        {"toolUseResult": {"toolUseId": "f"}},
        {"tool_result": {"tool_use_id": "g"}, "session": {"id": "nested"}},
    ),
    **{
        f"name-{number}": jsonl(record("user", 10 + number, "hi", session))
        for number, session in enumerate(["../up", "index", "con.x", "日本", "x" * 200])
    },
}


@pytest.fixture(autouse=True)
def projects(transcript):
    write_realistic(transcript.parent / "s1/subagents/long.jsonl", 200_000)
    for name, content in TRANSCRIPTS.items():
        transcript.with_stem(name).write_bytes(content)
    for name in ("killed_mid_tool", "resumed"):
        shutil.copy(TESTS / f"samples/agents/claude/{name}.jsonl", transcript.parent)
    transcript.with_stem("link").symlink_to("stuck.jsonl")
    for age, path in enumerate(sorted(transcript.parent.rglob("*.jsonl"))):
        os.utime(path, (START, START - age), follow_symlinks=False)


@pytest.mark.parametrize(
    "arguments",
    [
        "--json --limit 99 --exit-code",
        "--limit 99",
        "--json",
        "--json --home user --limit 99 --bash-timeout-seconds 3599.5 --wake-grace-multiplier 12.5",
        "--home nowhere --exit-code",
        "--json --exit-code --transcript missing.jsonl --transcript user",
        "--transcript missing.jsonl",
        "--exit-code --transcript user/../user/.claude/projects/-shop/woke.jsonl --transcript missing.jsonl",
        "--json --now 1772500000000 --limit 2",
        "--json --now 2026-03-02 --limit 2",
        "--json --watch --watch-count 2 --watch-interval-seconds 0.01 --exit-code",
        "--watch --watch-count 2 --watch-interval-seconds 0.01",
        "--watch --exit-code",
        "--limit 0",
        "--now someday",
        "--bash-timeout-seconds nan",
    ],
)
def test_same_output_and_exit_code(loop_status, arguments):
    theirs = loop_status(*NOW, *arguments.split(), program=PEER)
    ours = loop_status(*NOW, *arguments.split())
    assert (ours.stdout, ours.returncode) == (theirs.stdout, theirs.returncode)
    assert "Cannot find module" not in theirs.stderr
    assert "Traceback" not in ours.stderr


def test_same_snapshot_files(loop_status, tmp_path):
    def written(**program):
        loop_status(*NOW, "--limit", 99, "--write-dir", "out/status", **program)
        files = {path.name: json.loads(path.read_text()) for path in (tmp_path / "out/status").iterdir()}
        shutil.rmtree(tmp_path / "out")
        return files

    theirs = written(program=PEER)
    assert len(theirs) == len(TRANSCRIPTS) + 4
    assert written() == theirs
