"""Requests, turns, context and the subagents' share, now and at an earlier time."""

import shutil

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ecc_orch.usage import ledger, pages
from ecc_orch.usage.tally import tally
from ecc_state.clock import iso
from ecc_state.records import Tokens
from tests.transcripts.generate import START, record, result
from tests.usage.stores import SAMPLES, append, export, opencode_database, opencode_files, reply, summed


def at(seconds, line):
    return line | {"timestamp": iso(START + seconds)}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("claude/resumed", (2, 2, 1260, 1_000_000)),
        ("claude/schedule_wakeup_fired", (3, 1, 1222, 1_000_000)),
        ("codex/resumed", (2, 2, 1126, 258_400)),
        ("codex/killed_mid_tool", (1, 1, 1124, 258_400)),
        ("gemini/resumed", (2, 2, 1147, None)),
    ],
)
def test_calls_turns_and_context_of_the_real_agents(tmp_path, name, expected):
    found = tally(name.partition("/")[0], shutil.copy(SAMPLES / f"{name}.jsonl", tmp_path / "s.jsonl"), "s")
    assert (found.calls, found.turns, found.context, found.window) == expected


@pytest.mark.parametrize("layout", [opencode_database, opencode_files])
def test_opencodes_subagents_are_told_apart(tmp_path, layout):
    parent = export("subagent")
    found = tally("opencode", layout(tmp_path, parent, export("subagent_child")), parent["info"]["id"])
    assert (found.calls, found.subagent_calls, found.subagents.total) == (4, 2, 2504)
    assert (found.turns, found.context, found.window) == (1, 1233, 200_000)


def test_only_a_persons_prompts_are_turns(tmp_path):
    lines = [
        record("user", 0, "Fix it"),
        result("t1", 1),
        record("user", 2, "A skill's text", isMeta=True),
        record("user", 3, "Summary", isCompactSummary=True),
        record("user", 4, "<local-command-stdout>Compacted</local-command-stdout>"),
        record("user", 5, [{"type": "text", "text": "[Request interrupted by user]"}]),
        record("user", 6, [{"type": "text", "text": "Now test it"}]),
    ]
    assert tally("claude", append(tmp_path / "s.jsonl", *lines), "s").turns == 2


def test_until_leaves_out_what_came_later(tmp_path):
    first, second = at(1, reply("m1", 100, 1)), at(20, reply("m2", 300, 2, model="claude-opus-4-6"))
    path = append(tmp_path / "s.jsonl", record("user", 0, "One"), first, record("user", 19, "Two"), second)
    delegated = at(10, reply("a1", 7)), at(30, reply("a2", 8))
    append(tmp_path / "s/subagents/agent-a.jsonl", at(1, reply("m1", 100, 4)), *delegated)

    def seen(until):
        found = tally("claude", path, "s", until)
        share = (found.subagent_calls, found.subagents)
        return summed(found).total, found.calls, *share, found.model, found.context, found.turns

    assert seen(START - 1) == (0, 0, 0, Tokens(), None, None, 0)
    assert seen(START + 10) == (111, 2, 1, Tokens(7), "claude-sonnet-4-5", 100, 1)
    assert seen(None) == (421, 4, 2, Tokens(15), "claude-opus-4-6", 300, 2)


def test_a_window_that_the_prompt_did_not_fit_is_not_given(tmp_path):
    path = append(tmp_path / "s.jsonl", reply("m1", 200_000, model="claude-haiku-4-5"))
    assert tally("claude", path, "s").window == 200_000
    assert tally("claude", append(path, reply("m2", 200_001, model="claude-haiku-4-5")), "s").window is None


def test_an_impossible_count_is_damage(tmp_path):
    path = append(tmp_path / "s.jsonl", reply("m1", 2**70), reply("m2", 2**70, 1 - 2**70), reply("m3", 5))
    assert summed(tally("claude", path, "s")).total == 5


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.lists(st.tuples(st.integers(0, 20), st.integers(1, 99)), max_size=12), min_size=1, max_size=5))
def test_a_late_reading_corrects_a_request_on_any_page(tmp_path_factory, monkeypatch, appends):
    monkeypatch.setattr(pages, "PAGE_REQUESTS", 3)
    monkeypatch.setattr(ledger, "MAX_UNSETTLED", 5)
    path, largest = tmp_path_factory.mktemp("project") / "s.jsonl", {}
    for readings in appends:
        found = tally("claude", append(path, *(reply(f"m{key}", tokens) for key, tokens in readings)), "s")
        for key, tokens in readings:
            largest[key] = max(tokens, largest.get(key, 0))
        assert (found.calls, summed(found).total) == (len(largest), sum(largest.values()))
        assert found.cost_usd == pytest.approx(sum(largest.values()) * 3e-6)
