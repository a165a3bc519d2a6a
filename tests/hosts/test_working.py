"""Workers on other hosts, with a real Temporal server."""

import base64
import hashlib
import json
import shlex
import subprocess
import threading
from pathlib import Path

from tests.support import claude
from tests.support.fleet import laid_down
from tests.support.world import until

ECHO = 'echo "ready on $HOST"; while read -r line; do echo "heard $line" | tee -a heard.txt; done'
TOKEN = "ghp_" + "Zx9Qw3Er7Ty1Ui5Op2As6Df0Gh4Jk8Lm2Nb6"
COMMIT = "git add -A; git commit -qm"


def _objects(world, repository):
    return subprocess.check_output(["git", "cat-file", "--batch", "--batch-all-objects"], cwd=repository, env=world.env)


def test_30_tasks_on_three_hosts_and_at_home_keep_to_the_slots_and_merge(world, fleet, model):
    claude.set_up(third := fleet.add("c"), model)
    hosts = [*fleet.join("a", "b"), third.join().await_joined()]
    ledger, paired = world.root / "ledger", world.root / "paired"

    def task(number, needs):
        sees = "".join(f"test -f t{need}.txt && " for need in needs)
        # Nobody ends until some host has had two at once.
        pair = f"until [ -e {paired} ]; do sort {ledger} | uniq -d | grep -q . && touch {paired}; sleep 0.1; done"
        work = f"echo +$HOST >> {ledger}; {pair}; sleep 0.5; echo $HOST > t{number}.txt; echo -$HOST >> {ledger}"
        commit = f"; git add .; git commit -qm t{number}" * (number % 2)
        return {"launcherCommand": f"{sees}{{ {work}{commit}; }}", "dependsOn": [f"t{need}" for need in needs]}

    tasks = {f"t{n}": task(n, [n - 12, n - 11] if n >= 12 else []) for n in range(29)}
    for name in ("t3", "t14"):
        tasks[name] |= {"host": "local", "env": {"HOST": "home"}}
    writing = model.script({"write": ("agent.txt", "by the agent\n")}, {"text": "Wrote it."})
    tasks["agent"] = {"agent": "claude", "mode": "headless", "task": writing, "host": "C", "dependsOn": ["t0"]}
    fleet.launch(tasks)
    done = {worker["name"]: worker for worker in world.json("wait", "s")["workers"]}

    at_work, most = dict.fromkeys(("a", "b", "c", "home"), 0), {}
    for line in ledger.read_text().split():
        at_work[line[1:]] += int(f"{line[0]}1")
        most[line[1:]] = max(most.get(line[1:], 0), at_work[line[1:]])
    assert max(most[host.name] for host in hosts) == 2
    assert len(ledger.read_text().split()) == 2 * 29
    assert (done["agent"]["host"], done["agent"]["report"]["summary"]) == ("c", "Wrote it.")
    assert done["agent"]["tokens"] > 0

    world.ecc("merge", "s")
    assert (world.repo / "agent.txt").read_text() == "by the agent\n"
    for number in range(29):
        assert (world.repo / f"t{number}.txt").read_text().strip() == done[f"t{number}"]["host"].replace(
            "local", "home"
        )
    world.ecc("down", "s")
    assert (fleet.refs(), world.branches()) == ([], ["main"])
    until(lambda: not any(host.workers() for host in hosts), "the hosts to tear theirs down")


