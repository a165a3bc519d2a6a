"""The epic commands, short of running workers."""

from tests.support.epics import CART, audit, block, counts, with_block
from tests.support.forked import forked_ecc
from tests.support.world import until


def home(world, name):
    return {"ECC_HOME": str(world.root / name)}


def test_sync_touches_only_epics_keeps_their_text_and_then_writes_nothing(world, hub):
    for number in range(40):
        hub.add_issue(f"Other {number}", "- [ ] Not an epic's")
    text = "Mine, with \r\nCRLF and `code`.  "
    labelled = hub.add_issue("Labelled", text, labels=["Epic", "ui"])
    body = with_block("Before", status="claimed", owner="lee", later={"key": 1}) + "\nAfter"
    from_ecc = hub.add_issue("ECC's", body, labels=["coordination:available"])
    assert world.json("epic", "sync", "--dry-run")["count"] == 2
    assert (hub.writes(), counts(world)) == ([], {})
    world.ecc("epic", "sync")
    assert {request.path.split("/")[5] for request in hub.writes()} == {str(labelled), str(from_ecc)}
    assert hub.issues[labelled]["body"].startswith(text + "\n\n<!-- ecc-coordination:start -->")
    assert hub.issues[labelled]["labels"] == ["Epic", "ui", "coordination:synced", "coordination:available"]
    assert hub.issues[from_ecc]["labels"] == ["Epic", "coordination:synced", "coordination:claimed"]
    assert hub.issues[from_ecc]["body"].endswith("-->\nAfter") and block(hub, from_ecc)["later"] == {"key": 1}
    assert counts(world) == {"total": 2, "available": 1, "claimed": 1}
    written, rows = len(hub.writes()), world.json("work-items")
    world.ecc("epic", "sync")
    assert (len(hub.writes()), world.json("work-items")) == (written, rows)
    assert audit(hub, labelled) == audit(hub, from_ecc) == ["synced"]
    hub.edit(labelled, state="closed")
    assert [one["issueNumber"] for one in world.json("epic", "list")["items"]] == [from_ecc]
    assert counts(world) == {"total": 1, "claimed": 1}


def test_what_is_no_sound_open_epic_is_never_edited(world, hub):
    broken = with_block("Text").replace('"epic"', "epic")
    cases = {
        hub.add_issue("Plain"): "not an epic",
        hub.add_pull("Pull"): "pull request",
        hub.add_issue("Closed", labels=["epic"], state="closed"): "is closed",
        hub.add_issue("Broken", broken): "block is not valid",
        hub.add_issue("Long", "x" * 65_000, labels=["epic"]): "epic #5: with its block, its body would be over",
        99: "no issue #99",
        "twelve": "not the number",
    }
    for number, cause in cases.items():
        assert cause in world.refused("epic", "claim", number)
    assert hub.writes() == []
    sound = hub.add_issue("Sound", labels=["epic"])
    errors = world.refused("epic", "sync")
    assert "epic #4: its coordination block is not valid" in errors and "epic #5: with its block" in errors
    assert (audit(hub, sound), hub.issues[4]["body"]) == (["synced"], broken)


def test_of_twenty_claimants_exactly_one_wins_each_round(world, hub):
    numbers = [hub.add_issue(f"Epic {number}", labels=["epic"]) for number in range(3)]
    for round_number in range(9):  # new refs first, and then released ones
        number, homes = numbers[round_number % 3], [home(world, f"home-{index}") for index in range(20)]
        before = len(audit(hub, number))
        racing = [forked_ecc(world, "epic", "claim", number, env=env) for env in homes]
        arrived = []

        def hold_until_all_have_looked(method, path, arrived=arrived):
            if method != "GET" and "/git/refs" in path:
                arrived.append(path)
                until(lambda: len(arrived) >= 20)

        hub.intercept = hold_until_all_have_looked
        for process in racing:
            process.start()
        for process in racing:
            process.join()
        codes = [process.exitcode for process in racing]
        assert sorted(codes) == [0] + [1] * 19
        assert audit(hub, number)[before:] == ["claimed"]
        assert not world.json("epic", "claim", number, env=homes[codes.index(0)])["changed"]
        world.ecc("epic", "release", number, env=homes[codes.index(0)])


