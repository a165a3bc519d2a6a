"""`ecc work-items sync-github`, and the client beneath it."""

import functools
import json
import sqlite3
import time
from contextlib import closing

import pytest

from ecc_orch.github.access import repository
from ecc_state.errors import EccError
from tests.support.github_server import GitHubServer
from tests.support.world import PEER

SYNC = ("work-items", "sync-github")


def items(world):
    return {
        item["id"].removeprefix("github-acme-shop-"): item
        for item in world.json("work-items", "--limit", 9999)["items"]
    }


def test_items_are_eccs_except_for_the_owner(world, hub):
    hub.add_issue("A bug", labels=["bug"])
    hub.add_pull("Clean")
    hub.add_pull("Clashing", head="other", mergeable_state="dirty")
    ours = world.json(*SYNC)

    def as_gh(number, **more):
        item = next(item for item in ours["items"] if item["sourceId"] == str(number))
        seen = {"number": number, "title": hub.issues[number]["title"], "author": {"login": "lee"}, "url": item["url"]}
        return seen | {"updatedAt": item["metadata"]["sourceUpdatedAt"], **more}

    pulls = [
        as_gh(2, mergeStateStatus="CLEAN", headRefName="topic"),
        as_gh(3, mergeStateStatus="DIRTY", headRefName="other"),
    ]
    world.write("pr.json", json.dumps(pulls))
    world.write("issue.json", json.dumps([as_gh(1, labels=[{"name": "bug"}])]))
    world.script("gh", f"cat {world.root}/$1.json")
    theirs = json.loads(world.run("node", PEER / "work-items.js", "sync-github", "--repo", hub.repo, "--json").stdout)
    assert theirs.keys() <= ours.keys()
    for mine, eccs in zip(ours["items"], theirs["items"], strict=True):
        unlike = {"owner": None, "metadata": eccs["metadata"] | {"author": "lee"}}
        assert mine == eccs | unlike | {key: mine[key] for key in ("createdAt", "updatedAt")}

    from_ecc = {"ECC_HOME": str(world.root / "other")}  # which imports ECC's rows, with the author as owner
    assert [item["owner"] for item in world.json(*SYNC, env=from_ecc)["items"]] == [None] * 3


def test_claims_stay_and_only_what_github_closed_is_closed(world, hub):
    claimed, closed, deleted, _ = (hub.add_issue(title) for title in "abcd")
    world.ecc(*SYNC)
    world.ecc("work-items", "claim", f"github-acme-shop-issue-{claimed}", "--owner", "lee", "--as", "human")
    hub.edit(claimed, title="Renamed")
    hub.edit(closed, state="closed")
    hub.delete(deleted)
    assert f"issue-{deleted} is no longer on GitHub" in world.ecc(*SYNC, "--limit", 1).stderr
    world.ecc(*SYNC)
    found = items(world)
    assert [found[f"issue-{n}"]["status"] for n in (1, 2, 3, 4)] == ["in-progress", "closed", *["needs-review"] * 2]
    assert (found["issue-1"]["owner"], found["issue-1"]["title"]) == ("lee", "Issue #1: Renamed")
    assert found["issue-1"]["metadata"]["assigneeKind"] == "human"
    hub.edit(closed, state="open")
    world.ecc(*SYNC)
    assert items(world)["issue-2"]["status"] == "needs-review"
    assert hub.writes() == []


def test_a_failed_page_is_an_error_and_changes_nothing(world, hub):
    hub.page_size = 30
    for number in range(130):
        hub.add_issue(f"Issue {number}")
    assert world.json(*SYNC)["issueCount"] == 130
    before = items(world)
    hub.edit(1, state="closed")
    hub.intercept = lambda _, path: "500" if "&page=3" in path or "?page=3" in path else None
    assert "500" in world.refused(*SYNC)
    assert items(world) == before


