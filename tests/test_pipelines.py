import json
import os
import signal
from pathlib import Path

import pytest

from tests.support.pipeline import CHECK, Pipeline
from tests.support.world import until

HIGH = {"result": {"findings": [{"severity": "HIGH", "file": "app.py", "message": "Leaks"}]}}


@pytest.fixture
def pipeline(world):
    return Pipeline(world)


@pytest.mark.parametrize(
    ("kind", "tier", "middle", "commits"),
    [
        ("add-feature", "small", "test implement", ["feat: greet the user"]),
        ("change-feature", "small", "test implement", ["feat: greet the user"]),
        ("fix-defect", "small", "test implement", ["fix: greet the user"]),
        ("refine-code", "medium", "implement", ["refactor: greet the user"]),
        ("build-mvp", "large", "implement test implement", ["chore: set up the project", "feat: greet the user"]),
    ],
)
def test_every_kind_stops_at_both_gates_and_commits_only_after_the_second(world, pipeline, kind, tier, middle, commits):
    first = pipeline.start(kind)
    assert (first["kind"], first["tier"], pipeline.steps()) == ("plan", tier, ["research", "plan"])
    assert world.git("status", "--porcelain", cwd=pipeline.worktree) == ""
    second = pipeline.approve(first)
    assert (second["kind"], second["commits"], pipeline.commits()) == ("commit", commits, [])
    assert "made-" in second["diff"]
    assert world.git("for-each-ref", "refs/ecc/steps")
    assert pipeline.approve(second)["state"] == "completed"
    assert pipeline.steps() == ["research", "plan", *middle.split(), "review"]
    assert pipeline.commits() == commits
    assert "check-was-here" not in world.git("ls-tree", "--name-only", pipeline.branch)
    detail = world.json("sessions", "s")
    assert [decision["status"] for decision in detail["decisions"]] == ["approved"] * 2
    assert len(detail["skillRuns"]) == len(pipeline.steps())
    world.ecc("status", "--exit-code")
    world.ecc("merge", "s")


@pytest.mark.parametrize(
    ("step", "act", "reason"),
    [
        (
            "research",
            {"run": "echo early > app.py; echo new > new.py"},
            "it changed app.py, new.py, and must change nothing",
        ),
        ("plan", {"result": {"tier": "huge", "tasks": []}}, "its result is not valid"),
        ("plan", {"result": "not JSON"}, "cannot read the result"),
        ("test", {"run": "mkdir -p tests; echo true > tests/t.sh"}, "the check still passes"),
        ("implement", {"run": "touch made-0; git add -A; git commit -qm Mine"}, "a commit of its own"),
        ("implement", {"run": "touch other"}, "the check exited with code 1"),
        ("review", {"run": "exit 3"}, "it exited with code 3"),
        ("review", {"result": {"summary": "Looks fine"}}, 'it has no "findings"'),
    ],
)
def test_a_step_that_cheats_is_retried_then_stopped_with_the_reason(world, pipeline, step, act, reason):
    pipeline.script(**{step: [act]})
    reached = pipeline.start()
    worker = pipeline.approve(reached) if reached.get("kind") == "plan" else reached
    assert worker["state"] == "failed"
    assert reason in worker["reason"]
    assert pipeline.steps()[-3:] == [step] * 3
    assert reason in pipeline.log()[-1]["prompt"]
    assert (pipeline.commits(), (pipeline.worktree / "app.py").read_text()) == ([], "print('shop')\n")
    assert "ends at its gate" in world.refused("report", "s", "--summary", "let it through")
    pipeline.script()
    world.ecc("restart", "s")
    assert pipeline.gate()["kind"] in ("plan", "commit")


def test_a_deleted_test_is_for_the_operator_to_decide(world, pipeline):
    pipeline.script(implement=[{"run": "rm tests/t0.sh"}, {}])
    gate = pipeline.approve(pipeline.start())
    assert (gate["kind"], pipeline.steps()[-1]) == ("tests", "implement")
    assert "tests/t0.sh" in gate["title"]
    world.ecc("gate", "revise", gate["id"], "Keep the test")
    assert "tests/t0.sh" in pipeline.gate()["diff"]
    assert "Keep the test" in pipeline.log()[-2]["prompt"]


def test_blocking_findings_go_back_and_a_sensitive_change_gets_a_security_review(pipeline):
    tasks = {"tier": "medium", "tasks": [{"title": "One"}, {"title": "Two"}]}
    pipeline.script(plan=[{"result": tasks}], implement=[{"first": "echo 'password = 1' >> app.py"}], review=[HIGH, {}])
    gate = pipeline.approve(pipeline.start())
    assert pipeline.steps()[6:] == ["review", "security-review", "implement", "review", "security-review"]
    assert "high: app.py: Leaks" in pipeline.log()[8]["prompt"]
    assert gate["commits"] == ["feat: one", "feat: two", "fix: address the review"]


