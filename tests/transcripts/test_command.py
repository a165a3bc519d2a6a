import json
import signal
import subprocess
import sys

from tests.transcripts.conftest import ECC
from tests.transcripts.generate import call, jsonl, record, result, write_realistic

# A child's peak memory starts at its parent's size, so a small process starts it and measures.
MEASURED = (
    sys.executable,
    "-c",
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:]);"
    "peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss;"
    "print(peak >> (20 if sys.platform == 'darwin' else 10), file=sys.stderr)",
    ECC,
)


def sessions(done):
    return json.loads(done.stdout)["sessions"]


def test_watch_streams_and_ends_quietly(transcript, scratch_env):
    transcript.write_bytes(jsonl(call("a")))
    command = [ECC, "loop-status", "--json", "--watch", "--watch-interval-seconds", "0.05"]
    with subprocess.Popen(command, env=scratch_env, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as watch:
        try:
            states = (json.loads(line)["sessions"][0]["state"] for line in watch.stdout)
            assert next(states) == "attention"
            with open(transcript, "ab") as file:
                file.write(jsonl(result("a")))
            assert "ok" in states
        finally:
            watch.send_signal(signal.SIGINT)
        assert b"Traceback" not in watch.communicate()[1]


def test_the_new_signals(transcript, loop_status):
    repeats = [item for n in range(6) for item in (call(n + 1, 9, command="make"), result(n + 1, 9, "error"))]
    transcript.write_bytes(jsonl(call("f", name="WebFetch"), *repeats))
    done = loop_status("--json", "--exit-code")
    pending, repeated = sessions(done)[0]["signals"]
    assert done.returncode == 2
    assert (pending["type"], pending["name"], pending["toolUseId"]) == ("pending_tool_result", "WebFetch", "f")
    assert repeated == {"type": "repeated_tool_calls", "cycleLength": 1, "count": 6, "tools": ["Bash"]}


def test_a_stuck_call_is_signalled_however_the_transcript_was_saved(transcript, loop_status):
    def judged(content):
        transcript.write_bytes(content)
        [session] = sessions(loop_status("--json"))
        return session["eventCount"], session["parseErrors"], [found["type"] for found in session["signals"]]

    stuck = jsonl(call("a", command="sleep 9"))
    assert judged(b"\xef\xbb\xbf" + stuck.replace(b"\n", b"\r\n")) == (1, 0, ["pending_bash_tool_result"])
    assert judged(stuck + b"null\n") == (1, 1, ["pending_bash_tool_result", "transcript_parse_errors"])
    assert judged(stuck + jsonl(result("a")).rstrip() + jsonl(record("user", 2, "Thanks"))) == (3, 0, [])


def test_600_mb_with_a_200_mb_line_is_read_in_under_100_mb_and_then_only_what_is_new(transcript, loop_status):
    before, after = jsonl(result("a", output="@")).split(b"@")
    with open(transcript, "wb") as file:
        file.write(jsonl(call("a")) + before)
        file.writelines([(b"x" * 990 + rb"\"q\"\\\n ") * 1000] * 200)
        file.write(after)
        file.writelines([jsonl(record("user", 2, "x" * 100_000))] * 4000)
        file.write(jsonl(call("b")))
    assert transcript.stat().st_size > 600_000_000
    first = loop_status("--json", program=MEASURED)
    with open(transcript, "r+b") as file:
        file.seek(300_000_000)
        file.write(b"\nwhoever reads this again finds an error\n")
        file.seek(0, 2)
        file.write(jsonl(call("c", command="x" * 1000)))
    second = loop_status("--json", program=MEASURED)
    transcript.unlink()
    for done, events, pending in ((first, 4003, ["b"]), (second, 4004, ["b", "c"])):
        [session] = sessions(done)
        assert (session["eventCount"], session["parseErrors"]) == (events, 0)
        assert [found["toolUseId"] for found in session["signals"]] == pending
        assert int(done.stderr) < 100


def test_large_transcripts_read_side_by_side(transcript, loop_status):
    write_realistic(transcript, 500_000)
    part = transcript.read_bytes()
    for name in ("s1", "s2"):
        transcript.with_stem(name).write_bytes(part * 36 + jsonl(call(name, session=name)))
    found = {session["sessionId"]: session["eventCount"] for session in sessions(loop_status("--json"))}
    assert found == dict.fromkeys(("s1", "s2"), part.count(b"\n") * 36 + 1)


def test_a_pipe_can_be_the_transcript(loop_status):
    done = loop_status("--json", "--transcript", "/dev/stdin", input=jsonl(call("a")).decode())
    assert sessions(done)[0]["state"] == "attention"


def test_claude_config_dir_is_scanned_unless_a_home_is_given(loop_status, scratch_env, tmp_path):
    write_realistic(tmp_path / "moved/projects/-shop/moved.jsonl", 1)
    scratch_env["CLAUDE_CONFIG_DIR"] = str(tmp_path / "moved")
    assert [session["sessionId"] for session in sessions(loop_status("--json"))] == ["moved"]
    assert sessions(loop_status("--json", "--home", "user")) == []


def test_a_session_id_cannot_forge_a_line(transcript, loop_status):
    transcript.write_bytes(jsonl(call("a", session="x\n- forged [ok]\x1b[2J")))
    assert loop_status().stdout.splitlines()[1].startswith(r"- x\n- forged [ok]\x1b[2J [attention]")


def test_input_that_json_cannot_carry_is_left_out(transcript, loop_status):
    content = jsonl(call("a", size="@"), call("b", nested="#"))
    transcript.write_bytes(content.replace(b'"@"', b"1e999").replace(b'"#"', b"[" * 600 + b"]" * 600))
    assert [tool["input"] for tool in sessions(loop_status("--json"))[0]["pendingTools"]] == [{"size": None}, {}]


def test_snapshots_are_replaced_not_rewritten(transcript, loop_status, tmp_path):
    loop_status("--write-dir", "out")
    with open(tmp_path / "out/index.json") as opened_before:
        transcript.write_bytes(jsonl(call("a")))
        loop_status("--write-dir", "out")
        assert json.load(opened_before)["sessionCount"] == 0
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["index.json", "s1.json"]


def test_an_unusable_write_dir_is_a_warning(transcript, loop_status):
    transcript.write_bytes(jsonl(call("a")))
    done = loop_status("--json", "--write-dir", transcript)
    assert (done.returncode, len(sessions(done))) == (0, 1)
    assert "could not write status snapshots" in done.stderr
