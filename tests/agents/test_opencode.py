"""What is particular to OpenCode."""

import json
import time
from pathlib import Path

import pytest

from ecc_orch.agents import opencode_transcript
from ecc_orch.agents.base import Sight
from ecc_orch.agents.opencode import OpenCode
from ecc_orch.rules.observation import Outcome
from tests.support.opencode import set_up
from tests.support.records import a_worker
from tests.support.world import until

SAMPLES = Path(__file__).parents[1] / "samples/agents/opencode"


def launch(world, task, **keys):
    return world.launch({"api": {"task": task}}, **{"agent": "opencode"} | keys)["api"]


def press(world, key):
    world.tmux("send-keys", "-t", world.pane("s/api"), key)


def await_screen(world, text):
    pane = world.pane("s/api")
    return until(lambda: text in (screen := world.tmux("capture-pane", "-p", "-t", pane)) and screen, text)


def look(screen, activity):
    seen = OpenCode().look(Sight(a_worker(agent="opencode", activity=activity), "OpenCode", screen, {}))
    return seen and (seen.activity, seen.attention)


def verdict(sample):
    lines = map(json.loads, (SAMPLES / "headless" / sample).read_text().splitlines())
    return [told for told in OpenCode().narrate(lines) if isinstance(told, Outcome)][-1]


@pytest.mark.parametrize(
    ("sample", "before", "state"),
    [
        ("permission", "working", ("waiting", "permission")),
        ("idle", "waiting", ("idle", "idle")),
        ("working", "waiting", ("working", None)),
        ("429-retrying", "waiting", ("rate-limited", None)),
    ],
)
def test_sample_screens(sample, before, state):
    assert look((SAMPLES / f"screens/{sample}.txt").read_text(), before) == state


def test_a_dialog_quoted_above_the_prompt_is_not_a_dialog():
    screen = "".join((SAMPLES / f"screens/{name}.txt").read_text() for name in ("permission", "working"))
    assert look(screen, "waiting") == ("working", None)


def test_sample_headless_runs():
    assert verdict("fin.jsonl") == Outcome(True, "Wrote and committed hello.txt.")
    before, refused = time.time(), verdict("429.jsonl")
    assert (refused.succeeded, refused.limited) == (False, True)
    assert refused.resets_at >= before + 1


def test_ask_keeps_the_users_rules_and_plugins_and_esc_ends_a_dialog(world, model):
    settings = set_up(world, model, permission={"bash": {"*": "ask", "touch allowed": "allow"}})
    saved, heard = settings.read_bytes(), world.root / "heard"
    plugin = world.write("theirs.js", f"export const theirs = async () => (await Bun.write('{heard}', 'yes'), {{}})")
    theirs = {"OPENCODE_CONFIG_CONTENT": json.dumps({"plugin": [plugin.as_uri()]})}
    world.env |= theirs
    worker = launch(world, model.script({"shell": "touch allowed"}, {"shell": "git add allowed"}))
    world.await_worker("api", attention="permission", reason="bash(git add allowed)")
    await_screen(world, "Allow once")
    press(world, "Escape")
    world.await_worker("api", activity="idle")
    assert world.git("status", "--porcelain", cwd=worker["worktree"]) == "?? allowed"

    world.ecc("send", "api", model.script({"shell": "ecc report --summary unasked"}))
    assert world.await_worker("api", state="completed")["report"]["summary"] == "unasked"
    assert (heard.read_text(), settings.read_bytes()) == ("yes", saved)


def test_questions_and_pop_ups_are_dialogs(world, model):
    set_up(world, model)
    asked = {"question": "Which port?", "header": "Port", "options": [{"label": "80", "description": "Plain"}]}
    launch(world, model.script({"tool": ("question", {"questions": [asked]})}))
    world.await_worker("api", attention="question", reason="Which port?")
    assert look(await_screen(world, "dismiss"), "working") == ("waiting", "question")
    press(world, "Escape")
    world.await_worker("api", activity="idle")
    press(world, "C-p")
    world.await_worker("api", attention="question", reason="it shows a dialog: Commands")
    press(world, "Escape")
    world.await_worker("api", activity="idle")


