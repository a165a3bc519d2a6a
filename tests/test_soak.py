"""Each of the soak's checks passes on sound evidence, and fails on broken evidence."""

import os
import socket
import time
from collections import Counter
from contextlib import ExitStack
from random import Random

import pytest

from scripts.soaking import history, remains
from scripts.soaking.bounds import Bounds
from scripts.soaking.commands import Commands
from scripts.soaking.faults import SHARES, deal
from scripts.soaking.ground import Ground
from scripts.soaking.journal import Entry
from scripts.soaking.settling import settle
from scripts.soaking.user import User
from scripts.soaking.watch import Watch
from tests.support.world import ECC, until


@pytest.fixture
def ground():
    with Ground(1, own_mounts=False) as made:
        yield made


def violated(ground):
    return {entry.who for entry in ground.journal.read("violation")}


def test_faults_are_dealt_by_the_seed_and_every_kind_comes():
    dealt = deal(Random(1), 40, small_disk=True)
    assert dealt == deal(Random(1), 40, small_disk=True) != deal(Random(2), 40, small_disk=True)
    assert (len(dealt), set(dealt)) == (40, set(SHARES))
    assert Counter(deal(Random(1), 1000, small_disk=False))["disk"] == 0


@pytest.mark.parametrize(
    ("check", "sound", "then"),
    [
        (history.repeated_attempts, "started a 1, wrote a 1, started a 2", "started a 1"),
        (history.repeated_attempts, "started a 1, wrote a 1, started a 2", "wrote a 1"),
        (history.repeated_messages, "heard a 1 m, heard b 1 m", "heard a 2 m"),
        (history.lost_messages, "started a 1, sending - - m, sent a - m, sending - - n", "heard a 1 n"),
        (history.lost_messages, "sending - - m, sent a - m, started a 2, sending - - n, heard a 2 n", "heard a 2 x"),
        (history.used_worktrees, "started a 1", "found a 1 stray"),
    ],
)
def test_the_checks_of_the_journal(check, sound, then):
    entries = [Entry(*line.split()) for line in sound.split(", ")]
    assert not list(check(entries))
    assert list(check([*entries, Entry(*then.split())]))


def test_the_checks_of_what_remains(ground):
    world, journal = ground.world, ground.journal
    habits = {"landed": "commits", "saved": "ignores"}
    world.launch({name: f"exec worker s/{name} 0 {habit}" for name, habit in habits.items()})
    world.ecc("wait", "s")
    commands = Commands(ground, Random(0))
    user = User(ground, commands, Watch(ground, commands), 1)
    user.write_item(Random(0))
    user.merge("landed")
    assert len(list(remains.litter(world))) > 2
    world.ecc("down", "s")
    world.ecc("gc")
    entries = journal.read()
    for check in (remains.lost_files, remains.lost_merges, remains.lost_records):
        assert not list(check(world, entries))
    for check in (remains.repeated_merges, remains.damage, remains.litter, remains.tracebacks):
        assert not list(check(world))

    promises = [Entry("item", "never-made"), Entry("closed", "never-made"), Entry("launched", "s/never")]
    assert len(list(remains.lost_records(world, promises))) == 3
    world.git("commit", "--allow-empty", "-m", "Again")
    assert list(remains.repeated_merges(world))
    next(world.state.glob("workers/*/saved.tar")).unlink()
    assert ["1.local of s/saved" in lost for lost in remains.lost_files(world, entries)] == [True]
    world.git("reset", "--hard", "main~2")
    assert ["s/landed was merged" in lost for lost in remains.lost_merges(world, entries)] == [True]

    world.ecc("supervisor", "stop")
    world.write(world.state / "supervisor.log", "Traceback (most recent call last):\n  here\nKeyError: 1\n" * 2000)
    assert next(remains.tracebacks(world)).endswith("KeyError: 1")
    assert [over.partition(":")[0] for over in Bounds(ground, 1).exceeded()] == ["log (KB)"]
    world.write(world.repo / "app.py", "half")
    assert "app.py" in next(remains.damage(world))
    blob = world.git("rev-parse", "main:app.py")
    (world.repo / ".git/objects" / blob[:2] / blob[2:]).unlink()
    for file in world.state.glob("state.db*"):
        file.write_bytes(b"not a store" * 1000)
    assert [found.partition(":")[0] for found in remains.damage(world)] == ["git fsck", "integrity_check"]


def test_a_stray_file_a_dead_worker_and_one_that_never_settles_are_noticed(ground, monkeypatch):
    world, commands = ground.world, Commands(ground, Random(0))
    watch = Watch(ground, commands)
    world.launch({"a": "touch stray; exec worker s/a 9999999999 leaves", "stuck": "exec sleep 600"})
    until(lambda: ground.journal.read("wrote"))
    assert "?? stray" in next(history.used_worktrees(ground.journal.read()))
    assert watch.look()
    assert not violated(ground)
    assert not ground.own(os.getpid())

    shown = watch.having(name="a")
    world.ecc("stop", "a")
    watch.hold_against_processes(shown, time.monotonic() + 5)
    assert violated(ground) == {"dead-not-running"}

    monkeypatch.setattr("scripts.soaking.settling._STALL_SECONDS", 0)
    settle(ground, commands, watch, User(ground, commands, watch, 1))
    assert any("s/stuck stays running" in entry.detail for entry in ground.journal.read("violation"))


def test_a_supervisor_that_takes_up_too_much_is_noticed(ground):
    world = ground.world
    world.ecc("supervisor", "start")
    bounds = Bounds(ground, 1)
    bounds.sample()
    assert not bounds.exceeded() + bounds.exceeded_at_rest()

    world.write(world.repo / ".git/hooks/post-checkout", "#!/bin/sh\nexec sleep 600\n", mode=0o755)
    world.spawn(ECC, "run", world.plan({"a": "true"}))
    with ExitStack() as callers:
        for _ in range(70):  # each holds a file and a thread
            callers.enter_context(socket.socket(socket.AF_UNIX)).connect(str(world.state / "supervisor.sock"))
        until(lambda: len(bounds.exceeded_at_rest()) == 3, bounds.exceeded_at_rest)
        bounds.sample()
        assert {over.partition(":")[0] for over in bounds.exceeded()} == {"open files", "threads"}
    stingy = Bounds(ground, -110)  # which leaves 10 MB
    stingy.sample()
    assert any(over.startswith("memory") for over in stingy.exceeded())
