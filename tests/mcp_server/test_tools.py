"""The tools' arguments and results, and what no tool does."""

import json
import subprocess

import pytest

from ecc_orch.missions.fields import parse
from tests.mcp_server.fleet import connected, held, reporting, starts
from tests.support.serving import Served
from tests.support.world import ECC, until

ARGUMENTS = {
    "plan_project": "prompt project_path?",
    "create_project": "name path? description?",
    "create_mission": "project_id title prompt acceptance_criteria? depends_on? auto_dispatch? priority? model?",
    "dispatch_mission": "mission_id model? max_turns?",
    "get_mission_status": "mission_id",
    "get_report": "mission_id",
    "wait_for_mission": "mission_id timeout_seconds?",
    "cancel_mission": "mission_id",
    "list_projects": "",
    "list_missions": "project_id status?",
    "get_dashboard": "",
}
OURS = {"get_status", "list_work_items", "show_work_item", "upsert_work_item", "claim_work_item", "close_work_item"}


def test_the_tools_are_devfleets_and_none_answers_a_gate(world, fleet):
    tools = fleet.tools()
    assert tools.keys() == ARGUMENTS.keys() | OURS
    for name, wanted in ARGUMENTS.items():
        schema = tools[name].input_schema
        assert " ".join(key + "?" * (key not in schema["required"]) for key in schema["properties"]) == wanted

    world.write(world.home / "plan.json", json.dumps({"tasks": [{"title": "Add the API"}]}))
    world.ecc("multi", "backend", "Add an API", code=2)
    (gate,) = world.json("gate", "list")["gates"]
    for name, tool in tools.items():
        if name not in ("plan_project", "create_project"):
            fleet.begin(name, **dict.fromkeys(tool.input_schema["required"], gate["id"])).result()
    assert "Unknown tool" in fleet.refused("approve_gate", id=gate["id"])
    assert world.json("gate", "list")["gates"] == [gate]


def test_bad_arguments_are_refused_and_change_nothing(world, fleet):
    mission, own = fleet.add("true"), fleet.project
    foreign = fleet.open(world.root / "code" / "other").add("true")
    new = {"project_id": own, "title": "t", "prompt": "p"}
    for tool, arguments, error in [
        ("create_mission", new | {"project_id": "nope"}, "Project nope not found"),
        ("create_mission", new | {"depends_on": ["nope"]}, "has no such mission"),
        ("create_mission", new | {"depends_on": [foreign]}, "has no such mission"),
        ("create_mission", new | {"depends_on": mission}, "depends_on"),
        ("create_mission", new | {"priority": 7}, "priority"),
        ("create_mission", new | {"title": " "}, "title is empty"),
        ("create_mission", new | {"prompt": "a\0b"}, "NUL"),
        ("create_mission", new | {"prompt": "x" * 50_001}, "limit of 50000 bytes"),
        ("create_mission", new | {"permissions": "full"}, 'unknown key "permissions"'),
        ("create_mission", {"project_id": own}, "missing required field"),
        ("dispatch_mission", {"mission_id": mission, "model": "--verbose"}, "not the name of a model"),
        ("dispatch_mission", {"mission_id": mission, "max_turns": 0}, "max_turns"),
        ("dispatch_mission", {"mission_id": "nope"}, "Mission nope not found"),
        ("get_report", {"mission_id": "x" * 100_000}, "length <= 100 - at `mission_id`"),
        ("wait_for_mission", {"mission_id": mission, "timeout_seconds": "soon"}, "timeout_seconds"),
        ("cancel_mission", {"mission_id": mission}, "not running"),
        ("list_missions", {"project_id": own, "status": "odd"}, "status"),
        ("plan_project", {"prompt": " "}, "prompt is empty"),
        ("create_project", {"name": "x", "path": "relative"}, "not an absolute path"),
        ("create_project", {"name": "x", "path": str(world.repo / "app.py")}, "File exists"),
        ("create_project", {"name": "x", "path": str(world.bin)}, "has files in it"),
        ("create_project", {"name": "x", "path": str(world.repo / "new" / "part")}, "inside another repository"),
        ("create_project", {"name": "x", "path": str(world.repo / ".git/refs/tags")}, "inside another repository"),
    ]:
        assert error in fleet.refused(tool, **arguments)
    assert not any(path.exists() for path in (world.bin / ".git", world.repo / "new"))
    assert (fleet("get_dashboard")["missions"], fleet("list_projects")["count"]) == ({"draft": 2}, 2)
    assert not world.workers()


def test_a_new_project_gets_a_repository_in_the_projects_folder(world):
    (world.home / ".gitconfig").unlink()
    env = {"DEVFLEET_PROJECTS_DIR": str(world.root / "projects")}
    with Served(world, "mcp", env=env) as server, connected(f"{server.url}/mcp") as fleet:
        made = fleet("create_project", name="../My Shop; $(x)", description="Sells things")
        assert (made["id"], made["path"]) == (made["project_id"], str(world.root / "projects" / "my-shop-x"))
        assert world.git("log", "--format=%s", "main", cwd=made["path"]) == "Start the project"
        fleet("create_project", name="Later")
        assert [project["name"] for project in fleet("list_projects")["projects"]] == ["Later", made["name"]]
        mission = fleet("create_mission", project_id=made["id"], title="t", prompt="p")["id"]
        assert "`claude` is not on the PATH" in fleet.refused("dispatch_mission", mission_id=mission)


