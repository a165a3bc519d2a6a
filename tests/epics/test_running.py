"""`ecc epic run`, with real workers."""

import re

from tests.support.epics import CART, audit, block, counts
from tests.support.world import ECC, until

WORK = "cp {task_file} {worker_slug}.txt; ls > {worker_slug}.saw"
GATED = "until [ -e ~/go ]; do sleep 0.05; done; " + WORK


def test_an_epic_goes_from_available_to_published(world, hub, claude, model):
    world.ecc("epic", "list")
    assert counts(world) == {}
    first, second = (model.script({"write": (f"{name}.py", "code\n")}, {"text": "Done."}) for name in ("model", "form"))
    number = hub.add_issue("Cart", "## Tasks\n- [ ] Model\n- [x] Design", labels=["epic"])
    needed = hub.add_issue("Model", first, parent=number)
    hub.add_issue("Form", f"{second}\n\nDepends on #{needed}", parent=number)
    world.ecc("epic", "sync")
    assert counts(world) == {"total": 1, "available": 1}
    ran = world.json("epic", "run", number, "--headless", "--check", "test -e model.py", "--force")
    assert [task["done"] for task in ran["tasks"]] == [True] * 3
    assert hub.issues[number]["body"].startswith("## Tasks\n- [x] Model\n- [x] Design")
    assert counts(world) == {"total": 1, "claimed": 1}
    assert {item["status"] for item in world.json("work-items")["items"] if "-task-" in item["id"]} == {"done"}
    assert world.json("epic", "validate", number)["validations"][2]["detail"] == "`test -e model.py` passed"
    assert counts(world) == {"total": 1, "validated": 1}
    world.ecc("epic", "review", number, "--review", "changes-requested", "--note", "Rename it")
    assert counts(world) == {"total": 1, "blocked": 1}
    world.ecc("epic", "review", number)
    assert counts(world) == {"total": 1, "ready": 1}
    assert world.git("branch", "--list", "epic-1", cwd=hub.bare) == ""
    published = world.json("epic", "publish", number, "--pr")
    assert counts(world) == {"total": 1, "published": 1}
    assert world.git("rev-parse", "epic-1", cwd=hub.bare) == published["commit"]
    assert {"model.py", "form.py"} <= set(world.git("ls-tree", "--name-only", "epic-1", cwd=hub.bare).split())
    assert (hub.issues[4]["pull"]["head"], hub.issues[4]["pull"]["base"]) == ("epic-1", "main")
    assert "(closes #3)" in hub.issues[4]["body"] and published["pullRequest"] in hub.issues[number]["comments"][-1]
    assert audit(hub, number) == [
        *["synced", "claimed", "decomposed", "task landed", "task landed"],
        *["validated", "reviewed", "reviewed", "published"],
    ]
    assert (world.git("log", "--format=%s", "main"), world.json("status")["readiness"]["status"]) == ("Start", "ok")
    assert hub.token.encode() not in b"".join(file.read_bytes() for file in world.state.glob("s*.*") if file.is_file())


def test_the_operator_sees_the_plan_first_and_its_text_is_never_run(world, hub):
    title = "$(touch ~/ran) `touch ~/ran`; {task_file} \x1b[2J"
    number = hub.add_issue("Cart", f"Shown <!-- hidden orders -->\n- [ ] {title}", labels=["epic"])
    run = ("epic", "run", number, "--command", "echo {worker_name}; " + WORK)
    shown = world.refused(*run)
    assert "$(touch ~/ran)" in shown and "\x1b" not in shown and "--force" in shown
    assert "Command: echo {worker_name}" in shown and "Check: none" in shown
    plan = re.search(r"--approve ([0-9a-f]{32}) ", shown)[1]
    assert "no longer" in world.refused(*run, "--check", "true", "--approve", plan)
    assert world.json(*run, "--dry-run")["plan"]["id"] == plan
    hub.edit(number, body=hub.issues[number]["body"] + " and more")
    newer = re.search(r"then --approve (\w+)", world.refused(*run, "--approve", plan))[1]
    assert (hub.writes(), world.workers(), world.branches()) == ([], {}, ["main"])
    world.ecc(*run, "--approve", newer)
    (worker,) = world.workers()
    told = world.git("show", f"epic-1:{worker}.txt")
    assert "$(touch ~/ran)" in told and "Shown" in told and "hidden" not in told
    assert not (world.home / "ran").exists()


