"""What a worker prints is shown, and stored, without its secrets."""

import json

from ecc_orch.masking import Mask
from ecc_orch.output_log import preview
from ecc_state import workers
from ecc_state.store import Store
from ecc_state.text import shorten

PLAN = {"DSN": "plain-words-of-the-plan", "CERT": "first line of it\nsecond line of it"}
CALLER = {"SHOP_TOKEN": "callers-plain-words", "GIT_AUTHOR_NAME": "Test Author"}
BY_ITS_LOOK = "ghp_" + "a1B2" * 9
PRINTS = 'echo "$DSN $SHOP_TOKEN $GIT_AUTHOR_NAME"; echo "$CERT" | tail -n 1; cat ~/key; exit 3'
MASKED = ["$DSN $SHOP_TOKEN Test Author", "$CERT", "REDACTED"]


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
    assert PLAN["DSN"] in world.ecc("logs", "loud").stdout
    world.ecc("down", "loud")
    assert world.workers("--all")["loud"]["lastLines"] == MASKED
    kept = b"".join(file.read_bytes() for file in world.state.rglob("*") if file.is_file())
    assert b"plain-words" not in kept and b"line of it" not in kept


def test_a_value_that_was_cut_short_is_masked_too(world, monkeypatch):
    mask = Mask(failed_worker(world, monkeypatch))
    assert mask.text(shorten(f"May I use {PLAN['DSN']}?", 30) + " or plain-wool…") == "May I use $DSN… or plain-wool…"


def test_what_a_failing_git_hook_prints_is_stored_masked(world):
    world.write(world.repo / ".git/hooks/post-checkout", '#!/bin/sh\necho "bad $SHOP_TOKEN" >&2; exit 1\n', mode=0o755)
    world.launch({"a": "true"}, env=CALLER, code=None)
    assert "bad $SHOP_TOKEN" in world.await_worker("a", state="failed")["reason"]
    assert "plain-words" not in json.dumps(world.events())
