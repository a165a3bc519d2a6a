import json
import os
import socket
import stat
import sys
from pathlib import Path
from typing import get_args

import pytest

from ecc_state.records import State
from tests.support.comparing import assert_contains
from tests.support.world import PEER, until

DUMP_ENV = "env -0 > {repo_root}/../../env-{worker_slug}; echo >> {repo_root}/../../env-{worker_slug}"
SLOW_STARTER = """
import json, os, sys, termios, time
time.sleep(3)
termios.tcflush(0, termios.TCIFLUSH)
with open("got", "a") as file:
    print(json.dumps({"prompt": sys.argv[-1], "env": dict(os.environ)}), file=file)
time.sleep(600)
"""


def environment_of(world, slug):
    return dict(entry.split("=", 1) for entry in world.await_file(f"env-{slug}").split("\0")[:-1])


def test_100_workers_each_start_once_in_a_usable_pane(world):
    echo = "echo $ECC_WORKER >> {repo_root}/../../starts; read -r line; echo got $line on $(stty size); sleep 600"
    started = world.launch({f"w{number}": {} for number in range(100)}, launcherCommand=echo)
    assert {worker["state"] for worker in started.values()} == {"running"}
    for key in ("branch", "worktree", "port", "pid"):
        assert len({worker[key] for worker in started.values()}) == 100
    panes = world.json("orchestrate:tmux")["panes"]
    for pane in panes:
        world.tmux("send-keys", "-t", pane["pane"], pane["worker"], "Enter")
    for pane in panes:
        until(lambda p=pane: f"got {p['worker']} on 48 160" in world.tmux("capture-pane", "-p", "-t", p["pane"]))
    assert len(panes) == 100
    assert sorted(world.await_file("starts").split()) == sorted(started)
    assert world.git("status", "--porcelain") == ""


def test_an_ecc_plan_gives_the_same_names_and_commands_as_in_ecc(world):
    world.write(world.repo / "local/settings.json", "{}")
    launcher = "bash {repo_root}/go.sh {task_file_sh} {handoff_file} {status_file_raw} {branch_name} {worker_slug}"
    workers = {"Docs A": {"seedPaths": ["./local", "notes.md"]}, "": {"task": " Second \n"}}
    plan = world.plan(workers, "My Sprint", launcherCommand=launcher, seedPaths=["notes.md", " "], replaceExisting=True)
    theirs = json.loads(world.run("node", PEER / "orchestrate-worktrees.js", plan).stdout)
    ours = json.loads(world.ecc("orchestrate:tmux", plan).stdout)
    assert_contains(ours, theirs | {"commands": ours["commands"]})
    assert not (world.repo / ".orchestration").exists()


def test_write_only_then_status_matches_ecc_and_keeps_a_finished_handoff(world):
    plan = world.plan({"api": {"seedPaths": ["notes.md"]}, "ui": {}}, "login", launcherCommand="true")
    assert world.ecc("orchestrate:tmux", plan, "--write-only").stdout.startswith("Wrote orchestration files to ")
    folder = world.repo / ".orchestration/login/api"
    world.write(folder / "status.md", "- State: completed\n- Branch: `b`\n")
    world.write(folder / "handoff.md", "## Summary\n- Did it\n**Validation**\n- `pytest`\n")
    world.ecc("orchestrate:tmux", plan, "--write-only")
    theirs = json.loads(world.run("node", PEER / "orchestration-status.js", plan).stdout)
    ours = json.loads(world.ecc("orchestrate:status", plan, "--write", "out/snapshot.json", cwd=world.repo).stdout)
    assert ours == theirs == json.loads((world.repo / "out/snapshot.json").read_text())
    assert ours["workers"][0]["outputs"]["summary"] == ["Did it"]
    assert json.loads(world.ecc("orchestrate:status", "login").stdout)["workers"] == ours["workers"]
    assert world.branches() == ["main"]


