"""The ecosystem file under real PM2."""

import json
import os
import re
import shutil
import signal
from urllib.request import urlopen

import psutil
import pytest

from tests.support.world import ECC, PROJECT, is_alive, npm_program, until

ECOSYSTEM = PROJECT / "pm2/ecosystem.config.js"
APP = "ecc-supervisor"


@pytest.fixture
def pm2(world):
    world.env |= {
        "PM2_HOME": str(world.root / "pm2"),
        "PM2_DISCRETE_MODE": "true",  # no version check on first use
        "PM2_DISABLE_VERSION_CHECK": "true",  # nor a daily one
        "PM2_NO_INTERACTION": "true",  # no monitoring agent
        "ECC_PANE_PORT": "0",
        "ECC_MCP_PORT": "0",
    }
    return lambda *arguments, **options: world.run(npm_program("pm2"), *arguments, **options)


def managed_supervisor(world, other_than=None):
    """The pid of the supervisor, once the one that answers is PM2's."""

    def answering():
        status = world.json("supervisor", "status")
        return status["pid"] not in (None, other_than) and not status["onDemand"] and status["pid"]

    pid = until(answering, "PM2's supervisor")
    assert psutil.Process(pid).ppid() == int((world.root / "pm2/pm2.pid").read_text())
    return pid


def await_log(world, text):
    """This reads the log alone, since asking ecc would start a supervisor if PM2's did nothing."""
    log = world.root / f"pm2/logs/{APP}-error.log"
    until(lambda: log.exists() and text in log.read_text(), f"{text!r} in PM2's log")


def test_it_supervises_and_comes_back_after_a_kill(world, pm2):
    pm2("start", ECOSYSTEM, "--only", APP)
    first = managed_supervisor(world)
    await_log(world, f"supervisor {first} started with {ECC.parent}/python")
    worker = world.launch({"a": "exec sleep 600"})["a"]
    await_log(world, "'s/a' is running")

    os.kill(first, signal.SIGKILL)
    second = managed_supervisor(world, other_than=first)
    (app,) = json.loads(pm2("jlist").stdout)
    assert (app["name"], app["pid"], app["pm2_env"]["restart_time"]) == (APP, second, 1)

    os.kill(worker["pid"], signal.SIGKILL)
    await_log(world, "'s/a' is failed")


def test_it_takes_over_from_an_on_demand_supervisor(world, pm2):
    worker = world.launch({"a": "exec sleep 600"})["a"]
    on_demand = world.supervisor_pid()
    pm2("start", ECOSYSTEM, "--only", APP)
    managed_supervisor(world)
    until(lambda: not is_alive(on_demand), "the first supervisor to end")
    world.await_worker("a", state="running", pid=worker["pid"], restarts=0)


def test_workers_outlive_a_restart_and_a_stop(world, pm2):
    pm2("start", ECOSYSTEM, "--only", APP)
    first = managed_supervisor(world)
    worker = world.launch({"a": "exec sleep 600"})["a"]
    tmux_server = world.tmux("display-message", "-p", "#{pid}")

    pm2("restart", APP)
    second = managed_supervisor(world, other_than=first)
    pm2("stop", APP)

    assert not is_alive(second)
    assert world.supervisor_pid() is None
    assert is_alive(tmux_server)
    assert is_alive(worker["pid"])
    world.await_worker("a", state="running", pid=worker["pid"], restarts=0)


def test_it_passes_over_the_node_ecc_and_keeps_its_channel_to_itself(world, pm2):
    seen = world.root / "seen"
    world.write(world.repo / ".git/hooks/post-checkout", f"#!/bin/sh\nenv > {seen}\n", mode=0o755)
    pm2("start", ECOSYSTEM, "--only", APP, env={"PATH": f"{npm_program('ecc').parent}:{world.env['PATH']}"})
    managed_supervisor(world)
    world.launch({"a": "true"})
    assert "PM2_HOME" in seen.read_text()
    assert "NODE_CHANNEL_FD" not in seen.read_text()


def test_a_chosen_command_and_a_relative_home(world, pm2):
    chosen = world.root / "my tools" / "ecc"
    chosen.parent.mkdir()
    shutil.copy(ECC, chosen)
    pm2(
        "start", ECOSYSTEM, "--only", APP, cwd=world.root, env={"ECC_BIN": "my tools/ecc", "ECC_HOME": world.state.name}
    )
    assert str(chosen) in psutil.Process(managed_supervisor(world)).cmdline()


def test_with_only_the_node_ecc_it_says_what_to_set(world, pm2):
    refused = pm2("start", ECOSYSTEM, "--only", APP, env={"ECC_BIN": str(npm_program("ecc"))}, code=1)
    assert "hint: set ECC_BIN" in refused.stderr
    assert json.loads(pm2("jlist").stdout) == []


def test_it_runs_both_servers_and_keeps_their_tokens_from_other_users(world, pm2):
    pm2("start", ECOSYSTEM)
    managed_supervisor(world)
    logs = world.root / "pm2/ecc-private"
    pane, mcp = (world.await_file(logs / f"{name}.log") for name in ("ecc-control-pane", "ecc-mcp"))
    assert json.load(urlopen(re.search(r"http://[^/]+", pane)[0] + "/api/health"))["ok"]
    assert "/mcp" in mcp
    assert logs.stat().st_mode & 0o077 == 0
    assert not any("token=" in log.read_text() for log in (world.root / "pm2/logs").iterdir())
