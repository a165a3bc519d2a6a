"""`ecc consult`."""

import json
import os
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ecc_orch.consult.advice import consult
from ecc_orch.consult.components import describe
from ecc_orch.install.targets import TARGETS
from tests.support.world import PEER


def ids(advice):
    return [match["componentId"] for match in advice["matches"]]


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("add OAuth2 login", "orch-add-feature"),
        ("please add error pages", "orch-add-feature"),
        ("fixing the login API", "orch-fix-defect"),
        ("checkout crashes on an empty cart", "orch-fix-defect"),
        ("simplify the parser", "orch-refine-code"),
        ("review my branch", "orch-review"),
        ("build an MVP of a shop", "orch-build-mvp"),
        ("changing the tax rounding", "orch-change-feature"),
        ("split this into parallel tasks", "multi-plan"),
        ("start frontend on port 3000, API on port 8000", "pm2"),
    ],
)
def test_the_request_chooses_the_pipeline(tmp_path, monkeypatch, query, first):
    monkeypatch.chdir(tmp_path)
    assert ids(consult(query, TARGETS["claude"], 5))[0] == f"pipeline:{first}"


def test_beside_the_node_ecc_it_has_its_keys_and_finds_its_components(world):
    world.run("node", PEER / "ecc.js", "install", "--profile", "full")
    theirs = json.loads(world.run("node", PEER / "ecc.js", "consult", "security", "--json").stdout)
    ours = world.json("consult", "add OAuth2 login", "--target", "claude")
    assert list(ours) == list(theirs)
    for key in ("matches", "profiles"):
        assert set(theirs[key][0]) <= set(ours[key][0])
    assert ids(ours)[0] == "pipeline:orch-add-feature"
    assert all("security" in name for name in ids(ours)[1:3])
    assert "command:orch-add-feature" not in ids(ours)
    assert len(ids(world.json("consult", "review code", "--limit", "99"))) == 20


@pytest.mark.parametrize(
    ("target", "path", "found"),
    [
        ("claude", "home/.claude/commands/ops/billing.md", "command:ops:billing"),
        ("claude", "code/shop/.claude/agents/billing.md", "agent:billing"),
        ("claude", "plugin/skills/billing/SKILL.md", "skill:shop:billing"),
        ("codex", "home/.agents/skills/billing/SKILL.md", "skill:billing"),
        ("opencode", "home/.config/opencode/command/billing.md", "command:billing"),
    ],
)
def test_it_finds_what_the_agent_has(world, target, path, found):
    plugins = {"plugins": {"shop@market": [{"installPath": str(world.root / "plugin")}]}}
    world.write(world.home / ".claude/plugins/installed_plugins.json", json.dumps(plugins))
    world.write(path, "\ufeff---\r\ndescription: >-\r\n  Refunds:\r\n\r\n  and invoices\r\nmodel: x\r\n---\r\n")
    inside = world.write(world.repo / "src/a.py", "").parent
    (match,) = world.json("consult", "invoice", "--target", target, cwd=inside)["matches"]
    assert (match["componentId"], match["description"]) == (found, "Refunds: and invoices")
    assert not ids(world.json("consult", "invoice", "--target", "claude" if target == "codex" else "codex"))


def test_odd_files_neither_stop_it_nor_drive_the_terminal(world):
    folder = world.write(world.home / ".claude/commands/invoice.md", b"\x1b[2J\xff").parent
    os.mkfifo(folder / "pipe.md")
    (folder / "gone.md").symlink_to("nowhere")
    shown = world.ecc("consult", "invoice").stdout
    assert "1. command:invoice" in shown
    assert "\x1b" not in shown


def test_the_next_command_keeps_the_query_as_text(world):
    query = "add Bob's $(touch ran) login"
    (line,) = (line for line in world.ecc("consult", query).stdout.splitlines() if line.startswith("- Run: "))
    assert shlex.split(line)[2:] == ["ecc", "orch", "add-feature", "--agent", "claude", query]
    assert "ecc orch add-feature" in world.json("consult", "zebra")["nextSteps"][0]


def test_bad_input(empty_world):
    assert "no word" in empty_world.refused("consult", "the", "?")
    assert "limit" in empty_world.refused("consult", "a" * 10_001)
    assert "no target" in empty_world.refused("consult", "login", "--target", "zed")


@given(
    st.lists(st.text("abc:#", min_size=1), min_size=1),
    st.sampled_from(["{}", '"{}"', "|\n  {}", "\n  {}"]),
    st.binary(),
)
def test_a_description_is_read_in_each_style(words, style, body):
    header = "---\ndescription: " + style.format("\n  ".join(words)) + "\nname: n\n---\n"
    assert describe(header.encode() + body) == {"description": " ".join(words), "name": "n"}
