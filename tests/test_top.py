"""`ecc top`, driven by keys in a real tmux pane."""

import json
import os
import re
import signal
import sys

import pytest

from tests.support.world import PROJECT, until

ECHO = 'echo ready; while read -r line; do echo "heard: $line"; done'
MARKUP = "[b]x[/b] [/] [@click=app.quit]y :smile:"
HOLD_MAIN = '#!/bin/sh\nif [ "$1" = prepared ] && grep -q " refs/heads/main$" && mkdir "$HOME/once"; then held; fi\n'


class Terminal:
    """A tmux server that stands for the operator's terminal."""

    def __init__(self, world, command="env -u TMUX ecc top", size=(80, 24)):
        self.world = world
        self.tmux("new-session", "-d", "-x", size[0], "-y", size[1], f"{command}; echo exit=$?; read x")

    def tmux(self, *arguments):
        return self.world.run("tmux", "-u", "-S", self.world.root / "terminal", *arguments).stdout

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def shows(self, *texts, without=None):
        """Wait for all of them to be on the screen at once. Each is a string or a pattern."""

        def look():
            screen = self.screen()
            found = all(text in screen if isinstance(text, str) else text.search(screen) for text in texts)
            return found and not (without and without in screen) and screen

        return until(look, lambda: f"{texts} without {without!r} on:\n{self.screen()}", 30)


def row(*cells, at=r"[> ]"):
    return re.compile(rf"^{at} " + " +".join(map(re.escape, cells)), re.MULTILINE)


def order(screen):
    return re.findall(r"^[> ] s/(\w+)", screen, re.MULTILINE)


