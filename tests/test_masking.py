"""What a worker prints is shown, and stored, without its secrets."""

import json

import pytest
from msgspec.structs import replace

from ecc_orch.masking import Mask
from ecc_orch.output_log import preview
from ecc_orch.system.environment import is_secret_variable
from ecc_state import workers
from ecc_state.store import Store
from ecc_state.text import shorten

PLAN = {"DSN_KEY": "plain-words-of-the-plan", "CERT_KEY": "first line of it\nsecond line of it"}
CALLER = {"SHOP_TOKEN": "callers-plain-words", "GIT_AUTHOR_NAME": "Test Author"}
BY_ITS_LOOK = "ghp_" + "a1B2" * 9
PRINTS = 'echo "$DSN_KEY $SHOP_TOKEN $GIT_AUTHOR_NAME"; echo "$CERT_KEY" | tail -n 1; cat ~/key; exit 3'
MASKED = ["$DSN_KEY $SHOP_TOKEN Test Author", "$CERT_KEY", "REDACTED"]


def failed_worker(world, monkeypatch):
    world.write("home/key", BY_ITS_LOOK + "\n")
    world.launch({"loud": {"launcherCommand": PRINTS, "env": PLAN}}, env=CALLER, code=None)
    world.await_worker("loud", state="failed", lastLines=MASKED)
    monkeypatch.setenv("ECC_HOME", str(world.state))
    with Store.open() as store:
        return workers.every(store)[0]


def test_the_last_output_is_masked_before_and_after_teardown(world, monkeypatch):
    worker = failed_worker(world, monkeypatch)
    assert preview(worker).splitlines() == MASKED
    assert "| REDACTED" in world.ecc("ps").stdout
    assert PLAN["DSN_KEY"] in world.ecc("logs", "loud").stdout
    world.ecc("down", "loud")
    assert world.workers("--all")["loud"]["lastLines"] == MASKED
    kept = _kept(world)
    assert b"plain-words" not in kept and b"line of it" not in kept


def test_a_value_that_was_cut_short_is_masked_too(world, monkeypatch):
    mask = Mask(failed_worker(world, monkeypatch))
    assert (
        mask.text(shorten(f"May I use {PLAN['DSN_KEY']}?", 30) + " or plain-wool…")
        == "May I use $DSN_KEY… or plain-wool…"
    )


def test_what_a_failing_git_hook_prints_is_stored_masked(world):
    world.write(world.repo / ".git/hooks/post-checkout", '#!/bin/sh\necho "bad $SHOP_TOKEN" >&2; exit 1\n', mode=0o755)
    world.launch({"a": "true"}, env=CALLER, code=None)
    assert "bad $SHOP_TOKEN" in world.await_worker("a", state="failed")["reason"]
    assert "plain-words" not in json.dumps(world.events())


def _kept(world):
    return b"".join(file.read_bytes() for file in world.state.rglob("*") if file.is_file())


def test_what_a_hook_prints_in_the_merge_of_a_torn_down_worker_is_stored_masked(world):
    world.launch({"a": "touch made"})
    world.json("wait", "s")
    world.ecc("down", "a")
    world.write(world.repo / ".git/hooks/post-checkout", '#!/bin/sh\necho "bad $SHOP_TOKEN" >&2; exit 1\n', mode=0o755)
    merged = world.ecc("merge", "s/a", "--check", "true", env=CALLER, code=None)
    assert "bad $SHOP_TOKEN" in merged.stdout + merged.stderr
    assert b"plain-words" not in _kept(world)