def test_a_claim_is_taken_over_only_explicitly_and_on_record(world, hub):
    number = hub.add_issue("Cart", CART, labels=["epic"])
    assert world.json("epic", "claim", number, "--dry-run")["status"] == "claimed"
    assert hub.writes() == []
    claimed = world.json("epic", "claim", f"#{number}", "--actor", "@kim <b>", "--branch", "cart")
    assert (claimed["owner"], claimed["branch"], claimed["project"]["state"]) == ("@kim <b>", "cart", "in-progress")
    assert hub.issues[number]["comments"][0].split("\n")[:8] == [
        "ECC coordination claimed",
        "Repo: acme/shop",
        f"Issue: #{number}",
        "Status: claimed",
        "Owner: @\u200bkim &lt;b&gt;",
        "Branch: cart",
        "Validation: pending",
        "Review: not-requested",
    ]
    item = world.json("work-items", "show", f"github-acme-shop-epic-{number}")
    assert (item["source"], item["status"], item["owner"]) == ("github-epic", "in-progress", "@kim <b>")
    other = home(world, "other")
    for command in ("claim", "release"):
        assert "claimed by @kim" in world.refused("epic", command, number, env=other)
    assert world.json("epic", "claim", number, "--force", env=other)["owner"] == "dana"
    assert "Taken over from: @\u200bkim" in hub.issues[number]["comments"][1]
    for command in ("claim", "release"):
        assert "another machine" in world.refused("epic", command, number)
    assert world.json("epic", "release", number, env=other)["status"] == "available"
    assert "coordination:claimed" not in hub.issues[number]["labels"]
    assert audit(hub, number) == ["claimed", "claimed", "released"]

    by_ecc = hub.add_issue("ECC's", with_block("", status="claimed", owner="lee"))
    assert "claimed by lee" in world.refused("epic", "claim", by_ecc)
    further_on = hub.add_issue("ECC's", with_block("", status="validated", owner="kim"))
    assert "claimed by kim" in world.refused("epic", "claim", further_on)
    world.ecc("epic", "claim", hub.add_issue("Only its author's", with_block("", status="ready", owner="lee")))


def test_decompose_makes_work_items_with_dependencies_and_no_branch(world, hub):
    outside = hub.add_issue("Outside")
    checklist = "## Tasks\n- [ ] Model\n  With totals.\n- [ ] Form (after Model)\n- [ ] #3"
    body = f"Depends on #{outside}. Not like #99.\n\n{checklist}"
    number = hub.add_issue("Cart", body, labels=["epic"])
    api = hub.add_issue("API", f"See #{number}", parent=number)
    hub.add_issue("Docs", f"Blocked by #{outside}", parent=number, blocked_by=[api])
    assert len(world.json("epic", "decompose", number, "--dry-run")["children"]) == 4
    assert (hub.writes(), world.json("work-items")["totalCount"]) == ([], 0)
    done = world.json("epic", "decompose", number)
    prefix = f"github-acme-shop-epic-{number}-task-"
    assert (done["status"], done["dependencies"], world.branches()) == ("available", [outside], ["main"])

    def children():
        found = (item for item in world.json("work-items")["items"] if item["id"].startswith(prefix))
        return {
            item["id"].removeprefix(prefix): (
                item["status"],
                *(key.removeprefix(prefix) for key in item["metadata"]["dependsOn"]),
            )
            for item in found
        }

    wanted = {"model": ("open",), "form": ("open", "model"), "issue-3": ("open",), "issue-4": ("open", "issue-3")}
    assert children() == wanted
    assert "not claimed here" in world.refused("epic", "decompose", number, "--sub-issues")
    world.ecc("epic", "claim", number)
    assert "not claimed here" in world.refused("epic", "decompose", number, "--sub-issues", env=home(world, "other"))
    for _ in range(2):
        world.ecc("epic", "decompose", number, "--sub-issues")
    assert [hub.issues[child]["title"] for child in hub.issues[number]["sub_issues"]] == [
        "API",
        "Docs",
        "Model",
        "Form",
    ]
    assert "With totals." in hub.issues[5]["body"] and "Depends on #5" in hub.issues[6]["body"]
    assert (children(), audit(hub, number)) == (wanted, ["decomposed", "claimed", "decomposed"])
    world.ecc("work-items", "claim", f"{prefix}form", "--owner", "kim")
    hub.edit(api, state="closed")
    world.ecc("epic", "sync", number)
    assert children() == wanted | {"form": ("in-progress", "model"), "issue-3": ("done",)}
    hub.edit(number, body="- [ ] A (after 2)\n- [ ] B (after 1)")
    assert "in a circle" in world.refused("epic", "decompose", number)