def test_it_needs_a_terminal_and_a_name_that_exists(world):
    assert "`ecc ps`" in world.refused("top")
    Terminal(world, "ecc top nothing").shows('no session or worker named "nothing"', "exit=1")
    assert "textual" not in world.ecc("--help", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr


def test_from_empty_to_live_and_the_cursor_stays_on_its_worker(world):
    top = Terminal(world)
    top.shows("No workers", "ecc run")
    top.press(*"jkdzasgxrm?")
    top.shows("Back from a worker's pane")
    top.press("Escape")
    world.launch({"one": ECHO, "two": "read x; echo broke; exit 3"})
    top.shows(row("s/one", "running", at=">"), row("s/two", "running"), "ready", "2 busy")
    world.ecc("send", "one", "live")
    top.shows("heard: live")
    top.press("x")
    top.shows("Stop s/one?")
    world.ecc("send", "two", "go")
    assert order(top.shows(row("s/two", "failed", "failed"), row("s/one", at=">"), "1 need you")) == ["two", "one"]
    top.press("k")  # any other key cancels
    top.shows(row("s/one", "running", at=">"), without="Stop s/one?")
    top.press("k")
    top.shows(row("s/two", at=">"), "broke", "exited with code 3", without="heard")
    top.press("q")
    top.shows("exit=0")
    assert world.workers()["one"]["state"] == "running"


def test_send_stop_and_restart(world):
    world.launch({"one": ECHO, "two": ECHO})
    top = Terminal(world)
    top.shows("ready")
    top.press("j", "s", "my xy query", "Enter")  # typed ahead, and full of letters that are keys
    top.shows("Queued for s/two", "heard: my xy query")
    top.press("s")
    top.shows("Message to s/two")
    top.tmux("set-buffer", "two\nlines", ";", "paste-buffer", "-p")
    top.shows("two lines")
    top.press("Enter")
    top.shows("heard: two lines")
    top.press("r")
    top.shows("Stop it and start it again?")
    top.press("n")
    top.shows(without="start it again")
    top.press("x", "y")
    top.shows(row("s/two", "stopped", at=">"), row("s/one", "running"), "s/two is stopped")
    top.press("s", "too late", "Enter")
    top.shows("error: cannot send to s/two", "hint: `ecc restart`")
    top.press("Escape")
    top.shows(without="error:")
    top.press("x")
    top.shows("cannot stop s/two: it is stopped", "r restart", without="x stop")
    top.press("r")
    top.shows("s/two is stopped. Start it again?")
    top.press("y")
    top.shows(row("s/two", "running", at=">"), "Restarted s/two")
    top.press("s")
    top.shows("Message to s/two", "too late")  # words that were refused are not lost


def test_an_action_never_goes_to_the_worker_that_took_the_place(world):
    world.launch({"one": ECHO, "two": ECHO})
    top = Terminal(world)
    top.shows("ready")
    top.press("x")
    top.shows("Stop s/one?")
    world.ecc("down", "one", "--force")
    top.shows(row("s/two", at=">"), "Stop s/one?")
    top.press("y")
    top.shows("cannot stop s/one: it has been torn down", row("s/two", "running"))


def test_a_message_to_a_worker_that_was_replaced_comes_back(world):
    world.launch({"one": ECHO})
    top = Terminal(world)
    top.shows("ready")
    top.press("s", "my words")
    top.shows("my words")
    world.ecc("down", "s", "--force")
    world.launch({"one": f"echo anew; {ECHO}"})
    top.press("Enter")
    top.shows("a later run has replaced it", "anew")
    top.press("s", "Enter")
    top.shows("heard: my words")


def test_it_draws_with_stderr_in_a_file(world):
    top = Terminal(world, f"ecc top 2>{world.root}/errors")
    top.shows("No workers")
    top.press("q")
    top.shows("exit=0")
    assert (world.root / "errors").read_text() == ""


def test_attach_from_another_tmux_on_the_tty_of_a_dead_pane(world):
    world.launch({"one": ECHO, "dead": "true"})
    world.await_worker("dead", state="completed")
    Terminal(world, "ecc attach one").shows("ready", "one*")  # a new terminal gets the lowest free tty


def test_diff_and_a_merge_that_does_not_block_the_screen(world):
    fifo = world.root / "go"
    os.mkfifo(fifo)
    world.launch({"small": "echo hello > new.txt", "huge": "seq 20000 > many.txt"})
    world.ecc("wait", "s")
    world.script("held", f"read x < {fifo}")
    world.write(world.repo / ".git/hooks/reference-transaction", HOLD_MAIN, mode=0o755)
    top = Terminal(world)
    top.shows(row("s/small", "completed", at=">"))
    top.press("d")
    top.shows("+hello")
    top.press("m")
    top.shows("Merge s/small into main?")
    top.press("y", "j")
    top.shows("Merging s/small…", "cut after 5,000 lines; `ecc diff s/huge`")
    top.press("z")
    top.shows("cut after", without="WORKER")
    top.press("Space", "J")
    top.shows("+20", without="cut after")
    top.press("K", "b", "z")
    top.shows("cut after", "WORKER")
    fifo.write_text("go\n")
    top.shows("s/small: merged into main")
    assert world.git("show", "main:new.txt") == "hello"


def test_a_gate_is_seen_then_revised_approved_or_rejected(world):
    world.configure(f"[agents.mine]\ncommand = '{sys.executable} {PROJECT}/tests/support/step_agent.py'\n")
    plans = [{"result": {"tier": "small", "tasks": [{"title": title}]}} for title in (MARKUP, "Wave")]
    world.write(world.home / "acts.json", json.dumps({"plan": plans}))
    world.json("orch", "refine-code", "greet", "--agent", "mine", "--name", "s", "--check", "true", code=2)
    top = Terminal(world)
    top.shows("g gate", "1 need you")
    top.press("g")
    top.shows("Gate 1", f"1. {MARKUP}", "y approve")
    top.press("r", "Only wave", "Enter")
    top.shows("Sent back")
    world.ecc("wait", "s", code=2)
    assert "Only wave" in (world.home / "steps.jsonl").read_text()
    top.shows("g gate")
    top.press("g")
    top.shows("1. Wave", "y approve")
    top.press("y")
    top.shows("Approved")
    world.ecc("wait", "s", code=2)
    top.shows("g gate")
    top.press("g")
    top.shows("Gate 2", "+x", "x reject")
    top.press("x")
    top.shows("The pipeline stops")
    top.press("n")
    top.shows("x reject", without="The pipeline stops")
    top.press("x", "y", "y")
    top.shows("Rejected", without="g gate")
    top.press("g")
    top.shows("is not at a gate")
    statuses = [decision["status"] for decision in world.json("sessions", "s")["decisions"]]
    assert sorted(statuses) == ["approved", "rejected", "revised"]


@pytest.mark.parametrize(
    ("command", "back"),
    [
        ("env -u TMUX ecc top", "d"),
        ("ecc top", "d"),
        ("env -u TMUX tmux -S $ECC_TMUX_SOCKET new-session -s mine env ECC_HOME=$ECC_HOME ecc top", "L"),
    ],
    ids=["outside tmux", "in another tmux", "in the same tmux"],
)
def test_attach_and_come_back(world, command, back):
    world.launch({"one": ECHO, "two": ECHO})
    top = Terminal(world, command)
    top.shows("ready", "a attach")
    top.press("j", "a")
    top.shows("ready", "two*", without="a attach")
    top.press("typed there", "Enter")
    top.shows("heard: typed there")
    top.press("C-b", back)
    top.shows(row("s/two", at=">"), "heard: typed there", without="Attaching")
    top.press("k")
    top.shows(row("s/one", at=">"))


def test_markup_and_control_codes_stay_text(world):
    world.write("said", f"{MARKUP}\n\x1b]2;taken\x07\x1b[2J\x1b[31mafter\u202e\n")
    script = f"cat {world.root}/said; cp {world.root}/said .; read x; ecc report --blocked --summary '[i]why[/]'"
    world.launch({"[b]n[i]": script})
    top = Terminal(world)
    top.shows(row("s/[b]n[i]", "running"), "── s/[b]n[i]", MARKUP, "after\\u202e")
    top.press("d")
    top.shows(f"+{MARKUP}", "+\\x1b]2;taken\\x07\\x1b[2J")
    top.press("s", "[/]")
    top.shows("Message to s/[b]n[i]", re.compile(r"^\[/\]", re.MULTILINE))
    top.press("Enter")
    top.shows("Queued for s/[b]n[i]", "[i]why[/]")
    top.press("m")
    top.shows("cannot merge s/[b]n[i]")
    top.press("r")
    top.shows("s/[b]n[i] is ", "it again?")
    assert "taken" not in top.tmux("display-message", "-p", "#{pane_title}")


def test_a_dead_worker_is_noticed_without_a_supervisor(world):
    pid = world.launch({"one": "exec sleep 600"})["one"]["pid"]
    top = Terminal(world)
    top.shows(row("s/one", "running"))
    os.kill(world.supervisor_pid(), signal.SIGKILL)
    os.kill(pid, signal.SIGKILL)
    top.shows(row("s/one", "failed"))


def test_many_workers_of_one_session_in_a_narrow_terminal(world):
    waiting = {f"w{number}": {"launcherCommand": "true", "dependsOn": ["first"]} for number in range(99)}
    world.launch({"first": "seq 100; read x; seq 101 400; read x"} | waiting)
    world.launch({"other": ECHO}, "elsewhere")
    top = Terminal(world, "ecc top s", (40, 16))
    top.shows(row("s/first", "running", at=">"), "1/100", "\n100", "? keys", without="elsewhere")
    top.press("b")
    top.shows("\n90", without="\n100")
    world.ecc("send", "first", "more")
    top.press("Space", "Space")
    top.shows("\n400")
    top.press("End")
    top.shows(row("s/w98", "queued", at=">"), "100/100")
    top.press("a")
    top.shows("error: s/w98 has no pane")
    top.tmux("resize-window", "-x", "120", "-y", "30")
    top.shows("TOKENS", row("s/w98", at=">"))
    top.press("Home")
    top.shows(row("s/first", at=">"))


@pytest.mark.usefixtures("claude")
def test_an_interactive_agent_is_shown_by_its_screen(world, model):
    world.ecc("run", "--agent", "claude", "--permissions", "edit", f"greet {model.script({'text': 'Hello from me'})}")
    top = Terminal(world, size=(100, 50))
    top.shows("Claude Code v", re.compile(r"^> .* running +idle .* Hello from me", re.MULTILINE), "1 need you")
