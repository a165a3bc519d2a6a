"""What is particular to Codex. `tests/test_agents.py` has what all agents must do."""

import json
import os
import signal
import threading
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ecc_orch.agents import codex_screen
from ecc_orch.agents.base import Sight
from ecc_orch.agents.codex import Codex
from ecc_orch.agents.codex_limits import reset_time
from ecc_orch.rules.loop_health import Limits, signals
from ecc_orch.rules.observation import AgentEvent, Outcome
from tests.support.codex import ASKING, set_up
from tests.support.world import until

SAMPLES = Path(__file__).parents[1] / "samples/agents/codex"
REPORT = {"shell": "ecc report --summary done"}
RESET = datetime(2027, 1, 2, 14, 27).timestamp()


def screen(name):
    return (SAMPLES / f"screens/{name}.txt").read_text()


def records(name):
    return [json.loads(line) for line in (SAMPLES / f"{name}.jsonl").read_text().splitlines()]


def save(home, lines):
    """Put a rollout where Codex would, and return its id and path."""
    thread = lines[0]["payload"]["id"]
    path = home / f".codex/sessions/2027/01/01/rollout-2027-01-01T08-22-21-{thread}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return thread, path


def look_at_prompt(home, thread, known=None):
    worker = SimpleNamespace(transcript=known, spec=SimpleNamespace(agent_args=()))
    return Codex().look(Sight(worker, f"Ready | {thread[:29]}...", screen("idle"), {"HOME": str(home)}))


def launch(world, task, **keys):
    return world.launch({"api": {"task": task}}, agent="codex", **keys)["api"]


def press(world, *keys):
    world.tmux("send-keys", "-t", world.pane("s/api"), *keys)


@pytest.mark.parametrize("titled", [True, False])
@pytest.mark.parametrize(
    ("name", "title", "activity", "attention"),
    [
        ("idle", "Ready", "idle", None),
        ("429-failed", "Ready", "idle", None),
        ("working", "⠙ Working", "working", None),
        ("permission", "[ ! ] Action Required", "waiting", "permission"),
        ("trust", "", "waiting", "trust"),
        ("hooks-review", "Ready", "waiting", "trust"),
    ],
)
def test_sample_screens_with_and_without_our_title(name, title, activity, attention, titled):
    event = codex_screen.state(title if titled else "shop", screen(name))
    assert (event.activity, event.attention) == (activity, attention)


def test_a_dialog_names_its_command():
    assert codex_screen.state("", screen("permission")).reason == "Shell(git commit --allow-empty -m scripted)"


@pytest.mark.parametrize("quoted", ["permission", "trust", "working"])
def test_a_screen_quoted_in_the_conversation_is_not_the_state(quoted):
    assert codex_screen.state("Ready", screen(quoted) + screen("idle")).activity == "idle"


@given(st.text())
def test_whatever_the_screen_shows_the_title_reports_a_dialog(text):
    assert codex_screen.state("[ . ] Action Required", text).activity == "waiting"


@pytest.mark.parametrize(
    ("name", "activity", "resets_at"),
    [
        ("finished", "idle", None),
        ("api_error_429", "rate-limited", None),
        ("api_error_503", "rate-limited", None),
        ("api_error_usage_limit", "rate-limited", RESET),
    ],
)
def test_the_rollout_says_how_the_turn_ended(tmp_path, name, activity, resets_at):
    thread, path = save(tmp_path, records(name))
    event = look_at_prompt(tmp_path, thread)
    assert (event.conversation_id, event.transcript) == (thread, str(path))
    assert (event.activity, event.gave_up, event.resets_at) == (activity, activity != "idle", resets_at)


def test_the_empty_prompt_before_the_task_is_taken_is_not_idle(tmp_path):
    _, resumed = save(tmp_path, records("finished"))
    unsaved = records("subagent")[0]["payload"]["id"]
    assert look_at_prompt(tmp_path, unsaved) is None
    assert look_at_prompt(tmp_path, "", str(resumed)).activity is None
    assert look_at_prompt(tmp_path, unsaved, str(resumed)).activity == "idle"  # after /clear


def test_a_reset_without_a_date_is_on_the_day_of_the_error():
    assert reset_time("You hit your usage limit. Try again at 2:26 PM.", RESET - 3600) == RESET