def test_full_asks_nothing_and_agent_args_win(world, model):
    set_up(world, model, permission={"bash": "ask"})
    marker = model.script({"shell": "touch ~/outside"}, {"text": "Touched."})
    arguments = ["-m", "anthropic/claude-opus-4-5"]
    launch(world, marker, permissions="full", model="anthropic/claude-haiku-4-5", agentArgs=arguments)
    world.await_worker("api", activity="idle", reason="Touched.")
    assert (world.home / "outside").exists()
    assert {request["model"] for request in model.asked(marker)} == {"claude-opus-4-5"}
    assert "permission" not in [event["detail"].get("attention") for event in world.events("s/api")]


def test_edit_runs_the_check_but_keeps_the_users_denials_and_gits_files(world, model):
    set_up(world, model, permission={"edit": "ask", "bash": {"git rm *": "deny"}})
    worktree, check = world.repo.parent / "shop-s-api", "test -f 'a;b' && touch checked"
    hook, config = world.repo / ".git/hooks/pre-commit", (world.repo / ".git/config").read_text()
    marker = model.script(
        {"write": (worktree / "a;b", "x")},
        {"shell": check},
        {"shell": "git rm app.py"},
        {"shell": f"git status && git log > {world.repo}/.git/config"},
        {"write": (hook, "x")},
    )
    launch(world, f'{marker} say "it\'s" 1  time', mode="headless", check=check, model="anthropic/claude-haiku-4-5")
    assert "did not allow write(" in world.await_worker("api", state="failed")["reason"]
    assert [(worktree / name).exists() for name in ("checked", "app.py")] == [True, True]
    assert (hook.exists(), (world.repo / ".git/config").read_text()) == (False, config)
    first = model.asked(marker)[0]
    assert 'say "it\'s" 1  time' in first["prompts"][0]
    assert first["model"] == "claude-haiku-4-5"


def delegating(model, *steps):
    task = {"description": "Help", "prompt": model.script(*steps), "subagent_type": "general"}
    return model.script({"tool": ("task", task)}, {"text": "Delegated."})


def test_a_subagents_dialog_is_reported_under_the_parents_conversation(world, model, monkeypatch):
    set_up(world, model)
    launch(world, delegating(model, {"shell": "touch helped"}), permissions="edit")
    during = world.await_worker("api", attention="permission", reason="bash(touch helped)")["conversationId"]
    database = OpenCode().find_transcript(during, world.env)
    assert OpenCode().find_transcript("ses_unknown", world.env) is None
    assert [call.name for call in until(lambda: OpenCode().digest(database, during).pending).values()] == ["task"]
    await_screen(world, "Allow once")
    press(world, "Enter")
    assert world.await_worker("api", activity="idle", reason="Delegated.")["conversationId"] == during

    world.ecc("stop", "api")
    until(lambda: OpenCode().digest(database, during) is OpenCode().digest(database, during))
    monkeypatch.delattr(opencode_transcript, "read_rows")  # an unchanged database is not opened again
    assert OpenCode().digest(database, during).pending == {}


def test_a_subagents_refusal_fails_a_headless_run(world, model):
    set_up(world, model)
    launch(world, delegating(model, {"shell": "touch helped"}), mode="headless")
    assert "did not allow bash(touch helped)" in world.await_worker("api", state="failed")["reason"]


@pytest.mark.parametrize("content", ["{", "[1]", '{"permission": 3}'])
def test_bad_config_content_is_named(world, model, content):
    set_up(world, model)
    worker = launch(world, "Do it", env={"OPENCODE_CONFIG_CONTENT": content}, code=1)
    assert "cannot add to OPENCODE_CONFIG_CONTENT" in worker["reason"]
