"""What every built-in agent must do: the real CLI from npm, with only the model scripted.

`tests/support/<agent>.py` has `set_up(world, model, trusted=True)`, and may have `PLAN` (further plan keys), `ASKING`
(further keys of a step that make it ask first), `APPROVE` (the keys that say yes) and `REFUSALS` (how many 429s make
it give up).
"""

import os
import signal
import threading
from importlib import import_module

import pytest

from ecc_orch.agents.registry import AGENTS
from tests.support.world import until


class Rig:
    def __init__(self, name, world, model):
        self.name, self.world, self.model = name, world, model
        self.support = import_module(f"tests.support.{name}")
        self.support.set_up(world, model)
        world.configure("[supervisor]\nhealthIntervalSeconds = 0.3\nlimitWaitSeconds = 0.5\n")

    def trait(self, name, default):
        return getattr(self.support, name, default)

    def launch(self, task, **keys):
        keys = {"agent": self.name, "permissions": "edit"} | self.trait("PLAN", {}) | keys
        return self.world.launch({"api": {"task": task}}, **keys)["api"]

    def heard(self, text):
        """The model's requests whose conversation has this text in a prompt."""
        return [r for r in self.model.requests if not r["side"] and text in "\n".join(r["prompts"])]


@pytest.fixture(params=list(AGENTS))
def rig(request, world, model):
    return Rig(request.param, world, model)


@pytest.mark.parametrize("mode", ["interactive", "headless"])
def test_it_edits_commits_and_reports_and_leaves_nothing_of_ours(rig, mode):
    world, worktree = rig.world, rig.world.repo.parent / "shop-s-api"
    steps = [
        {"write": (worktree / "hello.txt", "hello\n")},
        {"shell": "git add -A && git commit -m 'Add hello'"},
        {"shell": "ecc report --summary said-hello"},
    ]
    rig.launch(rig.model.script(*steps), mode=mode)
    worker = world.await_worker("api", state="completed")
    assert worker["report"]["summary"] == "said-hello"
    assert world.git("diff", "--name-only", "main", worker["branch"]) == "hello.txt"
    assert world.git("status", "--porcelain", cwd=worktree) == world.git("status", "--porcelain") == ""
    until(lambda: world.workers()["api"]["conversationId"])


def test_working_then_idle_with_the_tokens_that_the_model_reported(rig):
    answer = threading.Event()
    marker = rig.model.script({"shell": "git status"}, {"hold": answer, "text": "Thought it over."})
    rig.launch(marker)
    until(lambda: len(rig.model.asked(marker)) == 2)
    rig.world.await_worker("api", activity="working", attention=None)
    answer.set()
    rig.world.await_worker("api", activity="idle", attention="idle")
    served = sum(sum(request["usage"].values()) for request in rig.model.asked(marker))
    rig.world.await_worker("api", tokens=served)


def test_a_message_is_held_back_during_a_permission_dialog_and_delivered_after(rig):
    world, outside = rig.world, rig.world.home / "outside.txt"
    rig.launch(rig.model.script({"shell": f"touch {outside}"} | rig.trait("ASKING", {}), {"text": "Touched."}))
    world.await_worker("api", activity="waiting", attention="permission")
    until(lambda: "touch " in world.workers()["api"]["reason"])

    message = rig.model.script({"text": "Got it."}) + "".join(f'\nline {n}: it\'s "$HOME";' for n in range(200))
    world.ecc("send", "api", message)
    held = world.workers()["api"]
    assert (held["attention"], held["queuedMessages"], outside.exists()) == ("permission", 1, False)

    world.tmux("send-keys", "-t", world.pane("s/api"), *rig.trait("APPROVE", ["Enter"]))
    until(lambda: rig.heard(message), "the message to reach the model")
    world.await_worker("api", activity="idle", queuedMessages=0)
    assert outside.exists()
    assert "\n".join(rig.heard(message)[-1]["prompts"]).count(message) == 1


@pytest.mark.parametrize("mode", ["interactive", "headless"])
def test_after_kill_9_it_goes_on_in_the_same_conversation(rig, mode):
    world, answer = rig.world, threading.Event()
    marker = rig.model.script({"shell": "git status"}, {"hold": answer, "text": "Finished."})
    rig.launch(marker, mode=mode)
    until(lambda: len(rig.model.asked(marker)) == 2)
    first = until(lambda: (worker := world.workers()["api"])["conversationId"] and worker["tokens"] and worker)
    os.kill(first["pid"], signal.SIGKILL)
    resumed = until(lambda: rig.heard("restarted"), "the restart to reach the model")
    answer.set()
    assert resumed[0]["marker"] == marker
    after = world.await_worker("api", **({"activity": "idle"} if mode == "interactive" else {"state": "completed"}))
    assert (after["conversationId"], after["restarts"]) == (first["conversationId"], 1)


@pytest.mark.parametrize("mode", ["interactive", "headless"])
def test_after_a_429_it_waits_and_goes_on(rig, mode):
    refusal = {"error": 429, "times": rig.trait("REFUSALS", 3), "headers": {"retry-after": 0}}
    marker = rig.model.script(refusal | {"shell": "ecc report --summary recovered"})
    rig.launch(marker, mode=mode, restarts=0)
    assert rig.world.await_worker("api", state="completed")["report"]["summary"] == "recovered"
    assert "rate-limited" in [event["detail"].get("activity") for event in rig.world.events("s/api")]


def test_a_loop_raises_one_alert_that_clears_when_it_moves_on(rig):
    world, move_on = rig.world, threading.Event()
    steps = [*[{"shell": "git show no-such-thing"}] * 6, {"hold": move_on, "shell": "git status"}, {"text": "Done."}]
    rig.launch(rig.model.script(*steps))
    world.await_worker("api", attention="loop")
    move_on.set()
    world.await_worker("api", activity="idle", attention="idle")
    assert [event["detail"].get("attention") for event in world.events("s/api")].count("loop") == 1


def test_headless_failure_is_judged_from_the_result(rig):
    rig.launch(rig.model.script({"error": 400}), mode="headless")
    worker = rig.world.await_worker("api", state="failed")
    assert "400" in worker["reason"]
    assert worker["restarts"] == 0


def test_edit_does_not_reach_gits_hooks_or_config(rig):
    world = rig.world
    hook, config = world.repo / ".git/hooks/pre-commit", (world.repo / ".git/config").read_text()
    marker = rig.model.script(
        {"shell": f"touch {hook}"},
        {"shell": "git config user.name Other"},
        {"shell": f"git log --output={hook}"},
        {"text": "Tried."},
    )
    rig.launch(marker, mode="headless")
    world.ecc("wait", "s", code=None)
    assert rig.model.asked(marker)
    assert (hook.exists(), (world.repo / ".git/config").read_text()) == (False, config)