def test_all_130_children_are_read_and_none_is_sent_again(world, hub):
    hub.page_size = 30
    number = hub.add_issue("Big", "\n".join(f"- [ ] Part {part}" for part in range(130)), labels=["epic"])
    for part in range(130):
        hub.add_issue(f"Part {part}", parent=number)
    world.ecc("epic", "claim", number)
    assert len(world.json("epic", "decompose", number, "--sub-issues")["children"]) == 130
    assert len(hub.issues) == 131
    assert not [request for request in hub.writes() if "sub_issue" in request.path]
    written = len(hub.writes())
    world.ecc("epic", "decompose", number, "--sub-issues")
    assert len(hub.writes()) == written
    before = world.json("work-items", "--limit", 200)
    hub.intercept = lambda _, path: "500" if "&page=3" in path or "?page=3" in path else None
    world.refused("epic", "decompose", number)
    assert world.json("work-items", "--limit", 200) == before


def test_an_agent_is_asked_for_the_breakdown_once(world, hub):
    tasks = '[{"title": "Model for @team", "name": "m", "detail": "# Totals"}, {"title": "Form", "dependsOn": ["m"]}]'
    world.script(
        "planner", f"""echo asked$GH_TOKEN >> ~/asked; echo '{{"summary": "x", "tasks": {tasks}}}' > $ECC_RESULT_FILE"""
    )
    world.configure('[agents.planner]\ncommand = "planner"')
    number = hub.add_issue("Cart", "We need a cart.", labels=["epic"])
    assert "planner would be asked" in world.ecc("epic", "decompose", number, "--agent", "planner", "--dry-run").stderr
    world.ecc("epic", "claim", number)
    for _ in range(2):
        model, form = world.json("epic", "decompose", number, "--agent", "planner", "--sub-issues")["children"]
    assert (form["title"], form["dependsOn"], form["issueNumber"]) == ("Form", [model["workItemId"]], 3)
    assert hub.issues[number]["body"].startswith("We need a cart.\n\n## Tasks\n\n- [ ] Model for @\u200bteam\n")
    assert ((world.home / "asked").read_text(), world.branches()) == ("asked\n", ["main"])