def test_a_run_that_is_killed_or_needs_the_operator_is_taken_up_again(world, hub):
    outside = hub.add_issue("Outside")
    number = hub.add_issue("Cart", CART + f"- [ ] Ship (after #{outside})\n- [ ] Tell (after Ship)", labels=["epic"])
    gated = 'until [ -e ~/go ]; do sleep 0.05; done; [ "$ECC_WORKER" != add-the-form ] || [ -e ~/mended ] || exit 3; '
    run = ("epic", "run", number, "--command", gated + WORK)
    following = world.spawn(ECC, *run, "--force")
    world.await_worker("add-the-model", state="running")
    following.kill()
    following.communicate()
    world.write(world.home / "go", "")
    world.await_worker("add-the-form", state="failed")
    again = world.ecc(*run, code=2)
    assert f'"Ship", because it needs #{outside}' in again.stderr and "add-the-form is failed" in again.stdout
    assert "`ecc restart shop-epic-2/add-the-form`" in again.stdout
    assert [task["done"] for task in block(hub, number)["tasks"]] == [True, False, True, False, False]
    world.write(world.home / "mended", "")
    world.ecc("restart", "add-the-form")
    hub.edit(outside, state="closed")
    world.ecc(*run, "--force")
    assert "add-the-model.txt" in world.git("show", "epic-2:add-the-form.saw")
    assert "ship.txt" in world.git("show", "epic-2:tell.saw")
    assert audit(hub, number) == ["claimed", "decomposed", *["task landed"] * 4]


def test_one_who_has_lost_the_claim_ticks_nothing(world, hub):
    number = hub.add_issue("Cart", "- [ ] One", labels=["epic"])
    following = world.spawn(ECC, "epic", "run", number, "--force", "--command", GATED)
    until(world.workers)
    world.ecc("epic", "claim", number, "--force", "--actor", "kim", env={"ECC_HOME": str(world.root / "kim")})
    world.write(world.home / "go", "")
    assert "not claimed here, but by kim" in following.communicate()[1]
    assert "- [ ] One" in hub.issues[number]["body"]


def test_nothing_starts_while_a_dependency_is_open_or_on_the_main_branch(world, hub):
    number = hub.add_issue("Cart", CART, labels=["epic"], blocked_by=[hub.add_issue("Needed")])
    assert "depends on #1" in world.ecc("epic", "run", number, "--force", code=2).stderr
    hub.edit(1, state="closed")
    assert "straight on main" in world.refused("epic", "run", number, "--force", "--branch", "main")
    assert "not on the PATH" in world.refused("epic", "run", number, "--force", "--agent", "codex")
    assert (hub.writes(), world.workers(), world.branches()) == ([], {}, ["main"])
    world.git("branch", "epic-2")
    assert 'no commit "nope"' in world.refused("epic", "run", number, "--force", "--command", WORK, "--base", "nope")
    world.script("codex", "")
    settings = world.json("epic", "run", number, "--dry-run", "--agent", "codex", "--headless")["plan"]["settings"]
    assert settings == {"agent": "codex", "mode": "headless", "permissions": "edit", "check": "none"}
    assert hub.writes() == []


def test_ticks_are_not_trusted_without_their_work(world, hub):
    number = hub.add_issue("Cart", "- [ ] One", labels=["epic"])
    run = ("epic", "run", number, "--force", "--command", WORK)
    world.ecc(*run)
    assert "epic-1 has work that is not on GitHub" in world.ecc("epic", "release", number).stderr
    world.git("clone", "-q", hub.bare, clone := world.root / "clone")
    other = {"cwd": clone, "env": {"ECC_HOME": str(world.root / "other")}}
    assert "neither here nor on GitHub" in world.refused(*run, "--repo", hub.repo, **other)
    world.git("push", "-q", "origin", "main:refs/heads/epic-1")
    for command in (run, ("epic", "validate", number)):
        assert "neither here nor on GitHub" in world.refused(*command, "--repo", hub.repo, **other)
    assert (block(hub, number)["status"], world.branches(clone)) == ("available", ["main"])
    world.git("push", "-q", "origin", "epic-1")
    assert "warning" not in world.ecc("epic", "release", number).stderr
    world.ecc(*run, "--repo", hub.repo, **other)
    assert "One" in world.git("show", "epic-1:one.txt", cwd=clone)