def test_status_of_a_session_that_ecc_launched_finds_its_panes(world):
    del world.env["ECC_TMUX_SOCKET"]
    plan = world.plan({"api": "exec sleep 600"}, "old")
    world.run("node", PEER / "orchestrate-worktrees.js", plan, "--execute")
    until(lambda: "sleep" in world.run("tmux", "list-panes", "-a", "-F", "#{pane_current_command}").stdout)
    theirs = json.loads(world.run("node", PEER / "orchestration-status.js", plan).stdout)
    assert json.loads(world.ecc("orchestrate:status", plan).stdout) == theirs
    assert theirs["workers"][0]["runtime"]["command"] == "sleep"


def test_a_relaunch_keeps_the_finished_handoff(world):
    plan = world.plan({"api": "printf '## Summary\\n- run %s\\n' $$ > {handoff_file}"})
    assert "Started tmux session 's' with 1 worker panes." in world.ecc("orchestrate:tmux", plan, "--execute").stdout
    world.ecc("wait", "s")
    first = (world.repo / ".orchestration/s/api/handoff.md").read_text()
    world.ecc("down", "s")
    world.ecc("run", plan, "--wait")
    kept = [path.read_text() for path in (world.repo / ".orchestration/s/api").glob("handoff*.md")]
    assert len(kept) == 2
    assert first in kept


def test_names_and_paths_stay_text(empty_world):
    world = empty_world
    world.repo = world.root / "code" / "my #S $shop's %d;"
    world.state = world.root / "state #{pid} 100%s 'x'" / ("long" * 30)
    world.env["ECC_HOME"] = str(world.state)
    world.make_repo()
    names = [
        "認証",
        "Тест",
        "café",
        "cafe",
        "a/b",
        "a b",
        "x; touch pwned",
        "$(touch pwned)",
        "it's",
        "-n",
        "\x1b[2J\n!",
    ]
    show = """printf '%s|' {worker_name} "{worker_name}" '{worker_name}' > name.txt; cat {task_file}"""
    world.launch({name: {} for name in names}, "My Sprint.1", launcherCommand=show)
    world.ecc("wait", "My Sprint.1")
    listed = world.workers()
    assert len({worker["branch"] for worker in listed.values()}) == len(names)
    for name in names:
        assert Path(listed[name]["worktree"], "name.txt").read_text() == f"{name}|" * 3
    assert not list(world.root.rglob("pwned"))
    assert "Do a/b" in world.ecc("logs", "a/b").stdout
    assert "Do 認証" in world.ecc("logs", "My Sprint.1/認証").stdout
    assert json.loads(world.ecc("orchestrate:status", "My Sprint.1").stdout)["session"]["state"] == "completed"
    for command in (["ps"], ["events"], ["sessions", "my-sprint-1"], ["orchestrate:status"], ["orchestrate:tmux"]):
        assert "\x1b" not in world.ecc(*command).stdout


def test_a_shell_profile_that_prompts_is_never_run(world):
    for profile in (".profile", ".bashrc", ".bash_profile"):
        world.write(world.home / profile, "read -r answer\n")
    world.write(
        world.home / ".tmux.conf",
        "set -g default-command 'read x'\nset -g base-index 5\nset -g destroy-unattached on\n",
    )
    world.launch({"a": "[[ -n $ECC_PORT ]]", "b": "true"}, env={"SHELL": "/bin/bash"})
    world.ecc("wait", "s", "--timeout", "30")


def test_the_callers_environment_arrives_and_stays_private(world):
    world.tmux("new-session", "-d", "-s", "mine", env={"STALE": "1"})
    world.ecc("supervisor", "start", env={"STALE": "1"})
    many = {f"V{number}": f'it\'s "{number}"\n$HOME;' for number in range(500)}
    caller = many | {"DEMO_FLAG": "caller-s3cret", "CLAUDECODE": "1", "CLAUDE_CODE_CHILD_SESSION": "1"}
    keys = {"launcherCommand": DUMP_ENV, "env": {"TOKEN": "plan-s3cret", "N": 3}}
    worker = world.launch({"api": keys}, env=caller)["api"]
    seen = environment_of(world, "api")
    assert seen.items() >= (many | {"DEMO_FLAG": "caller-s3cret", "TOKEN": "plan-s3cret", "N": "3"}).items()
    assert not seen.keys() & {"STALE", "CLAUDECODE", "CLAUDE_CODE_CHILD_SESSION"}
    assert (seen["ECC_SESSION"], seen["ECC_WORKER"], seen["ECC_PORT"]) == ("s", "api", str(worker["port"]))
    assert "Do api" in Path(seen["ECC_TASK_FILE"]).read_text()
    world.ecc("wait", "s")
    files = [path for folder in (world.state, world.repo.parent) for path in folder.rglob("*") if path.is_file()]
    (holder,) = [path for path in files if b"s3cret" in path.read_bytes()]
    assert (holder.name, stat.S_IMODE(holder.stat().st_mode)) == ("environment", 0o600)
    assert not [path for path in (world.state, *world.state.rglob("*")) if path.stat().st_mode & 0o077]


