"""The real Claude Code, with only the model scripted."""

import json
import os
import signal
import threading
from pathlib import Path

import pytest

from ecc_orch.agents.claude import reset_time
from ecc_state.clock import epoch
from tests.support.claude import set_up
from tests.support.world import PROJECT, until

pytestmark = pytest.mark.usefixtures("claude")


def edit_and_commit(model, name, *then):
    return model.script(
        {"text": "Writing.", "write": (f"{name}.txt", f"{name}\n")},
        {"shell": f"git add -A && git commit -m 'Add {name}'"},
        *then,
    )


def test_the_main_job_in_a_clone_of_this_repository(world, model):
    world.run("rm", "-rf", world.repo, cwd=world.root)
    world.git("-c", "safe.directory=*", "clone", "-q", PROJECT, world.repo)
    names = ["alpha", "beta", "gamma"]
    tasks = [f"{n} {edit_and_commit(model, n, {'shell': f'ecc report --summary added-{n}'})}" for n in names]

    world.ecc("run", "--agent", "claude", "--permissions", "edit", *tasks)
    world.ecc("wait", "run-1", "--timeout", "120")

    listed = sorted(world.workers().values(), key=lambda worker: worker["name"])
    assert [(w["agent"], w["state"], w["report"]["summary"]) for w in listed] == [
        ("claude", "completed", f"added-{name}") for name in names
    ]
    assert len({worker["conversationId"] for worker in listed}) == 3
    assert "- run-1 [claude/dmux-tmux] completed" in world.ecc("sessions").stdout

    world.ecc("down", "run-1")
    assert world.git("status", "--porcelain") == ""
    assert os.listdir(world.repo.parent) == ["shop"]
    assert len(world.git("worktree", "list").splitlines()) == 1
    for name, worker in zip(names, listed, strict=True):
        assert world.git("diff", "--name-only", "HEAD", worker["branch"]) == f"{name}.txt"


def test_headless_commits_and_is_judged_by_its_result(world, model):
    world.launch(
        {
            "works": {"task": edit_and_commit(model, "works", {"text": "All written."})},
            "denied": {"task": model.script({"shell": "git push origin main"}), "permissions": "edit"},
            "rejected": {"task": model.script({"error": 400})},
        },
        agent="claude-code",
        mode="headless",
    )
    listed = {worker["name"]: worker for worker in world.json("wait", "s", code=2)["workers"]}
    assert (listed["works"]["state"], listed["works"]["report"]["summary"]) == ("completed", "All written.")
    assert world.git("log", "-1", "--format=%s", listed["works"]["branch"]) == "Add works"
    assert "Bash(git add -A" in world.ecc("logs", "works").stdout
    assert (listed["denied"]["state"], listed["denied"]["exitCode"]) == ("failed", 0)
    assert "git push origin main" in listed["denied"]["reason"]
    assert listed["rejected"]["state"] == "failed"
    assert "scripted error 400" in listed["rejected"]["reason"]


def test_by_default_it_asks_and_we_never_answer(world, model):
    marker = edit_and_commit(model, "api")
    started = world.launch({"api": {"task": marker}}, agent="claude")["api"]
    waiting = world.await_worker("api", attention="permission", activity="waiting")
    assert waiting["reason"].startswith("Write(")
    world.ecc("wait", "s", code=2)
    assert not Path(started["worktree"], "api.txt").exists()
    assert [request["step"] for request in model.asked(marker)] == [0]


def test_full_permissions_model_and_the_users_own_settings(world, model):
    theirs = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": f"echo yes > {world.root}/their-hook"}]}]}}
    marker = model.script({"shell": f"echo yes > {world.root}/outside"})
    arguments = ["--settings", json.dumps(theirs), "--model", "claude-haiku-4-5"]
    world.launch({"api": {"task": marker}}, agent="claude", permissions="full", model="opus", agentArgs=arguments)
    world.await_worker("api", activity="idle", attention="idle")
    assert world.await_file("outside") == world.await_file("their-hook") == "yes\n"
    assert {request["model"] for request in model.asked(marker)} == {"claude-haiku-4-5"}