def test_an_edit_voids_an_approval_and_revise_loops_back(world, pipeline):
    world.ecc("gate", "revise", pipeline.start()["id"], "Smaller, please")
    first = pipeline.gate()
    assert "Smaller, please" in pipeline.log()[-1]["prompt"]
    plan = Path(first["planFile"])
    written = plan.read_text()
    plan.write_text("{")
    assert "the gate stays open" in world.refused("gate", "approve", first["id"])
    plan.write_text(written.replace("Greet the user", "Say hello"))
    assert "void" in world.refused("gate", "approve", first["id"])
    assert "no open gate" in world.refused("gate", "approve", first["id"])
    second = pipeline.approve(pipeline.gate())

    (pipeline.worktree / "notes.md").write_text("by hand\n")
    assert "void" in world.refused("gate", "approve", second["id"])
    third = pipeline.gate()
    assert (pipeline.steps()[-2:], pipeline.commits()) == (["review", "review"], [])
    world.ecc("gate", "reject", third["id"])
    assert (pipeline.gate()["state"], pipeline.commits()) == ("stopped", [])
    world.ecc("restart", "s")
    pipeline.approve(pipeline.gate())
    assert pipeline.commits() == ["feat: say hello", "chore: apply edits made by hand"]


def test_a_red_or_proposed_check_is_shown_at_gate_1_and_a_worker_cannot_answer(world, pipeline):
    world.write(world.repo / "package.json", '{"scripts": {"test": "x"}}')
    world.script("npm", f"touch {world.root}/ran; exit 1")
    gate = pipeline.start(check=None)
    assert (gate["check"], (world.root / "ran").exists()) == ("npm test", False)
    world.launch({"sly": f"ecc gate approve {gate['id']}"}, "other")
    assert "a worker cannot answer" in world.await_worker("sly", state="failed")["lastLines"][0]
    assert pipeline.approve(gate)["warnings"] == ["the check is already red: it exited with code 1"]
    assert pipeline.steps() == ["research", "plan"]


def test_killing_the_supervisor_in_each_step_each_check_and_at_each_gate_repeats_nothing(world, pipeline):
    kill = 'pid=$(ecc supervisor status --json | tr -d " ," | sed -n "s/.pid.://p"); [ $pid = null ] || kill -9 $pid'
    pipeline.script(**{step: [{"first": kill}] for step in ("research", "plan", "test", "implement", "review")})
    once_for_each_tree = (
        f"if mkdir {world.root}/killed-$(ls made-* tests 2>/dev/null | wc -l) 2>/dev/null; then {kill}; fi"
    )
    gate = pipeline.start(check=f"{once_for_each_tree}; {CHECK}")
    for _ in range(2):
        os.kill(world.json("supervisor", "start")["pid"], signal.SIGKILL)
        gate = pipeline.approve(gate)
    assert len(list(world.root.glob("killed-*"))) == 3
    assert pipeline.steps() == ["research", "plan", "test", "implement", "review"]
    assert pipeline.commits() == ["feat: greet the user"]
    assert world.git("diff", "--name-only", "main", pipeline.branch).split() == ["made-0", "tests/t0.sh"]


def test_review_takes_the_working_diff_a_branch_or_a_range_and_changes_nothing(world, pipeline):
    def review(*what, code):
        return world.json("orch", "review", *what, "--agent", "mine", code=code)

    assert "no change to review" in world.refused("orch", "review", "--agent", "mine")
    world.write(world.repo / "new.py", "x = 1\n")
    index = (world.repo / ".git/index").read_bytes()
    pipeline.script(review=[{"run": "test -e new.py"}])
    assert review(code=0)["verdict"] == "APPROVE"
    assert (world.repo / ".git/index").read_bytes() == index
    world.run("sh", "-c", "git switch -qc topic; git add new.py; git commit -qm New; git switch -q main")
    pipeline.script(review=[HIGH])
    for what in ("topic", "main..topic"):
        assert review(what, code=2)["blocking"][0]["message"] == "Leaks"
    until(lambda: not world.workers())
    assert world.branches() == ["main", "topic"]
    pipeline.script(review=[{"run": "exit 1"}])
    assert review("topic", code=2).items() >= {"verdict": "CHANGES_REQUESTED", "incomplete": True}.items()


