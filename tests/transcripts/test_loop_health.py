from pathlib import Path

import pytest

from ecc_orch.agents.claude_transcript import read
from ecc_orch.rules.loop_health import Limits, signals
from ecc_state.clock import epoch
from tests.transcripts.generate import START, call, jsonl, record, result

SAMPLES = Path(__file__).parents[1] / "samples/agents/claude"
REPEATED = ["repeated_tool_calls"]


def runs(*steps):
    """A call and its result for each (input, output); a plain string is a Bash command."""
    records = []
    for number, (given, output) in enumerate(steps):
        given = {"command": given} if isinstance(given, str) else given
        records += [call(f"c{number}", number * 2, **given), result(f"c{number}", number * 2 + 1, output)]
    return records


def edit(number):
    return {"name": "Edit", "file_path": "app.py", "new_string": f"x = {number}"}, "updated"


FAILING = [("make", "error")] * 6


@pytest.fixture
def judge(transcript):
    def found(records, at=100):
        transcript.write_bytes(jsonl(*records))
        return signals(read(transcript), START + at, Limits())

    return found


CASES = {
    "six identical failures": (runs(*FAILING), REPEATED),
    "a few retries": (runs(*FAILING[:4]), []),
    "distinct edits to one file": (runs(*map(edit, range(6))), []),
    "commands alike for 300 characters": (runs(*(("x" * 300 + str(n), "") for n in range(6))), []),
    "9, 5, then 2 failures": (runs(*(("pytest", f"{n} failed") for n in (9, 5, 2))), []),
    "fewer failures each time": (runs(*(("pytest", f"{n} failed") for n in (9, 7, 5, 4, 3, 2))), []),
    "new edits between equal failures": (runs(*(step for n in range(6) for step in (edit(n), FAILING[0]))), []),
    "two calls in turn": (runs(*[("a", "1"), ("b", "2")] * 3), REPEATED),
    "two calls, twice": (runs(*[("a", "1"), ("b", "2")] * 2, ("a", "1")), []),
    "an edit made and undone": (runs(*[edit(1), FAILING[0], edit(2), FAILING[0]] * 3), REPEATED),
    "only the run time differs": (runs(*(("pytest", f"1 failed in 0.{n}1s") for n in range(6))), REPEATED),
    "only the description differs": (
        runs(*(({"command": "ls", "description": str(n)}, "") for n in range(6))),
        REPEATED,
    ),
    "the next repeat has started": ([*runs(*FAILING), call("next", 50, command="make")], REPEATED),
    "it talks between repeats": (
        [*runs(*FAILING), record("assistant", 50, "Again.", stop_reason="tool_use")],
        REPEATED,
    ),
    "something else has started": ([*runs(*FAILING), call("next", 50, command="git log")], []),
    "an old call was never answered": ([call("lost", -9, command="git log"), *runs(*FAILING)], REPEATED),
    "it moved on": (runs(*FAILING, edit(1)), []),
    "it finally worked": (runs(*FAILING, ("make", "built")), []),
    "it ended its turn": ([*runs(*FAILING), record("assistant", 50, "I am stuck.", stop_reason="end_turn")], []),
    "the user stepped in": ([*runs(*FAILING), record("user", 50, "try clang")], []),
    "polling on a timer": (runs(*[("ci", "busy"), ({"name": "ScheduleWakeup", "delaySeconds": 600}, "set")] * 4), []),
}


@pytest.mark.parametrize("case", CASES)
def test_repetition(judge, case):
    records, expected = CASES[case]
    assert [signal.type for signal in judge(records)] == expected


def test_a_reason_stays_the_same_through_an_episode(judge):
    stuck = [call("b", -9, command="sleep"), call("r", -9, "Read"), call("w", 9999, "ScheduleWakeup", delaySeconds=5)]
    cycle = [FAILING[0], edit(1)] * 20
    reasons = [
        [signal.describe() for signal in judge([*runs(*cycle[:count]), *stuck[:2]], 2000 + count)]
        for count in (6, 7, 40)
    ]
    expected = ["no result from `sleep`", "no result from Read", "repeating Bash, Edit with unchanged results"]
    assert reasons == [expected] * 3
    assert judge(stuck[2:], 20_000)[0].describe() == judge(stuck[2:], 30_000)[0].describe()


@pytest.mark.parametrize(("name", "kind"), [("Bash", "pending_bash_tool_result"), ("WebFetch", "pending_tool_result")])
def test_an_unanswered_call_is_signalled_from_the_timeout_on(judge, name, kind):
    started = call("a", 0.123, name)
    assert judge([started], 1800.122) == []
    assert [signal.type for signal in judge([started], 1800.123)] == [kind]
    assert judge([started, result("a")], 9999) == []


@pytest.mark.parametrize(
    ("sample", "now", "expected"),
    [
        ("killed_mid_tool", "09:00:00", ["pending_bash_tool_result"]),
        ("resumed", "09:00:00", []),
        ("schedule_wakeup_fired", "09:00:00", []),
        # Asked at 08:20:39.927 for 60 s, which Claude Code rounded up to 08:22:00.
        ("schedule_wakeup_pending", "08:23:20", []),
        ("schedule_wakeup_pending", "08:23:21", ["schedule_wakeup_overdue"]),
    ],
)
def test_real_transcripts(sample, now, expected):
    found = signals(read(SAMPLES / f"{sample}.jsonl"), epoch(f"2027-01-01T{now}Z"), Limits())
    assert [signal.type for signal in found] == expected