def test_a_long_prompt_arrives_unchanged(world, model):
    task = model.script() + (" \"quoted\" $HOME `id` 'single' {task} \\ \n" * 1600) + "end;"
    world.launch({"api": {"task": task}}, agent="claude", mode="headless")
    world.ecc("wait", "s")
    assert len(task) > 60_000
    assert any(task in prompt for request in model.requests for prompt in request["prompts"])


def test_restart_resumes_the_conversation_after_clear_and_never_an_old_one(world, model):
    old = world.home / ".claude/projects" / f"{world.repo}-s-api".replace("/", "-").replace("_", "-") / "old.jsonl"
    world.write(old, "{}\n")
    world.launch({"api": {"task": model.script()}}, agent="claude", restarts=0)
    first = world.await_worker("api", activity="idle")
    pane = world.pane("s/api")
    world.tmux("send-keys", "-t", pane, "/clear", "Enter")
    cleared = until(lambda: (now := world.workers()["api"]["conversationId"]) != first["conversationId"] and now)
    after = model.script({"text": "After the clear."})
    world.tmux("send-keys", "-t", pane, "-l", after)
    until(lambda: after in world.tmux("capture-pane", "-p", "-t", pane))
    world.tmux("send-keys", "-t", pane, "Enter")
    world.await_worker("api", reason="After the clear.")
    until(lambda: any(after in path.read_text() for path in old.parent.glob(f"{cleared}.jsonl")))

    os.kill(first["pid"], signal.SIGKILL)
    world.await_worker("api", state="failed")
    world.ecc("restart", "api")
    resumed = until(lambda: [r for r in model.asked(after) if "restarted" in "".join(r["prompts"])])
    assert "%%script0%%" not in "".join(resumed[0]["prompts"])
    assert world.workers()["api"]["conversationId"] == cleared
    assert old.read_text() == "{}\n"


def test_folders_that_share_a_transcript_directory_keep_their_own_transcripts(world, model):
    markers = {name: model.script({"text": f"I am {name}"}) for name in ("日本", "中国")}
    world.launch({name: {"task": marker} for name, marker in markers.items()}, agent="claude", mode="headless")
    world.ecc("wait", "s")
    (folder,) = {path.parent for path in world.home.glob(".claude/projects/*/*.jsonl")}
    for name, worker in world.workers().items():
        text = (folder / f"{worker['conversationId']}.jsonl").read_text()
        assert [other for other, marker in markers.items() if marker in text] == [name]


def test_the_scheduled_pass_marks_a_stuck_worker_and_clears_it(world, model):
    world.configure("[supervisor]\nhealthIntervalSeconds = 0.2\ntoolTimeoutSeconds = 1\n")
    go_on = threading.Event()
    wait_for_file = f"until [ -e {world.root}/go ]; do sleep 0.1; done"
    marker = model.script({"shell": wait_for_file}, {"hold": go_on, "text": "Finished."})
    world.launch({"api": {"task": marker}}, agent="claude", permissions="full")
    assert "until [" in world.await_worker("api", attention="stuck")["reason"]
    world.write("go", "")
    world.await_worker("api", attention=None, activity="working")
    go_on.set()


def test_the_trust_dialog_is_reported_and_left_open(world, model):
    set_up(world, model, trusted=False)
    world.launch({"api": {"task": model.script()}}, agent="claude")
    world.await_worker("api", attention="trust")
    world.ecc("send", "api", "hello")
    world.ecc("wait", "s", code=2)
    assert model.requests == []
    world.tmux("send-keys", "-t", world.pane("s/api"), "Enter")  # No, exit
    assert world.await_worker("api", state="failed")["restarts"] == 0


def test_a_question_is_shown_and_escape_is_noticed_with_no_hook(world, model):
    options = [{"label": label, "description": label} for label in "AB"]
    question = {"question": "Which one?", "header": "Pick", "multiSelect": False, "options": options}
    world.launch(
        {"api": {"task": model.script({"tool": ("AskUserQuestion", {"questions": [question]})})}}, agent="claude"
    )
    world.await_worker("api", attention="question", reason="Which one?")
    until(lambda: "Which one?" in world.ecc("logs", "api").stdout)
    world.tmux("send-keys", "-t", world.pane("s/api"), "Escape")
    world.await_worker("api", activity="idle", attention="idle")


