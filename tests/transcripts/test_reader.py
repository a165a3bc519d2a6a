import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ecc_orch.agents import claude_transcript
from ecc_orch.agents.claude_transcript import read
from ecc_orch.transcripts import bookmarks, long_lines
from ecc_orch.transcripts import jsonl as lines
from ecc_orch.transcripts.digest import MAX_PENDING_CALLS
from ecc_orch.transcripts.loop_report import Limits, build_report
from ecc_orch.transcripts.reader import Reader
from tests.transcripts.generate import START, call, jsonl, record, result, write_realistic

seeded = settings(
    derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
STUCK = jsonl(call("a", command="sleep 9"))
DONE = jsonl(result("a"))


class NewProcess:
    """A reader that remembers nothing but what is on disk, and counts the records that it parses."""

    def __init__(self, name="claude"):
        self.parsed = 0
        self.read = Reader(name, claude_transcript._Record, self._fold).read

    def _fold(self, digest, records):
        self.parsed += len(records)
        claude_transcript._fold(digest, records)


def append(path, content):
    with open(path, "ab") as file:
        file.write(content)


def stored(tmp_path):
    return list((tmp_path / "state/transcripts").iterdir())


@pytest.mark.parametrize(
    ("content", "events", "errors", "pending"),
    [
        (b"", 0, 0, []),
        (b"\xef\xbb\xbf", 0, 0, []),
        (b"\xef\xbb\xbf" + STUCK.replace(b"\n", b"\r\n"), 1, 0, ["a"]),
        (b"\n \r\n" + STUCK + b"\n\n  ", 1, 0, ["a"]),
        (STUCK.rstrip(), 1, 0, ["a"]),
        (STUCK + DONE[:40], 1, 0, ["a"]),
        (STUCK + DONE.rstrip() + jsonl(call("b")), 3, 0, ["b"]),
        (STUCK + DONE.rstrip() + b'{"torn\n', 2, 1, []),
        (STUCK + DONE.replace(b"ok", rb"\ud83d"), 2, 0, []),
        (STUCK + DONE.replace(b"s1", b"\xff"), 2, 0, []),
        (STUCK + b"null\n", 1, 1, ["a"]),
        (STUCK + b"not json", 1, 1, ["a"]),
        (b"[1]\n{oops\n" + STUCK, 1, 2, ["a"]),
        (b'{"x":' + b"[" * 100_000 + b"\n" + STUCK, 1, 1, ["a"]),
    ],
    ids=lambda value: f"{len(value)}B" if isinstance(value, bytes) else None,
)
def test_files_as_they_are_really_saved(transcript, content, events, errors, pending):
    transcript.write_bytes(content)
    digest = read(transcript)
    assert (digest.events, digest.parse_errors, list(digest.pending)) == (events, errors, pending)


def test_only_new_records_are_parsed(transcript):
    write_realistic(transcript, 100_000)
    events = NewProcess().read(transcript).events
    again = NewProcess()
    assert (again.read(transcript).events, again.parsed) == (events, 0)
    append(transcript, STUCK)
    later = NewProcess()
    assert (later.read(transcript).events, later.parsed) == (events + 1, 1)


def test_a_digest_that_was_handed_out_never_changes(transcript, tmp_path):
    transcript.write_bytes(STUCK)
    before = read(transcript)
    stored(tmp_path)[0].unlink()
    append(transcript, DONE)
    assert not read(transcript).pending
    assert list(before.pending) == ["a"]


@pytest.mark.parametrize("others", [0, 1, 2], ids=["shorter", "same-size", "longer"])
@pytest.mark.parametrize("in_place", [True, False])
def test_a_truncated_or_replaced_file_is_read_afresh(transcript, others, in_place):
    transcript.write_bytes(jsonl(call("a"), call("b")))
    read(transcript)
    ids = list("xyz"[: others + 1])
    target = transcript if in_place else transcript.with_name("next")
    target.write_bytes(jsonl(*map(call, ids)))
    target.replace(transcript)
    assert list(read(transcript).pending) == ids


@pytest.mark.parametrize(
    "damage", [lambda old: b"", lambda old: old[:-9], lambda old: old.replace(b"sleep", b"sheep"), lambda old: old * 2]
)
def test_a_damaged_bookmark_costs_a_re_read(transcript, tmp_path, damage):
    transcript.write_bytes(STUCK)
    NewProcess().read(transcript)
    [file] = stored(tmp_path)
    file.write_bytes(damage(file.read_bytes()))
    assert NewProcess().read(transcript).pending["a"].command == "sleep 9"


def test_another_version_does_not_trust_the_bookmark(transcript, monkeypatch):
    transcript.write_bytes(STUCK)
    NewProcess().read(transcript)
    monkeypatch.setattr(bookmarks, "__version__", "99")
    upgraded = NewProcess()
    upgraded.read(transcript)
    assert upgraded.parsed == 1


def test_without_a_state_folder_one_process_still_resumes(transcript, tmp_path):
    (tmp_path / "state").write_text("a file is in the way")
    transcript.write_bytes(STUCK)
    process = NewProcess()
    process.read(transcript)
    append(transcript, DONE)
    assert (process.read(transcript).events, process.parsed) == (2, 2)


def test_bookmarks_are_few_private_and_hold_no_finished_text(transcript, tmp_path, monkeypatch):
    monkeypatch.setattr(bookmarks, "MAX_BOOKMARKS", 8)
    for number in range(30):
        path = transcript.with_stem(str(number))
        path.write_bytes(jsonl(record("user", 0, "secret"), call("a", command="secret"), result("a", output="secret")))
        read(path)
    assert 0 < len(stored(tmp_path)) <= 8
    for file in stored(tmp_path):
        assert file.stat().st_mode & 0o077 == 0
        assert b"secret" not in file.read_bytes()


def test_pending_calls_are_bounded(transcript):
    many = [call(str(number)) for number in range(MAX_PENDING_CALLS + 5)]
    transcript.write_bytes(jsonl(*many, call("big", name="Write", content="x" * 100_000)))
    pending = read(transcript).pending
    assert len(pending) == MAX_PENDING_CALLS
    assert pending["big"].input == {"omittedBytes": 100_014}


@pytest.mark.parametrize("ending", [b"\n", b""])
def test_a_line_too_long_even_without_its_strings_is_named(transcript, ending):
    transcript.write_bytes(STUCK + b'{"numbers":[' + b"1," * lines.MAX_LINE_BYTES + b"1]}" + ending)
    [session] = build_report(None, [transcript], 1, Limits(), START)["sessions"]
    assert session["signals"] == [{"type": "transcript_parse_errors", "count": 1, "oversizedLines": 1}]
    assert "over 4 MB" in session["recommendedAction"]
    append(transcript, b"\n" + DONE)
    digest = read(transcript)
    assert (digest.events, digest.parse_errors, digest.oversized_lines) == (2, 1, 1)


def test_a_half_written_long_line_is_read_when_finished(transcript):
    long = jsonl(result("a", output='"\\\n' * lines.MAX_LINE_BYTES))
    transcript.write_bytes(STUCK + long[:-200])
    digest = read(transcript)
    assert (list(digest.pending), digest.parse_errors) == (["a"], 0)
    append(transcript, long[-200:])
    digest = read(transcript)
    assert (digest.events, digest.pending, digest.parse_errors) == (2, {}, 0)


@seeded
@given(st.lists(st.text('ab"\\\né', max_size=12), max_size=6), st.integers(1, 9))
def test_abridging_keeps_all_but_long_strings_however_the_line_is_cut(monkeypatch, strings, piece):
    monkeypatch.setattr(long_lines, "MAX_STRING_BYTES", 72)
    line = json.dumps([item for text in strings for item in (text, text + "x" * 73)]).encode()
    abridger = long_lines.Abridger(10_000)
    for start in range(0, len(line), piece):
        abridger.feed(line[start : start + piece])
    abridged = json.loads(abridger.line)
    assert abridged[::2] == strings
    assert ["bytes omitted" in text for text in abridged[1::2]] == [True] * len(strings)


PIECES = [
    STUCK,
    DONE,
    DONE.rstrip(),
    jsonl(call("w", 5, "ScheduleWakeup", delaySeconds=60)),
    jsonl(result("w", 6, toolUseResult={"scheduledFor": (START + 90) * 1000})),
    jsonl(record("user", 9, "café")),
    b"null\n",
    b"\r\n",
]


@seeded
@given(st.lists(st.sampled_from(PIECES), max_size=14), st.lists(st.integers(1, 400), max_size=8))
def test_reading_as_it_grows_equals_reading_once(tmp_path, pieces, steps):
    content = b"".join(pieces) + b"\n"
    folder = Path(tempfile.mkdtemp(dir=tmp_path))
    (folder / "whole").write_bytes(content)
    for step in [*steps, len(content)]:
        append(folder / "grown", content[:step])
        content = content[step:]
        grown = NewProcess().read(folder / "grown")
    assert grown == read(folder / "whole")


KEYS = "type message content id name input timestamp sessionId session toolUseResult tool_use delaySeconds command"
values = st.recursive(
    st.sampled_from([None, True, 0, -1, 1e300, 10**30, "", "tool_use", "tool_result", "Bash", "ScheduleWakeup"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=6),
    max_leaves=12,
)


@seeded
@given(st.lists(st.dictionaries(st.sampled_from(KEYS.split()), values), max_size=4), values)
def test_any_object_is_an_event(tmp_path, records, odd):
    path = Path(tempfile.mkdtemp(dir=tmp_path), "odd.jsonl")
    path.write_bytes(jsonl(*records, call("w", name="ScheduleWakeup", delaySeconds=odd), call("b", command=odd)))
    [session] = build_report(None, [path], 1, Limits(), START + 9999)["sessions"]
    assert (session["eventCount"], session["parseErrors"]) == (len(records) + 2, 0)
