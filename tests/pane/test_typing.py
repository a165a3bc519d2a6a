"""Typing while the page changes: no word is lost, and none acts as a key."""

from playwright.sync_api import expect

from tests.pane.controls import ECHO, press, row
from tests.support.pipeline import Pipeline
from tests.support.world import until


def test_words_for_a_worker_that_is_torn_down_reach_no_other(world, page):
    world.launch({"a": ECHO, "b": ECHO})
    expect(page.locator(".worker", has_text="running")).to_have_count(2)
    name = page.locator(".detail h2").inner_text()
    page.keyboard.type("splease ")
    world.ecc("down", name, "--force")
    expect(page.locator(".detail")).to_contain_text("That worker has been torn down")
    page.keyboard.type("just fix")
    expect(page.get_by_role("dialog")).to_be_hidden()
    expect(page.locator(".detail")).to_contain_text("Not sent: please")

    page.keyboard.press("Escape")
    page.keyboard.type("jx")
    expect(page.get_by_role("button", name="Cancel")).to_be_focused()
    page.keyboard.type("y it\n")
    expect(page.get_by_role("dialog")).to_be_hidden()
    assert [worker["state"] for worker in world.workers().values()] == ["running"]


def test_a_revision_outlives_a_gate_that_is_answered_elsewhere(world, page):
    pipeline = Pipeline(world)
    first = pipeline.start()
    page.get_by_label("What should change?").press_sequentially("smaller")
    pipeline.approve(first)
    expect(page.locator("#gate .added").first).to_be_visible()
    page.keyboard.type(", and fix")
    expect(page.get_by_role("dialog")).to_be_hidden()
    expect(page.get_by_label("What should change?")).to_have_value("smaller")
    page.locator("#gate").click()
    page.keyboard.press("x")
    expect(page.get_by_role("dialog")).to_be_visible()


def test_words_for_a_worker_that_takes_none_are_ignored_until_a_pause(world, page):
    world.launch({"a": "true"})
    expect(row(page, "a")).to_contain_text("completed")
    page.keyboard.type("smore")
    expect(page.get_by_role("alert")).to_contain_text("keys are ignored")
    expect(page.get_by_role("dialog")).to_be_hidden()
    expect(page.get_by_role("alert")).to_be_hidden()
    page.keyboard.press("m")
    expect(page.get_by_role("dialog")).to_be_visible()


def test_the_box_is_free_at_once_and_gets_back_what_was_not_sent(world, page):
    world.launch({"a": ECHO})
    box, held = page.get_by_label("Send a message"), []
    page.route("**/send", lambda route: held.append(route))
    box.press_sequentially("one\ntwo\nthr")
    expect(box).to_have_value("thr")
    until(lambda: page.title() and held)[0].abort()  # the title is asked for so that Playwright's events are handled
    expect(box).to_have_value("one\ntwo\nthr")

    page.unroute("**/send")
    box.fill("")
    box.press_sequentially("first\nsecond\n")
    expect(page.locator("#output")).to_contain_text("heard second")
    assert "heard first" in page.locator("#output").inner_text()


def test_the_board_by_keyboard(world, page):
    world.ecc("work-items", "upsert", "x", "--title", "Item")
    page.get_by_role("link", name="Board").click()
    press(page, "Claim")
    expect(page.get_by_label("Owner")).to_be_focused()
    page.keyboard.type("ann\n")
    expect(page.get_by_role("region", name="In progress").get_by_role("button", name="Move")).to_be_focused()
    for key in ("Enter", "ArrowDown", "ArrowDown"):
        page.keyboard.press(key)
    item = world.json("work-items", "show", "x")
    assert (item["owner"], item["status"]) == ("ann", "in-progress")
    page.keyboard.press("Enter")
    expect(page.get_by_role("region", name="Done").get_by_role("button", name="Move")).to_be_focused()
