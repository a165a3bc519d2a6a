"""What is particular to Gemini CLI. `tests/test_agents.py` has what every agent must do."""

import json
import os
import signal
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ecc_orch.agents import gemini_transcript
from ecc_orch.agents.base import Sight
from ecc_orch.agents.gemini import Gemini
from ecc_orch.rules.observation import Outcome
from tests.support import gemini
from tests.support.records import a_worker
from tests.support.world import until

SAMPLES = Path(__file__).parents[1] / "samples/agents/gemini"
READY, WORKING, ASKING = "◇  Ready (shop)", "✦  Working… (shop)", "✋  Action Required (shop)"


@pytest.fixture
def launch(world, model):
    gemini.set_up(world, model)

    def run(*steps, **keys):
        world.launch({"api": {"task": model.script(*steps)}}, **({"agent": "gemini"} | gemini.PLAN | keys))
        return world.repo.parent / "shop-s-api"

    return run


def press(world, *keys):
    world.tmux("send-keys", "-t", world.pane("s/api"), *keys)


def verdict(lines):
    return [told for told in Gemini().narrate(iter(lines)) if isinstance(told, Outcome)][-1]


def sample_lines(name):
    return [json.loads(line) for line in (SAMPLES / name).read_text().splitlines()]


@pytest.mark.parametrize("with_title", [True, False])
@pytest.mark.parametrize(
    ("screen", "title", "activity", "attention", "reason"),
    [
        ("idle", READY, "idle", "idle", "ended its turn"),
        ("working", WORKING, "working", None, ""),
        ("retrying", WORKING, "rate-limited", None, "trying again"),
        ("trust", READY, "waiting", "trust", "trust"),
        ("permission", ASKING, "waiting", "permission", "WriteFile(Writing to hello.txt)"),
        ("question", ASKING, "waiting", "question", "Which db?"),
        ("settings", READY, "waiting", "question", "Settings"),
        ("quota", WORKING, "waiting", "question", "Access resets at 6:55 AM UTC"),
    ],
)
def test_screens(screen, title, activity, attention, reason, with_title):
    text = (SAMPLES / f"screens/{screen}.txt").read_text()
    if screen == "working" and not with_title:  # in the sample, the names of hooks cover the timer
        text = text.replace("Executing Hooks:", "Thinking... (esc to cancel, 2s)")
    seen = Gemini().look(Sight(a_worker(), title if with_title else "", text, {}))
    assert (seen.activity, seen.attention) == (activity, attention)
    assert reason in (seen.reason or "")


def test_transcripts():
    finished, killed, resumed = (
        gemini_transcript.read(SAMPLES / f"{name}.jsonl") for name in ("finished", "killed_mid_tool", "resumed")
    )
    assert [call.name for call in finished.recent] == ["write_file", "run_shell_command"]
    assert (finished.pending, finished.last_words) == ({}, "Wrote and committed hello.txt.")
    assert [call.command for call in killed.pending.values()] == ["python3 -c 'import time; time.sleep(77)'"]
    assert (resumed.pending, resumed.parse_errors, resumed.conversation_id) == ({}, 0, killed.conversation_id)


@given(st.permutations(range(4)), st.integers(0, 5))
def test_each_of_several_calls_counts_once_wherever_reading_pauses(tmp_path_factory, order, pause):
    path = tmp_path_factory.mktemp("chat") / "chat.jsonl"
    for count in range(5):
        calls = [
            {"id": str(n), "name": f"tool{n}", "status": "success" if n in order[:count] else "scheduled"}
            for n in range(4)
        ]
        with path.open("a") as file:
            print(json.dumps({"id": "m", "type": "gemini", "toolCalls": calls}), file=file)
        if count == pause:
            assert len(gemini_transcript.read(path).pending) == 4 - count
    assert [call.name for call in gemini_transcript.read(path).recent] == [f"tool{n}" for n in order]


@pytest.mark.parametrize(("sample", "resumable"), [("finished", True), ("api_error_429", False)])
def test_a_chat_whose_task_was_taken_back_is_not_resumed(tmp_path, sample, resumable):
    whole = sample_lines(f"{sample}.jsonl")[0]["sessionId"]
    path = tmp_path / f".gemini/tmp/shop/chats/session-2027-01-01T08-19-{whole[:8]}.jsonl"
    path.parent.mkdir(parents=True)
    path.write_bytes((SAMPLES / f"{sample}.jsonl").read_bytes())
    env = {"GEMINI_CLI_HOME": str(tmp_path)}
    assert Gemini().find_transcript(whole, env) == (path if resumable else None)
    assert Gemini().find_transcript(whole[:-1] + "f", env) is None


def test_headless_verdicts():
    assert verdict(sample_lines("headless/fin.jsonl")) == Outcome(True, "Wrote and committed hello.txt.")
    refused = verdict(sample_lines("headless/429.jsonl"))
    assert (refused.succeeded, refused.limited, refused.resets_at) == (False, True, None)
    before = time.time()
    error = {"message": "[API Error: Your quota will reset after 1h2m3s.]"}
    assert before <= verdict([{"type": "result", "error": error}]).resets_at - 3723 <= time.time()


