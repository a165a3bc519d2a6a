"""The official MCP client, for tests that are not async, and an agent that does as its mission says."""

import json
import shlex
from contextlib import contextmanager

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from tests.support.world import ECC, until

FIELDS = ("files_changed", "what_done", "what_open", "what_tested", "what_untested", "next_steps", "errors_encountered")
# It runs the line of its task that starts with `$ `. Asked for a plan, it hands in `~/plan.json`.
AGENT = """
[ "$ECC_STEP" = plan ] && exec cp ~/plan.json "$ECC_RESULT_FILE"
echo "$ECC_WORKER" >> ~/starts
cp "$ECC_TASK_FILE" ~/"task-${ECC_WORKER%%-*}"
eval "$(sed -n 's/^\\$ //p' "$ECC_TASK_FILE")"
"""


def reporting(summary="done", **fields):
    return f"ecc report --summary {shlex.quote(summary)} --result {shlex.quote(json.dumps(fields))}"


def held(name):
    """A command that goes on once the test has made that file in the home."""
    return f"until [ -e ~/{name} ]; do sleep 0.02; done"


def starts(world):
    """The numbers of the missions, in the order in which their agents started."""
    path = world.home / "starts"
    return [int(name.partition("-")[0]) for name in path.read_text().split()] if path.exists() else []


def over_stdio(world):
    return StdioServerParameters(command=str(ECC), args=["mcp", "--stdio"], env=world.env, cwd=world.root)


@contextmanager
def connected(server, **options):
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(Client(server, **options)) as client:
        yield Fleet(portal, client)


class Fleet:
    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    async def _call(self, tool, arguments):
        (item,) = (await self.client.call_tool(tool, arguments)).content
        return json.loads(item.text)

    def begin(self, tool, /, **arguments):
        return self.portal.start_task_soon(self._call, tool, arguments)

    def __call__(self, tool, /, **arguments):
        answer = self.begin(tool, **arguments).result()
        assert "error" not in answer, answer
        return answer

    def refused(self, tool, /, **arguments):
        answer = self.begin(tool, **arguments).result()
        assert "fault" not in answer["error"]
        return f"{answer['error']}; {answer.get('hint')}"

    def tools(self):
        return {tool.name: tool for tool in self.portal.call(self.client.list_tools).tools}

    def open(self, folder):
        self.project = self("create_project", name=folder.name, path=str(folder))["project_id"]
        return self

    def add(self, command, *after, **more):
        """One that has dependencies starts by itself."""
        keys = {"title": "Do it", "prompt": f"$ {command}", "depends_on": after, "auto_dispatch": bool(after)}
        return self("create_mission", project_id=self.project, **keys | more)["id"]

    def start(self, command, **more):
        return self.add(command, auto_dispatch=True, **more)

    def wait(self, mission):
        return self("wait_for_mission", mission_id=mission, timeout_seconds=60)

    def status(self, mission):
        return self("get_mission_status", mission_id=mission)

    def statuses(self):
        return [mission["status"] for mission in self("list_missions", project_id=self.project)["missions"]]


def await_teardown(world):
    until(lambda: all(worker["tornDown"] for worker in world.workers("--all").values()), "the workers' teardown")