def test_publishing_needs_validation_and_review_of_the_same_commit(world, hub):
    needed, mentioned = hub.add_issue("Needed"), hub.add_issue("Mentioned")
    text = f"Depends on #{needed}; see #{mentioned}.\n- [ ] One"
    number = hub.add_issue("Cart", with_block(text, dependencies=[needed, mentioned]))
    world.git("switch", "-qc", "cart")
    world.ecc("epic", "claim", number, "--branch", "cart")
    world.write(world.repo / "cart.py", "uncommitted\n")
    validate = ("epic", "validate", number, "--check", "echo private; test -e cart.py")
    failed = world.json(*validate, code=2)
    assert [(one["check"], one["ok"]) for one in failed["validations"]] == [
        ("tasks", False),
        ("dependencies", False),
        ("check", False),
    ]
    assert failed["missingDependencies"] == [needed]
    assert "validation is failed" in world.refused("epic", "publish", number)
    hub.edit(needed, state="closed")
    hub.edit(number, body=hub.issues[number]["body"].replace("[ ]", "[x]"))
    world.git("add", "-A")
    world.git("commit", "-qm", "Cart")
    assert world.json(*validate)["status"] == "validated"
    assert "review is not-requested" in world.refused("epic", "publish", number)
    assert "worker cannot approve" in world.refused("epic", "review", number, env={"ECC_WORKER": "w"})
    assert world.json("epic", "review", number)["status"] == "ready"
    world.git("commit", "-q", "--allow-empty", "-m", "Slipped in")
    assert "validation was of" in world.refused("epic", "publish", number)
    world.ecc(*validate)
    assert "review was of" in world.refused("epic", "publish", number, "--pr")
    world.ecc("epic", "review", number)
    assert world.json("epic", "publish", number)["status"] == "published"
    assert world.git("branch", "--list", "cart", cwd=hub.bare) == ""
    assert (hub.issues[number]["state"], world.branches(), world.workers()) == ("open", ["cart", "main"], {})
    assert audit(hub, number) == ["claimed", "validation failed", *["validated", "reviewed"] * 2, "published"]


def test_unblock_waits_for_dependencies(world, hub):
    needed = hub.add_issue("Needed")
    waiting = hub.add_issue("Waiting", with_block("", status="blocked", validation="failed", dependencies=[needed]))
    free = hub.add_issue("Free", with_block("", status="blocked"))
    hub.add_issue("Objected to", with_block("", status="blocked", review="changes-requested"))
    assert world.json("epic", "unblock", waiting, code=2)["waitingFor"] == [f"#{needed}"]
    assert [one["issueNumber"] for one in world.json("epic", "unblock")["items"]] == [free]
    assert counts(world) == {"total": 3, "ready": 1, "blocked": 2}
    hub.edit(needed, state="closed")
    unblocked = world.json("epic", "unblock", waiting)
    assert (unblocked["status"], unblocked["validation"], audit(hub, waiting)) == ("ready", "pending", ["unblocked"])


def test_an_issues_url_names_it_and_dependencies_elsewhere_are_shown(world, hub):
    number = hub.add_issue("Cart", "Requires other/lib#8", labels=["epic"])
    shown = world.ecc("epic", "decompose", f"https://github.com/Acme/shop/issues/{number}#issuecomment-7").stdout
    assert "Depends on: other/lib#8" in shown
    assert "--repo acme/other" in world.refused("epic", "claim", f"https://github.com/acme/other/issues/{number}")
    assert hub.versions == {"2022-11-28"}


def test_a_repositorys_own_labels_and_marker(world, hub):
    settings = '\ufeff{"sectionMarker": "ours",\r\n"labels": {"epic": "big", "claimed": "taken"},'
    settings += '"review": {"required": false}, "x": 1}'
    world.write(world.repo / "config/github-native-coordination.json", settings)
    number = hub.add_issue("Cart", labels=["big"])
    world.ecc("epic", "claim", number)
    assert hub.issues[number]["labels"] == ["big", "coordination:synced", "taken"]
    assert hub.issues[number]["body"].startswith("<!-- ours:start -->")
    world.ecc("epic", "validate", number)
    world.ecc("epic", "publish", number)
    assert "taken" not in hub.issues[number]["labels"]


def test_the_supervisor_refreshes_a_claimed_epic_and_only_reads(world, hub):
    number, _ = (hub.add_issue(title, labels=["epic"]) for title in ("Cart", "Other"))
    world.configure("[supervisor]\nepicRefreshSeconds = 0.5")
    world.ecc("epic", "claim", number)
    hub.requests.clear()
    world.ecc("supervisor", "start")
    hub.edit(number, body=with_block("", status="blocked", owner="dana"))
    until(lambda: counts(world) == {"total": 1, "blocked": 1})
    assert hub.writes() == []
    assert not [file for file in world.state.rglob("*") if file.is_file() and hub.token.encode() in file.read_bytes()]
