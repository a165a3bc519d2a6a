"""What is refused before anything leaves the machine."""

import sys

import pytest

from ecc_orch.hosts.carriage import without_credentials

FAR = {"host": "any", "hostRemote": "carrier"}


@pytest.fixture
def carrier(world):
    world.git("remote", "add", "carrier", world.repo)
    world.env["TEMPORAL_ADDRESS"] = "127.0.0.1:1"


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"host": "any"}, "no remote to carry its work"),
        (FAR | {"host": "my laptop"}, "cannot be the name of a host"),
        (FAR | {"hostRemote": "origin"}, 'no remote named "origin"'),
        (FAR, "cannot reach Temporal at 127.0.0.1:1: Connection refused"),
    ],
)
def test_a_plan_that_cannot_travel(world, carrier, keys, cause):
    assert cause in world.refused("run", world.plan({"a": "true"}, **keys))
    assert world.workers() == {}


@pytest.mark.parametrize(
    "variables", [{}, {"TEMPORAL_TLS": "true"}, {"TEMPORAL_API_KEY": "k", "TEMPORAL_TLS": "false"}]
)
def test_a_server_elsewhere_needs_tls_and_a_credential(world, carrier, variables):
    env = {"TEMPORAL_ADDRESS": "temporal.invalid:7233"} | variables
    for command in (["run", world.plan({"a": "true"}, **FAR)], ["host", "join", "--name", "a", "--slots", "1"]):
        assert "without TLS and a credential" in world.refused(*command, env=env)


def test_a_repositorys_own_config_cannot_send_work_away(world):
    world.write(world.repo / ".ecc.toml", 'host = "any"\nhostRemote = "origin"\n')
    assert '"host"' in world.refused("run", "--command", "true", "task", "--force")


def test_without_the_extra_it_says_what_to_install_and_nothing_else_needs_it(world):
    lacking = "import sys; sys.modules['temporalio'] = None; from ecc_cli.main import main; main()"
    for command in (["run", world.plan({"a": "true"}, **FAR)], ["host", "list"]):
        assert "ecc-orchestrator[hosts]" in world.run(sys.executable, "-c", lacking, *command, code=1).stderr
    world.run(sys.executable, "-c", lacking, "run", world.plan({"a": "sleep 600"}))
    if sys.platform == "linux":
        with open(f"/proc/{world.supervisor_pid()}/maps") as loaded:
            assert "temporal" not in loaded.read()


@pytest.mark.parametrize(
    ("url", "sent"),
    [
        ("https://me:secret@git.example/a.git", "https://git.example/a.git"),
        ("https://token@git.example:8443/a.git", "https://git.example:8443/a.git"),
        ("ssh://git:secret@git.example/a.git", "ssh://git@git.example/a.git"),
        ("git@git.example:a.git", "git@git.example:a.git"),
        ("/srv/git/a@b.git", "/srv/git/a@b.git"),
    ],
)
def test_a_remotes_address_travels_without_credentials(url, sent):
    assert without_credentials(url) == sent