def test_the_conversation_in_the_title_replaces_the_known_one_unless_it_is_a_subagent(tmp_path):
    _, old = save(tmp_path, records("finished"))
    parent, _ = save(tmp_path, records("subagent"))
    child, _ = save(tmp_path, records("subagent_child"))
    assert look_at_prompt(tmp_path, parent, str(old)).conversation_id == parent
    assert look_at_prompt(tmp_path, child, str(old)) == AgentEvent(activity="working")


def test_it_needs_nobody_while_a_subagent_works(tmp_path):
    lines = records("subagent")
    thread, _ = save(tmp_path, [line for line in lines if line["payload"].get("item", {}).get("kind") != "completed"])
    assert look_at_prompt(tmp_path, thread).attention is None
    save(tmp_path, lines)
    assert look_at_prompt(tmp_path, thread).attention == "idle"


def test_only_its_own_thread_notifies():
    worker = SimpleNamespace(conversation_id="own", transcript=None)
    payload = {"type": "agent-turn-complete", "last-assistant-message": "Hello."}
    assert Codex().interpret(payload | {"thread-id": "own"}, worker).reason == "Hello."
    assert Codex().interpret(payload | {"thread-id": "title"}, worker) == AgentEvent()


def test_a_call_cut_short_is_pending_only_until_the_next_turn():
    [call] = Codex().digest(SAMPLES / "killed_mid_tool.jsonl", "").pending.values()
    assert (call.kind, call.command) == ("shell", "python3 -c 'import time; time.sleep(77)'")
    assert Codex().digest(SAMPLES / "resumed.jsonl", "").pending == {}


@pytest.mark.parametrize(
    ("tool", "changing", "loops"),
    [("exec_command", False, True), ("exec_command", True, False), ("write_stdin", False, False)],
)
def test_a_loop_is_told_from_progress_and_from_polling(tmp_path, tool, changing, loops):
    lines = records("finished")[:2]
    for n in range(6):
        result = {"chunk_id": f"a{n}", "wall_time_seconds": n / 7e6, "output": f"{n * changing} failed"}
        output = [{"text": f"Script completed\nWall time 0.{n} seconds\n"}, {"text": json.dumps(result)}]
        call = {"type": "custom_tool_call", "name": "exec", "input": f'await tools.{tool}({{cmd: "make"}})'}
        for payload in (call, {"type": "custom_tool_call_output", "output": output}):
            lines.append({"type": "response_item", "payload": payload | {"call_id": f"c{n}"}})
    thread, path = save(tmp_path, lines)
    assert bool(signals(Codex().digest(path, thread), 0, Limits())) == loops


@pytest.mark.parametrize(
    ("name", "verdict"),
    [
        ("fin", (True, False, None)),
        ("429", (False, True, None)),
        ("503", (False, True, None)),
        ("quota", (False, True, RESET)),
    ],
)
def test_sample_headless_runs(name, verdict):
    [outcome] = [told for told in Codex().narrate(iter(records(f"headless/{name}"))) if isinstance(told, Outcome)]
    assert (outcome.succeeded, outcome.limited, outcome.resets_at) == verdict


def test_the_trust_dialog_is_reported_and_left_unanswered(world, model):
    config = set_up(world, model, trusted=False)
    launch(world, model.script(REPORT), permissions="full")
    world.await_worker("api", activity="waiting", attention="trust")
    world.ecc("send", "api", "hello")
    assert world.await_worker("api", attention="trust")["queuedMessages"] == 1
    assert "trust_level" not in config.read_text()
    press(world, "Enter")
    until(lambda: world.workers()["api"]["report"])


@pytest.mark.parametrize(
    ("settings", "arguments", "edits"),
    [
        ("", [], True),
        ('sandbox_mode = "read-only"', [], False),
        ('default_permissions = "mine"\n[permissions.mine]\nextends = ":read-only"', [], False),
        ("", ["-c", "sandbox_mode=read-only"], False),
    ],
)
def test_ask_keeps_the_users_sandbox_and_still_lets_it_report(world, model, settings, arguments, edits):
    set_up(world, model, settings=settings)
    task = model.script({"shell": "touch new; git commit --allow-empty -m Mine"}, REPORT)
    launch(world, task, permissions="ask", agentArgs=arguments)
    worker = world.await_worker("api", state="completed")
    assert Path(worker["worktree"], "new").exists() == edits
    assert world.git("rev-parse", worker["branch"]) == world.git("rev-parse", "main")