def test_seeds_then_setup_then_the_command(world):
    world.write(world.repo / ".env", "KEY=1\n")
    world.write(world.repo / "notes.md", "edited\n")
    world.launch(
        {"ok": "cat ready notes.md", "broken": {"launcherCommand": "touch ran", "setup": "echo no compiler; exit 4"}},
        seedPaths=[".env", "notes.md"],
        setup="cp .env ready; echo x >> {repo_root}/../../setups",
        code=1,
    )
    world.ecc("wait", "s", code=2)
    broken = world.workers()["broken"]
    assert (broken["state"], broken["exitCode"], broken["lastLines"]) == ("failed", 4, ["no compiler"])
    assert "setup failed" in broken["reason"]
    assert not Path(broken["worktree"], "ran").exists()
    world.ecc("restart", "ok")
    world.ecc("wait", "s/ok")
    assert world.ecc("logs", "ok").stdout == "KEY=1\nedited\n" * 2
    assert world.await_file("setups") == "x\n"


def test_worktrees_inside_the_checkout_do_not_show_in_git_status(world):
    world.launch({"api": "true"}, worktreeRoot=".worktrees", coordinationRoot="notes [1]")
    assert (world.repo / ".worktrees/shop-s-api/app.py").exists()
    assert world.git("status", "--porcelain") == ""


def test_ports_are_free_distinct_stable_and_given_back(world):
    first = world.launch({"probe": "true"}, "probe")["probe"]["port"]
    world.ecc("down", "probe", "--force")
    with socket.create_server(("127.0.0.1", first)):
        ports = {name: worker["port"] for name, worker in world.launch(dict.fromkeys("abc", "sleep 600")).items()}
    assert len(set(ports.values()) - {first}) == 3
    world.ecc("restart", "a")
    assert {name: worker["port"] for name, worker in world.workers().items()} == ports
    world.ecc("down", "s", "--force")
    assert {w["port"] for w in world.launch(dict.fromkeys("abcd", "true")).values()} == {first, *ports.values()}


def test_tasks_on_the_command_line(world):
    for session in ("run-1", "run-2"):
        listed = world.json(
            "run", "--command", "cat $ECC_TASK_FILE", "--wait", "Fix the login form now", "fix the login form"
        )
        assert [w["id"] for w in listed["workers"]] == [
            f"{session}/fix-the-login-form",
            f"{session}/fix-the-login-form-2",
        ]
    assert "could mean 2 workers" in world.refused("logs", "fix-the-login-form")


def test_a_slow_checkout_holds_up_nobody_and_is_not_taken_for_dead(world):
    hook = f"#!/bin/sh\ncase $PWD in *slow*) until [ -e {world.root}/go ]; do sleep 0.05; done;; esac\n"
    world.write(world.repo / ".git/hooks/post-checkout", hook, mode=0o755)
    names = [f"slow{number}" for number in range(os.cpu_count())][:8]
    run = world.spawn("ecc", "run", world.plan(dict.fromkeys([*names, "quick"], "sleep 600")))
    world.await_worker("quick", state="running")
    assert {world.workers()[name]["state"] for name in names} == {"starting"}
    assert world.json("stop", "slow0")["workers"][0]["state"] == "stopped"
    world.write("go", "")
    run.communicate()
    world.ecc("restart", "slow0")
    assert {worker["state"] for worker in world.workers().values()} == {"running"}


