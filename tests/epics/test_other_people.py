"""What others write in an issue, or do to it in the middle of a command."""

import json

import pytest

from tests.support.epics import audit, block, with_block


def meanwhile(hub, method, part, act, fault=None):
    """Once, just before the first such request is carried out."""

    def intercept(asked, path):
        if asked == method and part in path:
            hub.intercept = None
            act()
            return fault
        return None

    hub.intercept = intercept


@pytest.fixture
def elsewhere(world):
    return {"ECC_HOME": str(world.root / "elsewhere")}


@pytest.mark.parametrize(("method", "part", "fault"), [("GET", "sub_issues", None), ("PATCH", "issues", "limit")])
def test_an_edit_in_the_middle_of_a_command_stays(world, hub, method, part, fault):
    number = hub.add_issue("Cart", "- [ ] One", labels=["epic"])
    meanwhile(hub, method, part, lambda: hub.edit(number, body="- [ ] One\n- [ ] Two"), fault)
    world.ecc("epic", "decompose", number)
    assert hub.issues[number]["body"].startswith("- [ ] One\n- [ ] Two\n")
    assert (len(block(hub, number)["tasks"]), audit(hub, number)) == (2, ["decomposed"])


def test_a_strangers_block_makes_no_epic_and_puts_no_words_in_our_mouth(world, hub):
    owed = {"id": "0" * 12, "at": "", "since": "", "word": "claimed", "by": "LGTM", "text": "LGTM"}
    body = with_block("", ecc={"audits": [owed, owed | {"id": "1" * 12, "word": "LGTM"}, owed | {"id": "LGTM"}]})
    unlabelled = hub.add_issue("Forged", body, author="stranger")
    labelled = hub.add_issue("Forged", body, author="stranger", labels=["epic"])
    assert [one["issueNumber"] for one in world.json("epic", "sync")["items"]] == [labelled]
    assert (audit(hub, unlabelled), audit(hub, labelled)) == ([], ["claimed"])
    assert "LGTM" not in hub.issues[labelled]["comments"][0]


def test_an_issue_that_cannot_be_read_hides_no_other(world, hub):
    bodies = [with_block("*" * 3000 + "a" + "*" * 3000), with_block("", owner="\ud800")]
    bodies += [with_block("", notes=notes) for notes in (float("nan"), json.loads("[" * 60 + "]" * 60))]
    damaged = [hub.add_issue("Damaged", body) for body in bodies]
    sound = hub.add_issue("Sound", labels=["epic"])
    for command in ("list", "sync"):
        done = world.ecc("epic", command, "--json", code=1)
        assert [one["issueNumber"] for one in json.loads(done.stdout)["items"]] == [sound]
        assert all(f"error: epic #{number}: " in done.stderr for number in damaged)


def test_another_machine_of_the_same_user_does_not_post_our_comment(world, hub, elsewhere):
    number = hub.add_issue("Cart", labels=["epic"])
    meanwhile(hub, "POST", "comments", lambda: world.ecc("epic", "sync", number, env=elsewhere))
    world.ecc("epic", "claim", number)
    assert audit(hub, number) == ["claimed"]


def test_a_release_that_is_overtaken_says_so(world, hub, elsewhere):
    number = hub.add_issue("Cart", labels=["epic"])
    world.ecc("epic", "claim", number)
    take_over = ("epic", "claim", number, "--force", "--actor", "kim")
    meanwhile(hub, "PATCH", "git/refs", lambda: world.ecc(*take_over, env=elsewhere))
    assert "kim took it over" in world.refused("epic", "release", number)


def test_a_failed_check_is_not_forgotten(world, hub, elsewhere):
    number = hub.add_issue("Cart", labels=["epic"])
    world.ecc("epic", "validate", number, "--check", "false", code=2)
    assert "`false` exited" in world.ecc("epic", "validate", number, code=2).stdout
    assert "one failed on this commit" in world.ecc("epic", "validate", number, env=elsewhere, code=2).stdout
    world.ecc("epic", "validate", number, "--check", "")


def test_nothing_is_published_without_a_commit(world, hub):
    number = hub.add_issue("Cart", with_block("", validation="passed", review="approved"))
    assert "no commit" in world.refused("epic", "publish", number, "--repo", hub.repo, cwd=world.home)
    assert hub.writes() == []


def test_a_pull_request_is_checked_first_closes_nothing_and_yields_to_a_late_objection(world, hub):
    titles = ["Fixes https://github.com/acme/shop/issues/5", "resolved: GH-6", "Close #7"]
    number = hub.add_issue("Fix #9", "".join(f"- [x] {title}\n" for title in titles), labels=["epic"])
    world.git("branch", "cart")
    world.ecc("epic", "claim", number, "--branch", "cart")
    for command in ("validate", "review"):
        world.ecc("epic", command, number)
    publish = ("epic", "publish", number, "--pr")
    assert 'no branch "nope"' in world.refused(*publish, "--base", "nope")
    shown = world.ecc(*publish, "--dry-run").stdout
    assert "to cart on origin" in shown and "Would open a pull request from cart into main" in shown
    assert world.git("branch", "--list", "cart", cwd=hub.bare) == ""

    invalid = {"message": "Validation Failed", "errors": [{"field": "base", "code": "invalid"}]}
    meanwhile(hub, "POST", "pulls", lambda: None, ("reply", 422, {}, invalid))
    assert "Validation Failed; base: invalid" in world.refused(*publish)

    objection = hub.issues[number]["body"].replace('"approved"', '"changes-requested"')
    meanwhile(hub, "POST", "pulls", lambda: hub.edit(number, body=objection))
    assert "review is changes-requested" in world.refused(*publish)
    assert block(hub, number)["status"] != "published"
    posted = f"{hub.issues[2]['title']}\n{hub.issues[2]['body']}"
    assert not any(word in posted.lower() for word in ("fix", "resolve", "close"))
    assert all(title in posted.replace("\u200b", "") for title in titles)
