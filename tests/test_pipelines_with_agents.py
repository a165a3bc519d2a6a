"""Whole pipelines on the real agent CLIs, with only the model scripted."""

import json
import shlex

import pytest

from tests.support import codex
from tests.support.world import until

FEATURE = "add OAuth2 login with Google provider"
CHECK = "sh run-tests.sh"


def reporting(result):
    return {"shell": f"ecc report --summary done --result {shlex.quote(json.dumps(result))}"}


@pytest.fixture
def scripted(world, model):
    """The model's part in each step, picked by a phrase of that step's prompt."""
    world.write(world.repo / "run-tests.sh", "[ ! -e test_login.sh ] || sh test_login.sh\n")
    world.write(world.repo / ".ecc.toml", f'check = "{CHECK}"\n')
    world.git("add", ".")
    world.git("commit", "-qm", "Tests")
    world.ecc("approve", "--force")
    tasks = [{"name": name, "title": f"Log in with {name}", "files": [f"{name}.py"]} for name in ("google", "github")]
    for phrase, steps in {
        "Split the request into tasks": [reporting({"tasks": tasks})],
        "Find what can be reused": [{"shell": "git status"}, {"text": "There is no login yet."}],
        "Plan the work as a short list": [reporting({"tier": "medium", "tasks": [{"title": "Add Google login"}]})],
        "Write the tests for this task": [{"write": ("test_login.sh", "grep -q google login.py\n")}],
        "Write the least code": [{"write": ("login.py", "google = 'oauth2'\n")}, {"shell": CHECK}],
        "for wrong behaviour": [reporting({"findings": [{"severity": "low", "file": "login.py", "message": "Terse"}]})],
        "for security alone": [reporting({"findings": []})],
    }.items():
        model.script(*steps, marker=phrase)


def first_steps(world):
    assert "add-feature" in world.ecc("consult", "add OAuth2 login", "--target", "claude").stdout
    planned = world.json("multi", "plan", "Add OAuth2 login with Google, GitHub, and email providers")
    assert planned["workers"] == ["google", "github"]


def assert_committed(world, model, session):
    world.ecc("wait", session)
    branch = f"orchestrator-{session}-add-feature"
    assert world.git("log", "--format=%s", f"main..{branch}") == "feat: add Google login"
    assert world.git("diff", "--name-only", "main", branch).split() == ["login.py", "test_login.sh"]
    assert "There is no login yet." in "".join(model.asked("Plan the work as a short list")[0]["prompts"])
    assert model.asked("for security alone")
    assert "add-feature completed" in world.ecc("orchestrate:status").stdout
    assert "add-feature:security-review" in world.ecc("status", "--markdown", "--exit-code").stdout


@pytest.mark.usefixtures("claude", "scripted")
def test_the_whole_workflow_from_a_terminal(world, model):
    first_steps(world)
    terminal = ["tmux", "-S", world.root / "terminal"]
    world.run(
        *terminal,
        "new-session",
        "-d",
        "-x",
        "150",
        "-y",
        "150",
        f"ecc orch add-feature {FEATURE}; echo exit $?; read x",
    )

    def screen():
        return world.run(*terminal, "capture-pane", "-p").stdout

    for asked, shown in enumerate(("Tier: medium", "Finding: low: login.py: Terse"), 1):
        until(lambda asked=asked: screen().count("approve, revise, reject or later") == asked, screen, 120)
        assert shown in screen()
        world.run(*terminal, "send-keys", "approve", "Enter")
    until(lambda: "exit 0" in screen(), screen)
    assert_committed(world, model, "run-2")


@pytest.mark.usefixtures("claude", "scripted")
def test_the_whole_workflow_through_the_installed_slash_command(world, model):
    world.ecc("install", "--profile", "developer")
    first_steps(world)
    call = "ecc orch add-feature --agent claude --"

    def operator_says(words, *command):
        marker = call if words.startswith("/") else words
        model.script({"shell": " ".join(command)}, marker=marker)
        world.run("claude", "-p", "--allowedTools", "Bash(ecc *)", "--", words)
        assert model.asked(marker)

    operator_says(f"/orch-add-feature {FEATURE}", call, shlex.quote(FEATURE))
    for kind in ("plan", "commit"):
        (gate,) = world.json("gate", "list")["gates"]
        assert gate["kind"] == kind
        operator_says(f"I approve the {kind}", f"ecc gate approve {gate['id']} && ecc wait run-2")
    assert_committed(world, model, "run-2")


@pytest.mark.usefixtures("scripted")
def test_a_pipeline_on_codex(world, model):
    codex.set_up(world, model)
    world.ecc("orch", "add-feature", FEATURE, "--agent", "codex", "--name", "s", code=2)
    for code in (2, 0):
        world.ecc("gate", "approve", world.json("gate", "list")["gates"][0]["id"])
        world.ecc("wait", "s", code=code)
    assert_committed(world, model, "s")