def test_a_checkout_of_20_seconds_stays_starting_under_a_pass_each_second(world):
    world.configure("[supervisor]\nhealthIntervalSeconds = 1\n")
    hook = f"#!/bin/sh\necho $PWD >> {world.root}/checkouts; touch marker; sleep 20\n"
    world.write(world.repo / ".git/hooks/post-checkout", hook, mode=0o755)
    started = world.launch({"api": "sleep 600"})["api"]
    kinds = [event["kind"] for event in world.events("s/api")]
    assert [kind for kind in kinds if kind in get_args(State)] == ["queued", "starting", "running"]
    assert world.await_file("checkouts").split() == [started["worktree"]]
    assert (started["attention"], Path(started["worktree"], "marker").exists()) == (None, True)


@pytest.mark.parametrize("agent", ["claude", "mine"])
def test_a_slow_starter_gets_a_60_kb_prompt_and_500_variables_unchanged_and_once(world, agent):
    program = world.write("agent.py", SLOW_STARTER)
    world.script("claude", f'exec {sys.executable} {program} "$@"')
    world.configure("[agents.mine]\ncommand = 'claude \"$(cat {task_file})\"'\n")
    task = " \"quoted\" $HOME `id` 'single' {task} \\ \n".lstrip() * 1600 + "end;"
    many = {f"V{number}": f'it\'s "{number}"\n$HOME;' for number in range(500)}
    worktree = world.launch({"api": {"task": task}}, agent=agent, env=many)["api"]["worktree"]
    (got,) = map(json.loads, world.await_file(Path(worktree, "got")).splitlines())
    assert len(task) > 60_000
    assert got["prompt"].count(task) == got["prompt"].count("end;") == 1
    assert got["env"].items() >= many.items()


def test_a_plan_with_a_byte_order_mark_runs_and_one_with_a_misspelt_key_does_not(world):
    assert 'unknown key "setpu"\nhint: did you mean "setup"?' in world.refused(
        "run", world.plan({"a": "true"}, setpu="x")
    )
    plan = world.plan({"api": "echo ran"})
    world.ecc("run", "--wait", world.write(plan, "\ufeff" + plan.read_text()))
    assert world.ecc("logs", "api").stdout == "ran\n"


def test_a_missing_program_is_a_failed_launch(world):
    errors = world.refused("run", world.plan({"api": "no-such-program --flag", "ui": "sleep 600"}))
    assert "no-such-program: command not found" in errors
    assert {name: (w["state"], w["exitCode"]) for name, w in world.workers().items()} == {
        "api": ("failed", 127),
        "ui": ("running", None),
    }


def test_a_failed_checkout_leaves_no_branch_or_folder(world):
    world.write(world.repo / ".git/hooks/post-checkout", "#!/bin/sh\necho disk on fire >&2; exit 1\n", mode=0o755)
    assert "disk on fire" in world.refused("run", world.plan({"api": "true"}))
    assert (world.branches(), os.listdir(world.repo.parent)) == (["main"], ["shop"])
    (world.repo / ".git/hooks/post-checkout").unlink()
    world.ecc("restart", "s")
    world.ecc("wait", "s")


def assert_nothing_made(world, *others):
    assert sorted(os.listdir(world.repo.parent)) == sorted(["shop", *others])
    assert not (world.repo / ".orchestration").exists()
    assert not world.socket.exists()
    assert not list(world.state.glob("workers/*"))
    assert world.json("sessions")["totalCount"] == 0


