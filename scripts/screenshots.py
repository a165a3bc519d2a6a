"""Pictures of the control pane. The workers are real Claude Code, with the tests' scripted model."""

import sys
import threading
from itertools import product
from pathlib import Path

from playwright.sync_api import Browser

from tests.support import claude
from tests.support.browser import chromium
from tests.support.model_server import ModelServer
from tests.support.serving import Served
from tests.support.world import PROJECT, World, until

_ROUTE = """from flask import Blueprint, request

login = Blueprint("login", __name__)


@login.post("/login")
def sign_in():
    return start_session(request.form["email"], request.form["password"])
"""
_SIZES = {"wide": (1360, 820), "narrow": (390, 800)}


def _five_workers(world: World, model: ModelServer) -> None:
    claude.set_up(world, model)
    scripts = {
        "api": ("Add the /login route", {"write": ("login.py", _ROUTE)}, {"text": "Added the route."}),
        "form": ("Add the sign-in form", {"write": ("form.html", "<form></form>\n")}, {"hold": threading.Event()}),
        "migration": (
            "Add the sessions table",
            {
                "text": "I will write the migration first.",
                "write": ("0042_sessions.sql", "CREATE TABLE sessions (id);\n"),
            },
            {"text": "Now I will apply it.", "shell": "alembic upgrade head"},
        ),
    }
    agents = {
        name: {"agent": "claude", "task": model.script(*steps, marker=task)} for name, (task, *steps) in scripts.items()
    }
    agents["api"]["mode"] = "headless"
    agents["form"]["dependsOn"] = ["api"]
    lint = {"task": "Lint the tree", "launcherCommand": "echo 'app.py:1:1: T201 `print` found'; exit 1"}
    tests = {"agent": "claude", "task": "Write the end-to-end test", "dependsOn": ["form", "migration"]}
    world.launch(agents | {"lint": lint, "e2e": tests}, "login", permissions="edit")
    world.await_worker("migration", attention="permission")
    until(lambda: all(world.workers()[name]["tokens"] for name in ("api", "form", "migration")))


def _many_more(world: World) -> None:
    kinds = [
        "echo $ECC_WORKER > app.py",
        *["echo Working on $ECC_WORKER; sleep 600"] * 10,
        "echo No space left; exit 1",
        "true",
    ]
    tasks = {f"module-{n}": {"launcherCommand": kinds[n % len(kinds)]} for n in range(95)}
    for number in range(80, 95):
        tasks[f"module-{number}"]["dependsOn"] = [f"module-{number - 5}"]
    world.launch(tasks, "upgrade", code=None)
    world.ecc("conflicts")
    for number, status in enumerate(["open", "open", "in-progress", "blocked", "done", "open"]):
        world.ecc("work-items", "upsert", "--title", f"Follow up on the upgrade, part {number}", "--status", status)


def _take(browser: Browser, served: Served, path: Path, size: str, theme: str, place: str) -> None:
    width, height = _SIZES[size]
    page = browser.new_page(viewport={"width": width, "height": height}, color_scheme=theme)
    page.goto(f"{served.url}/?token={served.token}#{place}")
    page.wait_for_selector("#view > *")
    page.get_by_text("Loading…").wait_for(state="detached")
    page.screenshot(path=path)
    page.close()


def main(folder: Path | None) -> None:
    with World() as world, ModelServer() as model, chromium(world.root / "browser") as browser:
        world.make_repo()
        with Served(world, "control-pane", "--no-open") as served:
            for count, grow in {
                0: list,
                5: lambda: _five_workers(world, model),
                100: lambda: _many_more(world),
            }.items():
                grow()
                if not folder and count:
                    _take(browser, served, PROJECT / "docs/control-pane.png", "wide", "light", "workers")
                    return
                for size, view in (
                    product(_SIZES, ("workers", "graph", "timeline", "board", "status")) if folder else ()
                ):
                    _take(
                        browser,
                        served,
                        folder / f"{count}-{size}-{view}.png",
                        size,
                        "dark" if count == 100 else "light",
                        view,
                    )


main(Path(sys.argv[1]) if sys.argv[1:] else None)