def test_logs_send_diff_conflicts_attach_stop_restart_and_down(world, fleet):
    host = fleet.add("a").join("--ssh", "me@attic").await_joined()
    fleet.launch(
        {
            "far": f"echo far > app.py; rm -f notes.md; {ECHO}",
            "near": {"launcherCommand": "echo near > app.py", "host": "local"},
        }
    )
    world.await_worker("far", state="running", host="a")
    world.ecc("send", "far", "héllo $HOME")
    until(lambda: "heard héllo $HOME" in world.ecc("logs", "far").stdout)
    assert world.ecc("logs", "far").stdout.count("ready on a") == 1
    world.await_worker("far", queuedMessages=0)
    until(lambda: "+heard héllo" in world.ecc("diff", "far").stdout)
    assert world.json("conflicts", code=None)["conflicts"][0]["files"] == ["app.py"]

    ssh = shlex.split(world.refused("attach", "far").partition("run: ")[2])
    assert ssh[:4] == ["ssh", "-t", "--", "me@attic"]
    assert (
        f"tmux -S {host.socket}" in host.run("sh", "-c", ssh[4], code=1).stderr
    )  # it got as far as wanting a terminal

    world.ecc("send", "far", "last words")
    until(lambda: "heard last words" in world.ecc("logs", "far").stdout)
    world.ecc("stop", "far")
    tree = Path(world.await_worker("far", state="stopped")["worktree"])
    assert (tree / "heard.txt").read_text().endswith("last words\n")
    assert world.git("status", "--porcelain", cwd=tree).split("\n") == [" M app.py", " D notes.md", "?? heard.txt"]
    assert fleet.refs() == []

    world.write(tree / "heard.txt", "edited at home\n")
    world.ecc("restart", "far")
    world.ecc("send", "far", "again")
    until(lambda: laid_down(tree / "heard.txt") == "edited at home\nheard again\n")
    world.ecc("down", "far", "--force")
    until(lambda: not host.workers())
    world.ecc("restore", "far")
    assert (tree / "heard.txt").read_text() == "edited at home\nheard again\n"


def test_an_interactive_agent_shows_its_dialog_and_is_reported_for_from_home(world, fleet, model):
    claude.set_up(host := fleet.add("a"), model)
    host.join().await_joined()
    fleet.launch({"w": {"agent": "claude", "task": model.script({"hold": threading.Event()})}})
    world.await_worker("w", attention="trust", host="a")
    until(lambda: "❯ No, exit" in world.ecc("logs", "w").stdout)
    world.ecc("report", "w", "--summary", "Nothing to do")
    assert world.await_worker("w", state="completed")["report"]["summary"] == "Nothing to do"


def test_secrets_seeds_and_the_callers_variables_stay_where_they_are(world, fleet):
    host = fleet.add("a")
    host.env["OWN_KEY"] = "the-hosts-own-value"
    host.join().await_joined()
    world.write(world.repo / "private.txt", "seeded-at-home\n")
    world.write(world.repo / "fixture.py", f"FAKE = '{TOKEN}'\n")
    world.git("add", "fixture.py")
    world.git("commit", "-qm", "A key that is committed already")
    world.write("token", TOKEN[::-1].replace("_phg", ""))
    leak = f"ghp_$(cat {world.root}/token)"
    tasks = {
        "a": f'echo "$MODE $PLAN_TOKEN $CALLERS $TEMPORAL_ADDRESS" $(ls) > seen.txt; echo key $OWN_KEY | tee own.txt; '
        f'echo {leak} > creds.txt; echo A=1 > .env.local; echo "x = 1" >> fixture.py',
        "b": f"echo {leak} >> app.py",
    }
    world.env["CALLERS"] = "callers-own-value"
    env = {"MODE": "test", "PLAN_TOKEN": "plans-own-value"}
    fleet.launch({name: {"launcherCommand": tasks[name], "env": env} for name in tasks}, seedPaths=["private.txt"])
    a, b = world.await_worker("a", state="completed"), world.await_worker("b", state="failed")

    tree = Path(a["worktree"])
    assert (tree / "seen.txt").read_text().split() == ["test", "app.py", "fixture.py", "notes.md"]
    assert world.git("status", "--porcelain", cwd=tree).split("\n") == [" M fixture.py", "?? seen.txt"]
    for name in (".env.local", "creds.txt", "own.txt", "PLAN_TOKEN", "private.txt"):
        assert name in a["warning"]
    assert "its edits to app.py hold a secret" in b["reason"]
    assert world.ecc("logs", "a").stdout == "key $OWN_KEY\n"
    travelled = _objects(world, fleet.remote)
    travelled += b"".join(file.read_bytes() for file in fleet.temporal.folder.glob("temporal.db*"))
    assert b"seen.txt" in travelled and b"PLAN_TOKEN" in travelled
    for secret in (
        "seeded-at-home",
        "callers-own-value",
        "plans-own-value",
        "the-hosts-own-value",
        (world.root / "token").read_text(),
    ):
        assert secret.encode() not in travelled