def test_bad_launches_get_one_error_and_leave_nothing(world):
    world.write(world.repo.parent / "shop-s-taken/precious.txt", "mine")
    world.write("a-file", "")
    cases = [
        ({"api": {"agent": "claude"}}, {}, "npm install -g @anthropic-ai/claude-code"),
        ({"api": {"agent": "cluade"}}, {}, 'did you mean "claude"? Or define [agents.cluade]'),
        ({"api": "true"}, {"baseRef": "--upload-pack=x"}, "cannot find the base ref"),
        ({"api": "true"}, {"seedPaths": ["missing.txt"]}, "missing.txt does not exist"),
        ({"api": "true"}, {"seedPaths": ["../outside"]}, "not a file or folder inside"),
        ({"api": "true"}, {"seedPaths": [".git/config"]}, "not a file or folder inside"),
        ({"api": "true"}, {"sessionName": "List"}, "is a subcommand"),
        ({"api": "true"}, {"repoRoot": str(world.home)}, "not a git repository"),
        ({"api": "true"}, {"worktreeRoot": str(world.root / "a-file/below")}, "not a writable folder"),
        ({"api": "cat {task_fiel}"}, {}, 'did you mean "task_file"?'),
        ({"api": "true", "taken": "true"}, {}, "shop-s-taken exists and ecc did not make it"),
        ({"api": "true", "taken": "true"}, {"replaceExisting": True}, "exists and ecc did not make it"),
    ]
    for workers, top, expected in cases:
        errors = world.refused("run", world.plan(workers, **top))
        assert expected in errors
        assert [line.split(":")[0] for line in errors.splitlines()] == ["error", "hint"]
    assert_nothing_made(world, "shop-s-taken")
    assert world.branches() == ["main"]


def test_a_repository_without_commits(empty_world):
    empty_world.git("init", "-q", empty_world.repo)
    assert "no commits yet" in empty_world.refused("run", "--command", "true", "task")
    assert_nothing_made(empty_world)


@pytest.mark.parametrize("program", ["tmux", "git"])
def test_a_missing_system_program(world, program):
    (world.bin / program).unlink()
    bare = {"PATH": str(world.bin)}
    assert f"cannot find {program} on the PATH" in world.refused("run", "--command", "true", "task", env=bare)
    assert f"cannot find {program}" in world.ecc("doctor", env=bare, code=1).stdout
    assert_nothing_made(world)
    assert world.launch({"a": "true"})["a"]["startedAt"]  # with a good PATH, and at once


def test_a_full_disk(world):
    if world.run("unshare", "-rm", "true", code=None).returncode if Path("/usr/bin/unshare").exists() else True:
        pytest.skip("a small disk needs a mount namespace")
    world.write(world.repo / "large.bin", os.urandom(300_000))
    world.git("add", ".")
    world.git("commit", "-qm", "Large")
    (world.root / "small").mkdir()
    plan = world.plan(dict.fromkeys("abcd", "true"), worktreeRoot=str(world.root / "small"))
    on_small_disk = 'mount -t tmpfs -o size=1m none "$0" && ecc run "$1"; code=$?; ls -A "$0"; exit $code'
    done = world.run("unshare", "-rm", "sh", "-c", on_small_disk, world.root / "small", plan, code=1)
    assert "hint: free some disk space" in done.stderr
    assert done.stdout == ""
    assert_nothing_made(world)


def test_a_session_that_is_up_is_not_started_again(world):
    plan = world.plan({"api": "sleep 600"})
    world.ecc("run", plan)
    assert "ecc down s" in world.refused("run", plan)
    other = world.make_repo(world.root / "code/other")
    assert f"is up in {world.repo}" in world.refused(
        "run", world.plan({"api": "true"}, replaceExisting=True), cwd=other
    )


def test_a_wide_launch_of_a_large_tree_gives_whole_checkouts_through_filters(world):
    world.write(world.repo / ".gitattributes", "*.txt filter=shout\n")
    for number in range(700):
        world.write(world.repo / f"files/a-rather-long-name-{number}.py", f"{number}\n")
    world.write(world.repo / "quiet.txt", "quiet\n")
    world.git("add", ".")
    world.git("commit", "-qm", "Large")
    world.git("config", "filter.shout.smudge", "git cat-file -e HEAD && tr a-z A-Z")
    world.git("config", "filter.shout.clean", "tr A-Z a-z")
    for worker in world.launch({f"w{number}": "true" for number in range(10)}).values():
        assert Path(worker["worktree"], "quiet.txt").read_text() == "QUIET\n"
        assert world.git("status", "--porcelain", cwd=worker["worktree"]) == ""