def test_a_permission_request_is_a_governance_event_until_it_is_answered(world, model):
    world.launch({"api": {"task": model.script({"write": ("a.txt", "a")})}}, agent="claude")
    world.await_worker("api", attention="permission")
    (event,) = world.json("status")["governance"]["events"]
    assert (event["eventType"], event["payload"]["worker"]) == ("approval_requested", "s/api")
    until(lambda: "Do you want to" in world.ecc("logs", "api").stdout)
    world.tmux("send-keys", "-t", world.pane("s/api"), "Enter")
    world.await_worker("api", activity="idle")
    assert world.json("status")["governance"]["pendingCount"] == 0


def test_a_turn_that_ends_with_background_work_is_not_done(world, model):
    finish = threading.Event()
    task = {
        "description": "child",
        "prompt": model.script({"hold": finish, "text": "x"}),
        "subagent_type": "general-purpose",
    }
    marker = edit_and_commit(model, "api", {"tool": ("Agent", task)}, {"text": "Launched."})
    world.launch({"api": {"task": marker}}, agent="claude", permissions="edit", autoMerge=True)
    until(lambda: any("background work" in str(event["detail"].get("reason")) for event in world.events()))
    assert "timed out" in world.refused("wait", "s", "--timeout", "2")
    assert world.workers()["api"]["state"] == "running"
    assert world.git("log", "--format=%s", "main..orchestrator-s-api") == "Add api"
    finish.set()
    world.await_worker("api", attention="idle")


@pytest.mark.parametrize("mode", ["interactive", "headless"])
def test_a_message_gives_a_completed_agent_more_work(world, model, mode):
    def reporting(summary):
        return model.script({"shell": f"ecc report --summary {summary}"})

    world.launch({"api": {"task": reporting("first")}}, agent="claude", mode=mode)
    first = world.json("wait", "s")["workers"][0]
    world.ecc("send", "api", reporting("second"))
    second = world.json("wait", "s")["workers"][0]
    assert (second["report"]["summary"], second["conversationId"]) == ("second", first["conversationId"])


def test_max_tokens_stops_it_and_a_skill_becomes_a_skill_run(world, model):
    world.configure("[supervisor]\nhealthIntervalSeconds = 0.2\n")
    world.write(world.home / ".claude/skills/tidy/SKILL.md", "---\nname: tidy\ndescription: Tidies\n---\nTidy up.\n")
    never = threading.Event()
    marker = model.script({"tool": ("Skill", {"skill": "tidy"})}, {"shell": "git status"}, {"hold": never})
    world.launch(
        {"api": {"task": marker}}, agent="claude", permissions="full", model="claude-haiku-4-5", maxTokens=2000
    )
    stopped = world.await_worker("api", state="stopped", attention="budget")
    never.set()
    assert f"used {stopped['tokens']} tokens" in stopped["reason"]
    assert stopped["costUsd"] > 0
    assert world.json("sessions", "s")["session"]["tokens"] == stopped["tokens"]
    assert [(run["skillId"], run["outcome"]) for run in world.json("status")["skillRuns"]["recent"]] == [
        ("tidy", "success")
    ]
    assert world.json("session-inspect", "skills:health")["skills"][0]["skill"]["id"] == "tidy"


def test_a_missing_transcript_raises_a_warning(world, model):
    world.launch({"api": {"task": model.script()}}, agent="claude", env={"CLAUDE_CODE_SKIP_PROMPT_HISTORY": "1"})
    assert "no transcript" in world.await_worker("api", activity="idle")["warning"]


def test_the_reset_time_of_a_usage_limit():
    noon = epoch("2027-01-01T12:00:00Z")
    assert reset_time("You've hit your limit · resets 3:30pm (Europe/Berlin)", noon) == epoch("2027-01-01T14:30:00Z")
    assert reset_time("Limit reached · resets 12am (UTC)", noon) == epoch("2027-01-02T00:00:00Z")
    assert reset_time("resets 3pm (No/Where)", noon) is reset_time("429", noon) is None
