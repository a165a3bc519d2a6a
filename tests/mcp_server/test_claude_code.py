"""The real Claude Code as the orchestrator and as the missions' agent, with only the model scripted."""

import json
import shlex
from threading import Event

import pytest

from tests.mcp_server.fleet import connected, reporting
from tests.support.serving import Served

pytestmark = pytest.mark.usefixtures("claude")

CONFIGURATION = {"devfleet": {"type": "http", "url": "http://localhost:18801/mcp"}}


class Orchestrator:
    """Each call needs an id from the one before, so the model's next step is written once Claude shows that result."""

    def __init__(self, world, model, calls):
        steps = [{"hold": Event()} for _ in range(calls)]
        config = world.write("mcp.json", json.dumps({"mcpServers": CONFIGURATION}))
        options = ["--mcp-config", config, "--allowedTools", "mcp__devfleet", "--output-format", "stream-json"]
        self.process = world.spawn("claude", *options, "--verbose", "--print", model.script(*steps))
        self._steps = iter(steps)

    def __call__(self, tool, **arguments):
        step = next(self._steps)
        step["tool"] = (f"mcp__devfleet__{tool}", arguments)
        step["hold"].set()
        for line in map(json.loads, self.process.stdout):
            if line["type"] == "user":
                (result,) = line["message"]["content"]
                assert not result.get("is_error"), result
                return json.loads(result["content"][0]["text"])
        raise AssertionError(self.process.stderr.read())


def test_claude_code_plans_dispatches_and_reads_reports(world, model):
    api = model.script(
        {"write": ("api.py", "routes = []\n")}, {"shell": reporting(what_done="API", what_open="Paging")}
    )
    ui = model.script({"shell": "git mv api.py routes.py"}, {"text": "Moved the routes."})
    tasks = [
        {"name": "api", "title": "Add the API", "detail": api},
        {"name": "ui", "title": "Move it", "detail": ui, "dependsOn": ["api"]},
    ]
    plan = f"ecc report --summary planned --result {shlex.quote(json.dumps({'tasks': tasks}))}"
    model.script({"shell": plan}, marker="Split the request into tasks")
    with Served(world, "mcp", port=18801):
        claude = Orchestrator(world, model, calls=5)
        planned = claude("plan_project", prompt="Build a todo API")
        first, second = (mission["id"] for mission in planned["missions"])
        assert claude("dispatch_mission", mission_id=first, model="claude-haiku-4-5")["model"] == "claude-haiku-4-5"
        ended = claude("wait_for_mission", mission_id=second)
        assert ended["status"] == "completed", ended
        reports = [claude("get_report", mission_id=mission) for mission in (first, second)]
        assert claude.process.wait(60) == 0
    assert [(report["what_done"], report["files_changed"]) for report in reports] == [
        ("API", "api.py"),
        ("Moved the routes.", "api.py\nroutes.py"),
    ]
    assert ended["session"]["total_tokens"] > 0
    assert {request["model"] for request in model.asked(api)} == {"claude-haiku-4-5"}
    assert "Paging" in "".join(model.asked(ui)[0]["prompts"])
    assert planned["project_path"] == str(world.home / "ecc-projects" / "build-a-todo-api")
    assert world.git("ls-files", cwd=planned["project_path"]) == "routes.py"


def test_max_turns_ends_a_mission_and_its_agent_may_not_push(world, model):
    remote = world.root / "remote.git"
    world.git("init", "-q", "--bare", remote)
    world.git("remote", "add", "origin", remote)
    steps = [{"write": ("one", "1\n")}, {"shell": "git push origin HEAD"}, {"write": ("two", "2\n")}]
    with Served(world, "mcp") as server, connected(f"{server.url}/mcp") as fleet:
        mission = fleet.open(world.repo).add("", prompt=model.script(*steps, {"shell": reporting(what_done="Both")}))
        fleet("dispatch_mission", mission_id=mission, max_turns=1)
        cut_short = fleet.wait(mission)
        assert (cut_short["status"], cut_short["report"]["files_changed"]) == ("failed", "one")
        assert "max_turns" in cut_short["session"]["last_error"]
        fleet("dispatch_mission", mission_id=mission)
        ended = fleet.wait(mission)
    assert (ended["status"], ended["report"]["files_changed"]) == ("completed", "one\ntwo")
    assert world.git("ls-remote", "origin") == ""