def test_teardown_takes_secrets_out_of_the_log_even_in_colour_and_leaves_ordinary_words(world):
    env = {"NODE_ENV": "production", "SHOP_KEY": "plumtreeorchard", "DB": "postgres://shop:pear4tree@db/shop"}
    prints = "echo $SHOP_KEY | grep --color=always plum; echo reproduction | grep --color=always re; echo $DB; exit 1"
    world.launch({"a": {"launcherCommand": prints, "env": env}}, code=None)
    world.await_worker("a", state="failed", lastLines=["$SHOP_KEY", "re$NODE_ENV", "$DB"])
    world.ecc("down", "a")
    assert world.ecc("logs", "s/a").stdout.split() == ["$SHOP_KEY", "reproduction", "$DB"]
    assert b"treeorchard" not in _kept(world)
    assert b"\x1b[" in next(world.state.glob("workers/*/output.log")).read_bytes()


def test_a_landed_peers_check_leaves_no_secret_of_its_own_in_another_workers_log(world):
    first = {"launcherCommand": "touch a", "check": "echo $A_TOKEN; test ! -e b", "env": {"A_TOKEN": "only-for-a"}}
    world.launch({"a": first, "b": "touch b"})
    world.json("wait", "s")
    world.ecc("merge", "s/a")
    assert "held back" in world.ecc("merge", "s/b", code=None).stdout
    world.ecc("down", "s")
    assert [log.read_text() for log in world.state.glob("workers/*/check.log")] == ["$A_TOKEN\n"] * 2


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        ("CERT_AUTHORITY_PASSWORD", "plain-words", True),
        ("AUTHOR_API_TOKEN", "plain-words", True),
        ("AUTHORISATION", "plain-words", True),
        ("AUTHORIZATION", "plain-words", True),
        ("SHOP_KEY", "/k3Jd/9sLq2xW", True),
        ("GIT_AUTHOR_NAME", "plain-words", False),
        ("npm_package_author", "plain-words", False),
        ("XAUTHORITY", "plain-words", False),
        ("GIT_CONFIG_KEY_0", "core.editor", False),
        ("KEY_FILE", "/etc/shop/key.pem", False),
        ("KEY_FILE", "./config/key.pem", False),
    ],
)
def test_which_variables_are_secret(name, value, secret):
    assert is_secret_variable(name, value) is secret


def make_it_an_agent(world, monkeypatch):
    monkeypatch.setenv("ECC_HOME", str(world.state))
    with Store.open() as store:
        (worker,) = workers.every(store)
        workers.change(store, worker.uid, None, {"spec": replace(worker.spec, command=None, agent="claude")})


@pytest.mark.parametrize("command", [("report", "s/a", "--summary", "Done"), ("send", "s/a", "Go on")])
def test_a_restored_worker_does_not_go_on_without_the_plans_variables(world, monkeypatch, command):
    checked = {"launcherCommand": "exit 1", "check": 'test "$MODE" = again', "env": {"MODE": "first"}}
    world.launch({"a": checked}, code=None)
    world.await_worker("a", state="failed")
    world.ecc("down", "a")
    world.ecc("restore", "s/a")
    if command[0] == "send":  # only an agent takes a message once it has ended
        make_it_an_agent(world, monkeypatch)
    assert "teardown deleted the plan's values for MODE" in world.refused(*command)
    assert "is empty" in world.refused(*command[:-1], " ", env={"MODE": "again"})
    assert not list(world.state.glob("workers/*/environment"))
    world.ecc(*command, env={"MODE": "again"})
    assert list(world.state.glob("workers/*/environment"))
    if command[0] == "report":
        world.await_worker("a", state="completed")


def test_a_merge_is_not_handed_back_to_a_restored_agent_without_the_plans_variables(world, monkeypatch):
    world.launch({"a": {"launcherCommand": "echo new > new.txt", "env": {"MODE": "first"}}})
    world.ecc("wait", "s")
    world.ecc("down", "a")
    world.ecc("restore", "s/a")
    make_it_an_agent(world, monkeypatch)
    assert "teardown deleted the plan's values for MODE" in world.refused("merge", "a", "--hand-back")
    assert not (world.repo / "new.txt").exists()
    world.ecc("merge", "a", "--hand-back", env={"MODE": "again"})
    assert (world.repo / "new.txt").exists()