@pytest.mark.parametrize("mode", ["interactive", "headless"])
def test_full_asks_nothing(world, model, mode):
    set_up(world, model)
    launch(world, model.script({"shell": "touch ~/outside"}, REPORT), permissions="full", model="ours", mode=mode)
    world.await_worker("api", state="completed")
    assert (world.home / "outside").exists()
    assert {request["model"] for request in model.requests if not request["side"]} == {"ours"}


def test_agent_args_win(world, model):
    set_up(world, model)
    task = model.script({"shell": "touch ~/outside"}, REPORT)
    arguments = ["-sworkspace-write", "-m", "theirs", "-a", "never", "--no-daemon"]
    launch(world, task, permissions="full", model="ours", agentArgs=arguments)
    world.await_worker("api", state="completed")
    assert not (world.home / "outside").exists()
    assert {request["model"] for request in model.asked(task)} == {"theirs"}


def test_the_users_notify_and_writable_roots_stay_in_force_and_unedited(world, model):
    heard, cache = world.root / "heard", world.write("cache/keep", "").parent
    notify = [str(world.script("notice", f'printf "%s %s\\n" "$1" "$2" >> {heard}')), "it's $HOME"]
    config = set_up(world, model, settings=f"notify = {json.dumps(notify)}", sandbox=f'writable_roots = ["{cache}"]')
    before = config.read_text()
    launch(world, model.script({"shell": f"touch {cache}/new"}, {"text": "Cached."}), permissions="edit")
    world.await_worker("api", activity="idle", reason="Cached.")
    until(lambda: "Cached." in world.await_file(heard))
    assert heard.read_text().startswith("it's $HOME {")
    assert (cache / "new").exists()
    assert config.read_text().startswith(before)  # Codex appends notes of its own


def test_escape_at_a_dialog_leaves_it_idle(world, model):
    set_up(world, model)
    launch(world, model.script({"write": (world.home / "outside", "text\n")}), permissions="edit")
    world.await_worker("api", attention="permission", reason=f"Edit({world.home}/outside)")
    press(world, "Escape")
    world.await_worker("api", activity="idle", attention="idle")
    assert not (world.home / "outside").exists()


def test_a_question_is_reported_with_its_text(world, model):
    set_up(world, model)
    options = [{"label": label, "description": label} for label in ("Postgres", "SQLite")]
    question = {"id": "db", "header": "Store", "question": "Which database?", "options": options}
    task = model.script({"tool": ("request_user_input", {"questions": [question]})})
    launch(world, task, agentArgs=["--enable", "default_mode_request_user_input"])
    world.await_worker("api", activity="waiting", attention="question", reason="Which database?")


def test_retrying_shows_as_rate_limited(world, model):
    set_up(world, model)
    task = model.script({"error": 429, "headers": {"retry-after": 20}})
    launch(world, task, agentArgs=["-c", "model_providers.scripted.stream_max_retries=4"])
    world.await_worker("api", activity="rate-limited")
    assert "esc to interrupt" in world.tmux("capture-pane", "-p", "-t", world.pane("s/api"))


def test_a_refused_command_fails_a_headless_run(world, model):
    set_up(world, model)
    launch(world, model.script({"shell": "touch ~/outside"} | ASKING, {"text": "All done."}), mode="headless")
    assert "did not allow Shell(touch ~/outside)" in world.await_worker("api", state="failed")["reason"]


def test_after_clear_and_a_crash_the_new_conversation_goes_on_and_can_report(world, model):
    set_up(world, model)
    launch(world, model.script({"text": "Hello."}), permissions="edit")
    old = world.await_worker("api", attention="idle")["conversationId"]
    world.ecc("send", "api", "/clear")
    until(lambda: old[:29] not in world.tmux("display", "-p", "-t", world.pane("s/api"), "#{pane_title}"))
    answer = threading.Event()
    task = model.script({"hold": answer, "shell": "git commit --allow-empty -m Mine"}, REPORT)
    world.ecc("send", "api", task)
    new = until(lambda: (worker := world.workers()["api"])["conversationId"] != old and model.asked(task) and worker)
    os.kill(new["pid"], signal.SIGKILL)
    until(lambda: len(model.asked(task)) == 2)
    answer.set()
    assert world.await_worker("api", state="completed")["conversationId"] == new["conversationId"]
    assert world.git("log", "-1", "--format=%s", new["branch"]) == "Mine"