def test_a_failure_a_check_and_a_missing_agent_are_told_at_home(world, fleet):
    fleet.join("a", slots=3)
    fleet.launch(
        {
            "exits": "echo half > half.txt; seq 100000; echo out of space; exit 3",
            "checked": {"launcherCommand": "true", "check": "test -f missing"},
            "agent": {"agent": "codex"},
        }
    )
    found = {worker["name"]: worker for worker in world.json("wait", "s", code=2)["workers"]}
    assert (found["exits"]["exitCode"], found["exits"]["lastLines"][-1]) == (3, "out of space")
    assert Path(found["exits"]["worktree"], "half.txt").exists()
    assert "output is left out" in world.ecc("logs", "exits").stdout
    assert found["checked"]["reason"].startswith("its check")
    assert "on a: " in found["agent"]["reason"] and "`codex` is not on the PATH" in found["agent"]["reason"]


def test_changes_made_at_home_meanwhile_are_set_aside(world, fleet):
    fleet.join("a")
    tree = Path(fleet.launch({"w": "echo one > app.py; read -r _; echo two > app.py"})["w"]["worktree"])
    until(lambda: world.git("status", "--porcelain", cwd=tree) == " M app.py", "its edit to come home")
    until(lambda: "snapshot" in (event["kind"] for event in world.events()), "that to be recorded")
    world.write(tree / "app.py", "mine\n")
    world.write(tree / "added.txt", "mine too\n")
    world.ecc("send", "w", "go")
    ref = world.await_worker("w", state="completed")["warning"].split()[-1]
    assert ((tree / "app.py").read_text(), world.git("show", f"{ref}:app.py")) == ("two\n", "mine")
    assert ((tree / "added.txt").exists(), world.git("show", f"{ref}:added.txt")) == (False, "mine too")


def test_a_moved_key_travels_but_work_that_is_not_whole_is_not_merged_and_a_leftover_secret_is_not_sent(world, fleet):
    fleet.join("a")
    world.write(world.repo / "fixture.py", f"FAKE = '{TOKEN}'\n")
    world.git("add", "fixture.py")
    world.git("commit", "-qm", "A key that is committed already")
    fleet.launch(
        {
            "mover": {"launcherCommand": "mv fixture.py moved.py", "autoMerge": True},
            "partial": {"launcherCommand": "echo A=1 > .env.local; touch other", "autoMerge": True},
            "here": {"launcherCommand": "echo leftover-value > .env.local", "host": "local"},
            "after": {"launcherCommand": "true", "dependsOn": ["here"]},
            "commits": {"launcherCommand": f"cp fixture.py k; {COMMIT} k; git rm k; {COMMIT} gone", "host": "local"},
            "later": {"launcherCommand": "true", "dependsOn": ["commits"]},
        }
    )
    world.await_worker("mover", merged=True)
    assert (world.repo / "moved.py").exists()
    world.await_worker("partial", state="completed", attention="conflict")
    until(lambda: str(world.workers()["after"]["reason"]).startswith("not sent: .env.local in "))
    until(lambda: str(world.workers()["later"]["reason"]).startswith("not sent: k in "))
    assert "leftover-value" not in world.git("log", "--all", "--patch", cwd=fleet.remote)


def test_commits_that_hold_a_secret_stay_on_the_host_and_the_rest_of_their_work_comes_home(world, fleet):
    (host,) = fleet.join("a", slots=3)
    world.write("token", TOKEN)
    world.write("lock", f'"integrity": "sha512-{base64.b64encode(hashlib.sha512().digest()).decode()}"\n')
    first, leak = f"cp {world.root}/lock lock; {COMMIT} Clean", f"cp {world.root}/token key"
    tasks = {
        "kept": f"{first}; {leak}; touch other; {COMMIT} Leak",
        "undone": f"{first}; {leak}; {COMMIT} Leak; rm key; touch other; {COMMIT} Undo",
        "said": f"{first}; touch other; {COMMIT} $(cat {world.root}/token)",
    }
    fleet.launch(tasks, autoMerge=True)
    found = {worker["name"]: worker for worker in world.json("wait", "s", code=2)["workers"]}

    assert "its edits to key hold a secret" in found["kept"]["reason"]
    assert [found[name]["state"] for name in tasks] == ["failed", "completed", "completed"]
    for worker in found.values():
        assert "left on a, and saved there: the commits from " in worker["warning"] and not worker["merged"]
        assert world.git("log", "--format=%s", cwd=worker["worktree"]) == "Clean\nStart"
        assert world.git("status", "--porcelain", cwd=worker["worktree"]) == "?? other"
    assert TOKEN.encode() not in _objects(world, fleet.remote)
    until(lambda: not host.workers())
    (clone,) = host.state.glob("host/clones/*/*/.git")
    assert host.git("log", "--all", "--patch", cwd=clone).count(f"+{TOKEN}") >= 2
    host.ecc("gc", "--saved", "--force")
    assert host.git("for-each-ref", "refs/heads/orchestrator-*", "refs/ecc", cwd=clone) == ""