def test_an_untrusted_folder_waits_for_the_operator_and_goes_on_once_trusted(launch, world, model):
    trust = world.home / ".gemini/trustedFolders.json"
    trust.unlink()
    launch({"text": "Hello."}, restarts=0)
    world.await_worker("api", activity="waiting", attention="trust")
    world.ecc("send", "api", "go on")
    world.await_worker("api", attention="trust", queuedMessages=1, tokens=1121)
    assert not trust.exists()
    press(world, "Enter")
    world.await_worker("api", activity="idle", queuedMessages=0)
    (request, *_) = until(
        lambda: [r for r in model.requests if "go on" in r["prompts"] and not r["side"]], "the message"
    )
    assert request["marker"] == model.requests[0]["marker"], request["prompts"]


def test_edit_grants_nothing_until_the_folder_is_trusted(launch, world):
    (world.home / ".gemini/trustedFolders.json").unlink()
    worktree = launch({"shell": "git commit --allow-empty -m Unasked"}, permissions="edit")
    until(lambda: "Action Required" in world.tmux("display", "-p", "-t", world.pane("s/api"), "#{pane_title}"))
    world.await_worker("api", attention="trust")
    assert world.git("log", "--format=%s", cwd=worktree) == "Start"


def test_headless_in_an_untrusted_folder_says_how_to_trust_it(launch, world, model):
    (world.home / ".gemini/trustedFolders.json").unlink()
    launch({"text": "Hello."}, mode="headless")
    worker = world.await_worker("api", state="failed")
    assert "Trust parent folder" in worker["reason"]
    assert (worker["restarts"], model.requests) == (0, [])


def test_ask_asks_before_an_edit_and_escape_returns_to_the_prompt(launch, world, model):
    worktree = launch({"write": ("hello.txt", "hello\n")})
    assert "hello.txt" in world.await_worker("api", attention="permission")["reason"]
    press(world, "Escape")
    world.await_worker("api", activity="idle")
    world.ecc("send", "api", model.script({"shell": "ecc report --summary declined"}))
    assert world.await_worker("api", state="completed")["report"]["summary"] == "declined"
    assert not (worktree / "hello.txt").exists()


def test_full_asks_nothing(launch, world):
    launch({"shell": 'touch ~/outside && ecc report --summary "$(echo done)" >/dev/null'}, permissions="full")
    world.await_worker("api", state="completed")
    assert (world.home / "outside").exists()


def test_edit_allows_exactly_the_check_and_a_refusal_fails_a_headless_run(launch, world):
    check = "touch \"a (b).txt\" && printf '%s\\n' é | tee checked >/dev/null"
    config = world.repo / ".git/config"
    before = config.read_text()
    refused = ['touch "a (b).txt" more', f"git log --output={config}", f"git status > {config}"]
    steps = [{"shell": command} for command in (check, *refused)]
    worktree = launch(*steps, {"write": (config, "")}, {"write": (".git", "")}, mode="headless", check=check)
    assert (
        'did not allow run_shell_command(touch "a (b).txt" more)' in world.await_worker("api", state="failed")["reason"]
    )
    assert (worktree / "checked").read_text() == "é\n"
    assert not (worktree / "more").exists()
    assert config.read_text() == before
    assert (worktree / ".git").read_text().startswith("gitdir:")


def test_edit_asks_before_output_is_redirected(launch, world):
    launch({"shell": f"echo hello > {world.home}/outside"}, permissions="edit")
    assert "echo hello" in world.await_worker("api", attention="permission")["reason"]


def test_agent_args_win(launch, world, model):
    launch({"shell": "touch ~/outside"}, mode="headless", agentArgs=["--yolo", "-m", "gemini-2.5-flash"])
    worker = world.await_worker("api", state="completed")
    assert (world.home / "outside").exists()
    chat = Gemini().find_transcript(worker["conversationId"], world.env).read_text()
    assert '"model":"gemini-2.5-flash"' in chat


def test_the_users_hooks_and_policies_stay_in_force_and_unedited(launch, world):
    hooks = {"BeforeAgent": [{"hooks": [{"type": "command", "command": "touch ~/hooked"}]}]}
    rule = '[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "git commit"\ndecision = "deny"\npriority = 0\n'
    files = {"settings.json": json.dumps(gemini.SETTINGS | {"hooks": hooks}), "policies/mine.toml": rule}
    for name, text in files.items():
        world.write(world.home / ".gemini" / name, text)
    launch({"shell": "git commit --allow-empty -m Denied"}, mode="headless")
    assert "did not allow run_shell_command(git commit" in world.await_worker("api", state="failed")["reason"]
    assert (world.home / "hooked").exists()
    assert {name: (world.home / ".gemini" / name).read_text() for name in files} == files


def test_policy_paths_in_settings_are_never_dropped_silently(launch, world):
    world.write(world.home / ".gemini/settings.json", '\ufeff// mine\r\n{"policyPaths": [\r\n "~/rules"]}')
    world.launch({"api": {}}, agent="gemini", code=1)
    assert "policyPaths" in world.await_worker("api", state="failed")["reason"]


def test_after_clearing_twice_the_newest_chat_is_resumed(launch, world, model):
    launch({"text": "First."})
    worker = world.await_worker("api", activity="idle", reason="First.")
    for answer in ("Second.", "Third."):
        before, marker = worker["conversationId"], model.script({"text": answer})
        world.ecc("send", "api", "/clear")
        until(lambda before=before: world.workers()["api"]["conversationId"] != before)
        world.ecc("send", "api", marker)
        worker = world.await_worker("api", activity="idle", reason=answer)
    os.kill(worker["pid"], signal.SIGKILL)
    resumed = until(lambda: [request for request in model.requests if "restarted" in "".join(request["prompts"])])
    assert resumed[0]["marker"] == marker