def test_a_planner_that_fails_makes_no_project(world, fleet):
    assert "made no plan" in fleet.refused("plan_project", prompt="Build it", project_path=str(world.repo))
    assert fleet("list_projects")["count"] == 1


def printing(what_done):
    return f"printf -- '---DEVFLEET-REPORT-START---\\n## What Done\\n%s\\n---DEVFLEET-REPORT-END---\\n' {what_done}"


def test_a_report_has_the_last_output_even_if_the_log_lags(world, fleet):
    world.script("cat", 'sleep 1; exec /bin/cat "$@"')  # tmux writes the log through it
    mission = fleet.start("echo out of $([ -e half ] && echo paper || echo ink); touch half; exit 3")
    assert fleet.wait(mission)["report"]["errors_encountered"].endswith("out of ink")
    fleet("dispatch_mission", mission_id=mission)
    assert fleet.wait(mission)["session"]["stderr_tail"].endswith("out of paper")


def test_a_printed_report_counts_only_for_its_own_run(world, fleet):
    runs = f"1) {printing('First')}; exit 1;; 2) exit 1;; 3) {printing('Third')}; seq 5000;;"
    mission = fleet.add(f"case $(wc -l < ~/starts) in {runs} esac")
    for wanted in ("First", "Nothing was reported.", "Third"):
        fleet("dispatch_mission", mission_id=mission)
        assert fleet.wait(mission)["report"]["what_done"].startswith(wanted)


def test_reports_come_from_markers_a_result_file_or_plain_words(world, fleet):
    marked = "---DEVFLEET-REPORT-START---\\n## What Done\\nMarked\\n## Next Steps\\nRest\\n---DEVFLEET-REPORT-END---"
    commands = {
        "Marked": f"printf -- '{marked}\\n'",
        "Filed": """echo '{"what_done": "Filed"}' > "$ECC_RESULT_FILE" """,
        "Plain words": "ecc report --summary 'Plain words'",
        "Half": f"{reporting('No password', what_done='Half')} --blocked",
    }
    ended = [fleet.wait(mission) for mission in [fleet.start(command) for command in commands.values()]]
    assert [one["report"]["what_done"] for one in ended] == list(commands)
    assert [one["status"] for one in ended] == ["completed"] * 3 + ["failed"]
    assert ended[-1]["session"]["last_error"] == "blocked: No password"


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ("Just words\nin two lines", {"what_done": "Just words\nin two lines"}),
        ("## What's Done\nA\n## Other\n## What's NOT Tested\nB", {"what_done": "A\n## Other", "what_untested": "B"}),
        ("**Next steps:** rest\nwhat_open: all", {"next_steps": "rest", "what_open": "all"}),
        (
            'Bye\n---DEVFLEET-REPORT-START---\n{"what_open": 3}\n---DEVFLEET-REPORT-END---',
            {"what_done": "Bye", "what_open": "3"},
        ),
    ],
)
def test_a_reports_text_is_read_into_fields(text, fields):
    assert parse(text) == fields


def test_a_secret_reaches_the_agent_and_stays_out_of_the_store(world, fleet):
    secret = "hunter2hunter2Zq"
    mission = fleet.add(reporting(what_done=f"Used postgres://shop:{secret}@db/shop"))
    fleet("dispatch_mission", mission_id=mission)
    assert secret not in json.dumps(fleet.wait(mission))
    assert secret in (world.home / "task-1").read_text()
    assert not any(secret.encode() in file.read_bytes() for file in world.state.glob("state.db*"))


def test_status_and_work_items_are_those_of_the_command_line(world, fleet):
    made = fleet("upsert_work_item", id="w1", title="Review", priority="high", metadata={"a": 1})
    assert made == fleet("show_work_item", id="w1") == world.json("work-items", "show", "w1")
    assert fleet("claim_work_item", owner="ann", kind="agent")["item"]["status"] == "in-progress"
    assert "ann holds it" in fleet.refused("claim_work_item", id="w1", owner="bob")
    assert fleet("claim_work_item", owner="bob")["claimed"] is False
    assert "title is empty" in fleet.refused("upsert_work_item", id="w1", title=" ")
    assert fleet("close_work_item", id="w1", status="shelved")["status"] == "shelved"
    assert fleet("list_work_items") == world.json("work-items", "list")
    assert fleet("get_status") | {"generatedAt": None} == world.json("status") | {"generatedAt": None}


def test_stdio_prints_only_the_protocol_and_leaves_with_its_client(world, fleet):
    mission = fleet.start(held("never"))
    until(lambda: starts(world))
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    calls = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "wait_for_mission", "arguments": {"mission_id": mission}}},
        {"id": 3, "method": "tools/call", "params": {"name": "get_dashboard"}},
    ]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    server = subprocess.Popen([ECC, "mcp", "--stdio"], env=world.env, cwd=world.root, text=True, **pipes)
    print(*(json.dumps({"jsonrpc": "2.0", **call}) for call in calls), sep="\n", file=server.stdin, flush=True)
    assert [json.loads(server.stdout.readline())["id"] for _ in range(2)] == [1, 3]
    rest, errors = server.communicate(timeout=30)
    assert (server.returncode, errors) == (0, "")
    assert all(json.loads(line)["id"] == 2 for line in rest.splitlines())
    assert "cannot be combined" in world.refused("mcp", "--stdio", "--port", "1")
    assert "DEVFLEET_MAX_AGENTS" in world.refused("mcp", "--stdio", env={"DEVFLEET_MAX_AGENTS": "0"})