def test_a_task_that_changed_nothing_is_not_ticked_and_an_unticked_one_is_run_again(world, hub):
    number = hub.add_issue("Cart", "- [ ] One", labels=["epic"])
    command = f"git commit -q --allow-empty -m Nothing; [ ! -e ~/able ] || {{ {WORK}; }}"
    run = ("epic", "run", number, "--force", "--command", command)
    idle = world.ecc(*run, code=2)
    assert "one made no changes" in idle.stdout and "landed on" not in idle.stderr
    assert "- [ ] One" in hub.issues[number]["body"]
    world.write(world.home / "able", "")
    world.ecc("restart", "shop-epic-1/one")
    world.ecc(*run)
    hub.edit(number, body=hub.issues[number]["body"].replace("[x]", "[ ]"))
    assert "one-2 landed" in world.ecc(*run).stderr
    assert "- [x] One" in hub.issues[number]["body"]


def test_only_a_task_that_still_reads_the_same_is_ticked(world, hub):
    before = "### Backend\n- [ ] Write tests\n- [ ] C# bindings\n- [ ] Modle\n- [ ] Form\n- [ ] Gone\n- [ ] Twin\n"
    after = (
        "### Frontend\n- [ ] Write tests\n### Backend\n- [{0}] Write tests\n- [ ] C++ bindings\n- [{0}] C# bindings\n"
        "- [ ] Model\n- [ ] Form\n  In red.\n- [ ] Twin\n- [ ] Twin\n- [ ] #999\n"
    )
    number = hub.add_issue("Cart", before, labels=["epic"])
    run = ("epic", "run", number, "--command", GATED)
    following = world.spawn(ECC, *run, "--force")
    until(world.workers)
    hub.edit(number, body=hub.issues[number]["body"].replace(before, after.format(" ")))
    world.write(world.home / "go", "")
    said = following.communicate()[0]
    assert following.returncode == 2 and hub.issues[number]["body"].startswith(after.format("x"))
    assert re.findall(r'"Backend: (\w+)" landed, but was not ticked: (\w+)', said) == [
        *[(title, "it") for title in ("Modle", "Form", "Gone")],
        ("Twin", "another"),
    ]
    plan = world.json(*run, "--dry-run")["plan"]
    assert [task["title"] for task in plan["tasks"]] == ["Write tests", "C++ bindings", "Model", "Form"]
    assert list(plan["waiting"]) == ["Backend: Twin", "Backend: #999"]


def test_workers_and_the_check_get_no_github_token(world, hub):
    number = hub.add_issue("Cart", "- [ ] One", labels=["epic"])
    tokens = {"GITHUB_TOKEN": "two-token", "GH_ENTERPRISE_TOKEN": "3-token", "GITHUB_ENTERPRISE_TOKEN": "4-token"}
    env = tokens | {"COPY": hub.token, "OTHER": "kept"}
    world.ecc("epic", "run", number, "--force", "--command", "env > ~/worker; touch done", env=env)
    world.ecc("epic", "validate", number, "--check", "env > ~/check", env=env)
    seen = [(world.home / name).read_bytes() for name in ("worker", "check")]
    assert all(b"OTHER=kept" in variables for variables in seen)
    seen += [file.read_bytes() for file in world.state.rglob("*") if file.is_file()]
    assert not [token for token in (hub.token, *tokens.values()) if token.encode() in b"".join(seen)]


def test_a_worker_that_was_torn_down_gets_no_github_token_either(world, hub):
    number = hub.add_issue("Cart", "- [ ] One", labels=["epic"])
    world.ecc("epic", "run", number, "--force", "--command", "env > ~/worker; echo $$ > done")
    (worker,) = world.workers()
    env = {"GH_TOKEN": hub.token, "COPY": hub.token, "OTHER": "kept"}
    world.ecc("down", worker)
    world.ecc("merge", worker, "--into", "main", "--check", "env > ~/check", env=env)
    world.ecc("restore", worker, env=env)
    world.ecc("restart", worker, env=env)
    until(lambda: b"OTHER=kept" in (world.home / "worker").read_bytes())
    seen = [(world.home / name).read_bytes() for name in ("worker", "check")]
    assert all(b"OTHER=kept" in variables and hub.token.encode() not in variables for variables in seen)