def test_5000_items_take_a_request_for_each_hundred_and_a_second_sync_writes_nothing(world, hub):
    for number in range(4980):
        hub.add_issue(f"Issue {number}")
    pulls = [hub.add_pull(f"Pull {number}", head=f"topic-{number}") for number in range(20)]

    def statuses():
        hub.requests.clear()
        return world.json(*SYNC), [request.status for request in hub.requests]

    assert statuses()[1] == [200] * (50 + 20)
    with closing(sqlite3.connect(world.state / "state.db")) as watcher:
        version = watcher.execute("PRAGMA data_version").fetchone()
        assert statuses()[1] == [304] * 49 + [200]
        assert watcher.execute("PRAGMA data_version").fetchone() == version
    hub.edit(pulls[0], draft=True)
    newest = hub.add_issue("On a page of its own")
    synced, seen = statuses()
    assert (synced["changed"], len(seen)) == (
        [f"github-acme-shop-pr-{pulls[0]}", f"github-acme-shop-issue-{newest}"],
        52,
    )
    for number in range(1, 1001):
        hub.edit(number, state="closed")
    synced, seen = statuses()
    assert (synced["closedCount"], len(seen)) == (1000, 41 + 10)


def test_a_rate_limit_is_waited_out_and_local_commands_show_what_they_have(world, hub):
    for number in range(30):
        hub.add_issue(f"Cart {number}", labels=["epic"])
    world.ecc("epic", "list")

    def limited_until(reset):
        headers = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(reset)}
        return ("reply", 403, headers, {"message": "API rate limit"}) if time.time() < reset else None

    hub.intercept = lambda *_: limited_until(int(time.time()) + 600)
    listed = world.json("epic", "list")
    assert (listed["stale"], listed["count"]) == (True, 30)
    hub.requests.clear()
    assert "Stale: GitHub's rate limit lasts until" in world.ecc("status").stdout
    world.ecc("work-items")
    world.ecc("epic", "list", "--cached")
    assert hub.requests == []
    soon = functools.cache(lambda: int(time.time()) + 3)  # counted from the first request
    hub.intercept = lambda *_: limited_until(soon())
    assert "waiting" in world.ecc(*SYNC).stderr
    assert [request.status for request in hub.requests] == [403, 304]
    assert "Stale" not in world.ecc("status").stdout


def test_an_enterprise_server_and_the_token_of_gh(world):
    with GitHubServer(prefix="/api/v3") as hub:
        hub.missing = {"sub_issues", "dependencies"}
        number = hub.add_issue("Cart", "- [ ] One", labels=["epic"])
        world.git("remote", "add", "origin", f"https://me:hunter2@git.example.com/{hub.repo}.git")
        assert "GITHUB_API_URL=https://git.example.com/api/v3" in world.refused(*SYNC)
        world.env["GITHUB_API_URL"] = hub.url
        assert "gh auth login" in world.refused(*SYNC)
        assert "401" in world.refused(*SYNC, env={"GITHUB_TOKEN": "wrong"})
        world.script("gh", f'[ "$*" = "auth token --hostname {hub.url.split("/")[2]}" ] && echo {hub.token}')
        assert world.json(*SYNC)["issueCount"] == 1
        assert len(world.json("epic", "decompose", number)["children"]) == 1
        world.ecc("epic", "claim", number)
        assert "has no sub-issues" in world.refused("epic", "decompose", number, "--sub-issues")
        assert len(hub.issues) == 1
        assert not [
            file for file in world.state.rglob("*") if file.is_file() and hub.token.encode() in file.read_bytes()
        ]


@pytest.mark.parametrize(
    "given",
    ["acme/my.shop", "https://github.com/acme/my.shop.git/", "git@github.com:acme/my.shop.git", "work:acme/my.shop",
     "ssh://git@ssh.github.com:443/acme/my.shop"],
)  # fmt: skip
def test_ways_to_name_a_repository(given, monkeypatch):
    monkeypatch.delenv("GITHUB_API_URL", raising=False)
    assert repository(given) == "acme/my.shop"


@pytest.mark.parametrize("given", ["shop", "acme/..", "../x", "a/b/c", "a/b?x=1", ""])
def test_what_names_no_repository_is_refused(given):
    with pytest.raises(EccError, match="no GitHub repository"):
        repository(given)
