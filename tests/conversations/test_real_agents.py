"""The real agents work and commit in one clone, and go on in another, under another HOME."""

import shlex

import pytest

from tests.support import claude, codex, gemini, opencode
from tests.support.chats import bare_remote, clone_into, sessions_behind, trailers
from tests.support.world import until

KEY = "sk-ant-api03-" + "ab" * 45
SET_UP = {"claude": claude, "codex": codex, "gemini": gemini, "opencode": opencode}
BY_HAND = {
    "claude": "claude -p --allowedTools Bash,Write --",
    "codex": "codex exec -s danger-full-access",
    "gemini": "gemini -m gemini-2.5-pro --yolo -p",
    "opencode": "opencode run",
}
GOING_ON = {
    "claude": "claude -p --resume {}",
    "codex": "codex exec resume {}",
    "gemini": "gemini -m gemini-2.5-pro --resume {} -p",
    "opencode": "opencode run --session {}",
}
COMMIT = {"shell": "echo one > cart.py && git add cart.py && git commit -qm Cart"}


@pytest.mark.parametrize("agent", SET_UP)
def test_a_conversation_goes_on_in_a_second_clone(enabled, elsewhere, model, agent):
    for each in (enabled, elsewhere):
        SET_UP[agent].set_up(each, model)
    origin = bare_remote(enabled)
    enabled.git("push", "-q", "origin", "main")
    clone_into(elsewhere, origin)
    enabled.git("switch", "-qc", "cart")
    first = model.script({"shell": f"echo {KEY}"}, COMMIT, {"text": "The cart is in."})
    enabled.run(*shlex.split(BY_HAND[agent]), f"{first} with {KEY}")
    assert bool(trailers(enabled)) == (agent != "gemini")
    enabled.git("commit", "-q", "--amend", "-m", "The cart")
    (tracked,) = enabled.json("session", "list")
    assert (tracked["status"], tracked["turns"], tracked["checkpoints"]) == ("ended", 1, 1)
    used = sum(sum(request["usage"].values()) for request in model.asked(first))
    assert enabled.json("checkpoint", "cost")["tokens"]["total"] == tracked["tokens"]["total"] == used
    stored = enabled.ecc("checkpoint", "show", "--transcript").stdout
    assert "The cart is in." in stored and KEY not in stored
    enabled.git("push", "-q", "origin", "cart")
    enabled.ecc("checkpoint", "push", "origin")

    elsewhere.ecc("enable")
    resumed = elsewhere.json("session", "resume", "cart")
    assert resumed["session_id"] == tracked["session_id"] == resumed["command"][-1]
    second = model.script({"text": "Going on."})
    elsewhere.run(*shlex.split(GOING_ON[agent].format(tracked["session_id"])), second)
    assert any(f"{first} with REDACTED" in prompt for prompt in model.asked(second)[0]["prompts"])
    assert elsewhere.json("session", "current")["turns"] == 2
    elsewhere.git("commit", "-q", "--allow-empty", "-m", "Later")
    elsewhere.ecc("session", "attach", tracked["session_id"], "--force")
    used += sum(model.asked(second)[0]["usage"].values())
    assert elsewhere.json("checkpoint", "cost")["tokens"]["total"] == used


@pytest.mark.parametrize("agent", SET_UP)
def test_a_commit_by_hand_of_what_an_agent_wrote_is_linked(enabled, model, agent):
    SET_UP[agent].set_up(enabled, model)
    task = model.script({"write": (enabled.repo / "edited.py", "one\n")}, {"shell": "echo two > made.py"})
    enabled.run(*shlex.split(BY_HAND[agent]), task)
    enabled.write(enabled.repo / "edited.py", "touched up\n")
    enabled.write(enabled.repo / "mine.py", "by hand\n")
    for name, is_linked in {"mine.py": False, "made.py": True, "edited.py": True}.items():
        enabled.git("add", name)
        enabled.git("commit", "-qm", name)
        assert bool(trailers(enabled)) == is_linked, name


@pytest.mark.parametrize("agent", SET_UP)
def test_a_workers_commits_and_leftovers_stay_linked_through_a_squash(enabled, model, agent):
    SET_UP[agent].set_up(enabled, model)
    task = model.script(COMMIT, {"shell": "echo $DEPLOY_TARGET > left.txt; cat left.txt"}, {"text": "Done."})
    keys = {"agent": agent, "task": task, "mode": "headless", "permissions": "edit" if agent == "codex" else "full"}
    enabled.launch({"w": keys | getattr(SET_UP[agent], "PLAN", {}) | {"env": {"DEPLOY_TARGET": "blue-green"}}})
    enabled.ecc("wait", "s")
    worker = enabled.workers()["w"]
    until(lambda: enabled.git("for-each-ref", "refs/entire"))
    for command in (["down", "s"], ["merge", "s", "--squash"])[:: 1 if agent in ("claude", "opencode") else -1]:
        enabled.ecc(*command)
    assert len(trailers(enabled)) == 2
    assert sessions_behind(enabled) == {worker["conversationId"]}
    assert enabled.json("checkpoint", "show")["tokens"]["total"] == worker["tokens"]
    (tracked,) = enabled.json("session", "list")
    assert (tracked["worker"], tracked["status"]) == ("s/w", "ended")
    assert enabled.json("session", "tokens", "s/w")["session_id"] == worker["conversationId"]
    assert [one["id"] for one in enabled.json("sessions")["sessions"]] == ["s"]
    stored = enabled.ecc("checkpoint", "show", "--transcript").stdout
    assert "Done." in stored and "blue-green" not in stored
