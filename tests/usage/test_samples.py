"""Transcripts of the real CLIs, against what the model server reported while they were made."""

import json
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ecc_orch.usage.tally import tally
from ecc_state.records import Tokens
from tests.usage.stores import SAMPLES, export, opencode_database, summed

EXPECTED = json.loads((SAMPLES / "expected.json").read_text())
NAMES = [name for name in EXPECTED if "/" in name]
CODEX_CHILD = "01a2d059-8980-7073-aea9-4fdd4d912545"
CHILDREN = {  # each one's sample, and where the agent puts it relative to sessions/2026/12/31
    "claude": ("claude/subagent/subagents/agent-a600d031e7f818e4a.jsonl", "parent/subagents/agent-a.jsonl"),
    "codex": ("codex/subagent_child.jsonl", f"../../../2027/01/01/rollout-2027-01-01T08-24-18-{CODEX_CHILD}.jsonl"),
    "gemini": ("gemini/subagent_child.jsonl", "44444444-4444-4444-8444-444444444444/child.jsonl"),
}


def served(*names):
    counts = [EXPECTED[name]["server"] for name in names]
    return Tokens(**{kind: sum(count[kind] for count in counts) for kind in counts[0]})


@pytest.mark.parametrize("name", NAMES)
def test_totals_equal_the_servers(name, tmp_path):
    agent = name.partition("/")[0]
    if agent == "opencode":
        session = json.loads((SAMPLES / name).read_text())
        result = tally(agent, opencode_database(tmp_path, session), session["info"]["id"])
    else:
        result = tally(agent, Path(shutil.copy(SAMPLES / name, tmp_path)), "any")
    matches = EXPECTED[name]["transcript_matches_server"]
    assert summed(result) == (served(name) if matches else Tokens(**EXPECTED[name]["transcript"]))
    assert (result.cost_usd > 0) == bool(result.tokens)


@pytest.mark.parametrize("agent", CHILDREN)
def test_a_subagent_is_added_once_its_file_appears(agent, tmp_path):
    day = tmp_path / "sessions/2026/12/31"
    day.mkdir(parents=True)
    parent, (child, place) = f"{agent}/subagent.jsonl", CHILDREN[agent]
    transcript = shutil.copy(SAMPLES / parent, day / "parent.jsonl")
    assert summed(tally(agent, transcript, "any")) == served(parent)
    (day / place).parent.mkdir(parents=True)
    shutil.copy(SAMPLES / child, day / place)
    assert summed(tally(agent, transcript, "any")) == served(parent, child)


def test_opencode_adds_subagents_and_no_other_session(tmp_path):
    parent, child = export("subagent"), export("subagent_child")
    result = tally("opencode", opencode_database(tmp_path, parent, child, export("finished")), parent["info"]["id"])
    assert summed(result) == served("opencode/subagent.export.json", "opencode/subagent_child.export.json")
    assert result.cost_usd == pytest.approx(parent["info"]["cost"] + child["info"]["cost"])


@settings(max_examples=120, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from([name for name in NAMES if name.endswith(".jsonl")]), st.data())
def test_reading_in_two_parts_equals_reading_once(tmp_path, name, data):
    agent, content = name.partition("/")[0], (SAMPLES / name).read_bytes()
    cut = data.draw(st.integers(0, len(content)))
    folder = Path(tempfile.mkdtemp(dir=tmp_path))
    whole, split = folder / "whole.jsonl", folder / "split.jsonl"
    whole.write_bytes(content)
    split.write_bytes(content[:cut])
    tally(agent, split, "any")
    with split.open("ab") as file:
        file.write(content[cut:])
    assert tally(agent, split, "any") == tally(agent, whole, "any")


@pytest.mark.parametrize("agent", CHILDREN)
def test_a_byte_order_mark_crlf_and_blank_lines_change_nothing(agent, tmp_path):
    name, saved = f"{agent}/finished.jsonl", tmp_path / "saved.jsonl"
    saved.write_bytes(b"\xef\xbb\xbf" + (SAMPLES / name).read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert summed(tally(agent, saved, "any")) == served(name)