SPLIT = [
    {"name": "api", "title": "API", "files": ["src/"], "agent": "coder"},
    {"name": "ui", "title": "UI", "files": ["src/ui.js"], "agent": "coder"},
    {"name": "docs", "title": "Docs", "files": ["src/*"], "dependsOn": ["api", "ui"], "agent": "writer"},
]


@pytest.fixture
def splitter(world, pipeline):
    config = world.home / ".config/ecc/config.toml"
    others = "[agents.coder]\ncommand = 'touch $ECC_WORKER.js'\n[agents.writer]\ncommand = 'ls *.js > docs.txt'\n"
    config.write_text(config.read_text() + others)
    circle = [{"name": "a", "title": "A", "dependsOn": ["a"]}]
    pipeline.script(plan=[{"result": {"tasks": circle}}, {"result": {"tasks": SPLIT}}])


@pytest.mark.usefixtures("splitter")
def test_multi_plan_is_validated_and_editable_and_execute_runs_it(world, pipeline):
    planned = world.json("multi", "plan", "Add login", "--agent", "mine")
    assert "in a circle" in pipeline.log()[1]["prompt"]
    assert planned["warnings"] == ["api and ui may both change src/"]
    world.ecc("multi", "execute", planned["planFile"])
    world.ecc("merge", "add-login")
    assert (world.repo / "docs.txt").read_text() == "api.js\nui.js\n"


@pytest.mark.usefixtures("splitter")
@pytest.mark.parametrize("kind", ["backend", "frontend", "workflow"])
def test_multi_with_a_focus_waits_for_approval_then_runs_and_merges(world, pipeline, kind):
    gate = world.json("multi", kind, "Add login", "--agent", "mine", "--name", "s", code=2)["gate"]
    assert ("whole stack" if kind == "workflow" else kind) in pipeline.log()[0]["prompt"]
    assert list(world.workers()) == [f"multi-{kind}"]
    world.ecc("gate", "approve", gate["id"])
    world.ecc("wait", "s")
    assert (world.repo / "docs.txt").read_text() == "api.js\nui.js\n"


@pytest.mark.parametrize(
    "acts",
    [
        {"implement": [{"first": "echo 'collect_ignore = []' > conftest.py"}]},
        {"test": [{}, {"run": "rm tests/t0.sh; echo false > tests/other.sh"}]},
    ],
)
def test_other_ways_round_the_tests_open_the_gate_too(pipeline, acts):
    pipeline.script(plan=[{"result": {"tier": "small", "tasks": [{"title": "One"}, {"title": "Two"}]}}], **acts)
    assert pipeline.approve(pipeline.start())["kind"] == "tests"


def test_what_setup_or_the_operator_did_is_kept_and_only_approved_work_lands(world, pipeline):
    world.write(world.repo / ".ecc.toml", 'setup = "echo lock > deps.lock; echo KEY=1 > .env"')
    world.ecc("approve", "--force")
    pipeline.script(test=[{"run": ": > .gitignore"}, {}], review=[{"run": "exit 1"}] * 3 + [{}])
    first = pipeline.start()
    assert ("deps.lock" in first["diff"], pipeline.steps()) == (True, ["research", "plan"])
    assert pipeline.approve(first)["state"] == "failed"
    assert (pipeline.worktree / ".env").exists()
    assert ".env" not in world.git("log", "--all", "--name-only", "--format=").split()

    (pipeline.worktree / "notes.md").write_text("by hand\n")
    world.ecc("restart", "s")
    second = pipeline.gate()
    assert "by hand" in second["diff"]
    world.git("commit", "-qam", "Mine", cwd=pipeline.worktree)
    assert "did not make" in world.refused("gate", "approve", second["id"])
    world.git("reset", "--soft", "main", cwd=pipeline.worktree)
    pipeline.approve(second)

    assert "has finished" in world.refused("restart", "s/add-feature")
    world.write(pipeline.worktree / "__pycache__/a.pyc", "cache")
    late = world.write(pipeline.worktree / "late.py", "late")
    assert "changed since Gate 2" in world.ecc("merge", "s", code=2).stdout
    late.unlink()
    world.ecc("merge", "s")
    assert not (world.repo / "__pycache__").exists()


def test_a_mistyped_check_is_corrected_at_gate_1(world, pipeline):
    gate = pipeline.start(check="pytset -q")
    assert "not found" in world.refused("gate", "approve", gate["id"])
    plan = Path(gate["planFile"])
    plan.write_text(json.dumps(json.loads(plan.read_text()) | {"check": CHECK}))
    world.refused("gate", "approve", gate["id"])
    assert pipeline.approve(pipeline.gate())["kind"] == "commit"