def test_the_list_draining_and_waiting_for_a_host(world, fleet):
    def listed():
        return [(one["name"], one["state"], one["freeSlots"]) for one in world.json("host", "list")["hosts"]]

    assert "No hosts" in world.ecc("host", "list").stdout
    fleet.launch({"first": ECHO, "unwanted": ECHO})
    world.await_worker("first", state="starting", reason="waiting for a host", host=None)
    world.ecc("down", "unwanted", "--force")
    (host,) = fleet.join("a")
    until(lambda: listed() == [("a", "up", 1)])

    world.ecc("host", "drain", "A")
    until(lambda: listed() == [("a", "draining", 0)])
    fleet.launch({"any": "true", "named": {"launcherCommand": "true", "host": "a"}}, "t")
    world.await_worker("named", reason="waiting for a slot")
    fleet.join("b")
    world.await_worker("any", state="completed", host="b")
    world.await_worker("first", state="running")
    assert list(host.workers()) == ["first"]
    world.ecc("host", "drain", "a", "--undo")
    world.await_worker("named", state="completed", host="a")

    assert "has joined already" in host.refused("host", "join", "--name", "z", "--slots", "1")
    assert 'another machine has joined as "a"' in world.refused("host", "join", "--name", "a", "--slots", "1")
    assert "still in touch" in world.refused("host", "forget", "a")
    assert 'no host named "z"' in world.refused("host", "drain", "z")


def test_a_tasks_history_does_not_grow_with_its_output_snapshots_or_messages(world, fleet):
    def length():
        listed = fleet.temporal.run("workflow", "list", "--query", "WorkflowType='EccTask'", "-o", "json")
        name = json.loads(listed.stdout)[0]["execution"]["workflowId"]
        return len(json.loads(fleet.temporal.run("workflow", "show", "-w", name, "-o", "json").stdout)["events"])

    fleet.join("a")
    fleet.launch({"w": ECHO})
    world.await_worker("w", state="running")
    before = length()
    for number in range(3):
        world.ecc("send", "w", f"message {number}")
        until(lambda number=number: f"message {number}" in world.ecc("diff", "w").stdout)
    assert length() == before < 20


def test_forced_files_and_a_branch_that_was_left_come_home_and_what_cannot_is_named(world, fleet):
    fleet.join("a", slots=3)
    commit = "git add . && git commit -qm"
    tasks = {
        "forced": "cat node_modules/k && exit; mkdir node_modules; echo k > node_modules/k; git add -f node_modules/k",
        "strayed": f"touch one && {commit} one && git checkout -qb other HEAD~ && touch two && {commit} two",
        "nested": "echo x >> app.py; git stash -q; git init -q sub; touch sub/n",
    }
    preview = world.ecc("run", world.plan(tasks, host="a", hostRemote="carrier"), "--dry-run").stdout
    assert "forced would go to a, through the remote carrier" in preview
    fleet.launch(tasks)
    strayed = world.await_worker("strayed", state="failed")
    subjects = [
        world.git("log", "-1", "--format=%s", tip, cwd=strayed["worktree"]) for tip in (strayed["branch"], "HEAD")
    ]
    assert subjects == ["one", "two"]
    assert world.await_worker("nested", state="completed")["warning"] == "left on a, and saved there: sub/, a stash"
    world.await_worker("forced", state="completed")
    world.ecc("restart", "forced")
    world.await_worker("forced", state="completed", restarts=1)
    world.ecc("merge", "forced")
    assert world.git("show", "main:node_modules/k") == "k"


def test_a_mistyped_host_is_named(world, fleet):
    fleet.launch({"w": "true"}, host="atic")
    world.await_worker("w", reason="no host named atic has joined; see `ecc host list`")
