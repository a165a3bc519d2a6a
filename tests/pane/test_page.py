"""The control pane in real Chromium."""

import os
import signal

from playwright.sync_api import expect

from tests.pane.controls import ECHO, confirm, press, row
from tests.support.pipeline import Pipeline
from tests.support.serving import Served
from tests.support.world import is_alive, until

MARKUP = "<img src=x onerror=document.title='owned'><b>bold</b>"


def test_it_follows_workers_and_puts_first_who_needs_the_operator(world, page):
    expect(page.get_by_text("No workers yet")).to_be_visible()
    world.launch({"calm": ECHO, "frail": "echo waiting; read -r _; echo out of space; exit 3"})
    expect(page.get_by_text("Nobody needs you")).to_be_visible()
    expect(page.locator("#output")).to_contain_text("ready")

    world.ecc("send", "frail", "go")
    expect(page.locator("#needs")).to_contain_text("1 needs yous/frailFailedout of space")
    expect(page.locator(".worker").first).to_contain_text("frail")
    expect(page).to_have_title("(1) ecc")
    expect(page.locator(".detail h2")).to_have_text("s/calm")  # the one being looked at stays

    world.ecc("down", "s", "--force")
    expect(page.get_by_text("No workers yet")).to_be_visible()


def test_send_stop_and_restart(world, page):
    first = world.launch({"a": ECHO})["a"]
    page.get_by_label("Send a message").fill("héllo $HOME")
    page.keyboard.press("Enter")
    expect(page.locator("#output")).to_contain_text("heard héllo $HOME")
    expect(page.get_by_label("Send a message")).to_have_value("")

    press(page, "Stop")
    press(page, "Cancel")
    assert is_alive(first["pid"])
    confirm(page, "Stop")
    expect(row(page, "a")).to_contain_text("stopped")
    assert not is_alive(first["pid"])

    confirm(page, "Restart")
    expect(row(page, "a")).to_contain_text("running")
    assert is_alive(world.workers()["a"]["pid"])


def test_the_diff_a_foreseen_conflict_a_merge_and_a_refused_merge(world, page):
    world.launch({name: f"echo {name} > app.py; git commit -qam {name}" for name in ("one", "two")})
    world.ecc("wait", "s")
    world.ecc("conflicts", code=None)
    page.get_by_role("link", name="Graph").click()
    expect(page.locator(".clashes")).to_have_text("app.py · s/one, s/two")

    page.locator("svg").get_by_text("one", exact=True).click()
    press(page, "Diff")
    expect(page.locator("#diff .added")).to_have_text("+one")
    confirm(page, "Merge")
    expect(page.locator("#notices")).to_contain_text("s/one: merged into main")
    assert (world.repo / "app.py").read_text() == "one\n"

    row(page, "two").click()
    confirm(page, "Merge")
    expect(page.locator(".notice.failed")).to_contain_text("s/two: held back")
    assert (world.repo / "app.py").read_text() == "one\n"


def test_a_merge_names_what_landed_beside_what_was_held_back(world, page):
    world.launch({"base": "echo b > base.txt", "top": {"launcherCommand": "echo t > app.py", "dependsOn": ["base"]}})
    world.ecc("wait", "s")
    (world.repo / "app.py").write_text("mine\n")
    world.git("commit", "-qam", "Mine")
    row(page, "top").click()
    expect(page.locator(".detail h2")).to_have_text("s/top")
    confirm(page, "Merge")
    expect(page.locator(".notice.completed")).to_contain_text("s/base: merged into main")
    expect(page.locator(".notice.failed")).to_contain_text("s/top: held back")


def test_a_slow_merge_is_called_off(world, page):
    slow = f"if [ -e {world.root}/slow ]; then echo > {world.root}/checking; sleep 600; fi"
    world.launch({"a": "echo a > a.txt"}, check=slow)
    world.ecc("wait", "s")
    world.write("slow", "")
    confirm(page, "Merge")
    world.await_file("checking")
    confirm(page, "Stop")
    expect(page.locator(".notice.completed")).to_contain_text("s/a is not merged")
    expect(page.locator(".notice.failed")).to_contain_text("s/a: held back: its merge was called off")
    assert not (world.repo / "a.txt").exists()


def test_nothing_is_cut_in_silence(world, page):
    writes = "printf '%03000d hidden\\n' 0 > a.txt; seq 6000 > b.txt"
    world.launch({"a": {"task": "word " * 400 + "at last", "launcherCommand": writes}})
    world.ecc("wait", "s")
    expect(page.locator(".detail")).to_contain_text("The last 200 lines at most")
    press(page, "Task")
    expect(page.locator("#task")).to_contain_text("word at last")
    press(page, "Diff")
    expect(page.locator("#diff .added").first).to_contain_text("0 hidden")
    expect(page.locator("#diff span").first).to_contain_text("cut after 5,000 lines; `ecc diff s/a`")
    assert page.evaluate("byId('diff').scrollWidth <= byId('diff').clientWidth")


def test_the_chosen_worker_outlives_a_look_at_another_view(world, page):
    world.launch({"a": ECHO, "b": ECHO})
    row(page, "b").click()
    expect(page.locator(".detail h2")).to_have_text("s/b")
    page.get_by_role("link", name="Board").click()
    expect(page.get_by_text("No work items yet")).to_be_visible()
    page.get_by_role("link", name="Workers").click()
    expect(page.locator(".detail h2")).to_have_text("s/b")


def test_a_gate_is_revised_approved_and_rejected(world, page):
    pipeline = Pipeline(world)
    first = pipeline.start()
    expect(page.locator("#needs")).to_contain_text("Waits at a gate")
    expect(page.locator("#gate")).to_contain_text("1. Greet the user")

    page.get_by_label("What should change?").fill("Smaller, please")
    press(page, "Revise")
    expect(page.locator("#notices")).to_contain_text(f"Sent back {first['id']}; s/add-feature goes on")
    second = pipeline.gate()
    assert (second["kind"], pipeline.steps().count("plan")) == ("plan", 2)
    assert second["id"] != first["id"]

    page.wait_for_function("id => state.workers[0].gate?.id === id", arg=second["id"])
    press(page, "Approve")
    expect(page.locator("#notices")).to_contain_text(f"Approved {second['id']}")
    expect(page.locator("#gate .added").first).to_be_visible()  # the commit gate, with its diff
    confirm(page, "Reject")
    until(lambda: not world.json("gate", "list")["gates"])
    assert pipeline.commits() == []


def test_a_work_item_is_claimed_once_and_moved(world, page):
    for item in ("docs/a b", "taken"):
        world.ecc("work-items", "upsert", item, "--title", f"Item {item}")
    page.get_by_role("link", name="Board").click()
    card, taken = (page.locator(".item", has_text=title) for title in ("Item docs/a b", "Item taken"))

    card.get_by_role("button", name="Claim").click()
    page.get_by_label("Owner").fill("reviewer")
    page.keyboard.press("Enter")
    expect(page.get_by_role("region", name="In progress")).to_contain_text("reviewer")
    card.get_by_role("button", name="Move").click()
    page.get_by_role("dialog").get_by_label("Done").check()
    page.get_by_role("dialog").get_by_role("button", name="Move").click()
    expect(page.get_by_role("region", name="Done")).to_contain_text("Item docs/a b")
    item = world.json("work-items", "show", "docs/a b")
    assert (item["owner"], item["status"]) == ("reviewer", "done")

    taken.get_by_role("button", name="Claim").click()
    world.ecc("work-items", "claim", "taken", "--owner", "quicker")
    page.keyboard.press("Enter")
    expect(page.locator(".notice.failed")).to_contain_text("quicker")


def test_scroll_focus_and_half_typed_text_outlive_updates_and_a_reload(world, page):
    world.launch({"a": f"seq 150; {ECHO}"} | {f"w{n}": "true" for n in range(14)})
    row(page, "a").click()
    expect(page.locator("#output")).to_contain_text("ready")
    page.get_by_label("Send a message").press_sequentially("half a thou")
    scrolled = "[byId('list').scrollTop, byId('output').scrollTop]"
    page.evaluate("byId('list').scrollTop = 90; byId('output').scrollTop = 200")

    world.ecc("send", "a", "more")
    world.launch({"late": "true"}, "t")
    expect(row(page, "late")).to_contain_text("completed")
    page.keyboard.type("ght")
    assert page.evaluate(scrolled) == [90, 200]
    page.evaluate("byId('output').scrollTop = 1e6")
    expect(page.locator("#output")).to_contain_text("heard more")

    page.reload()
    expect(page.get_by_label("Send a message")).to_have_value("half a thought")
    expect(page.get_by_role("button", name="Send")).to_be_enabled()


def test_it_says_when_it_has_lost_the_server_and_comes_back(world, served, page):
    world.launch({"a": ECHO})
    expect(page.get_by_role("button", name="Stop")).to_be_enabled()
    served.process.kill()
    expect(page.get_by_role("alert")).to_contain_text("Lost the server")
    expect(page.get_by_role("button", name="Stop")).to_be_disabled()

    with Served(world, "control-pane", "--no-open", port=served.port) as again:
        expect(page.get_by_role("alert")).to_contain_text("View only")
        page.context.new_page().goto(f"{again.url}/?token={again.token}")
        expect(page.get_by_role("button", name="Stop")).to_be_enabled()


def test_a_worker_that_died_with_its_supervisor_is_not_shown_as_running(world, page):
    worker = world.launch({"a": "exec sleep 600"})["a"]
    expect(row(page, "a")).to_contain_text("running")
    for pid in (world.supervisor_pid(), worker["pid"]):
        os.kill(pid, signal.SIGKILL)
    expect(row(page, "a")).to_contain_text("failed")


def test_the_keyboard_alone_will_do(world, page):
    world.launch({"a": ECHO, "b": ECHO})
    expect(page.locator(".worker", has_text="running")).to_have_count(2)
    page.keyboard.press("j")
    expect(page.locator(".detail h2")).to_have_text("s/b")
    page.keyboard.type("sjust x\n")
    expect(page.locator("#output")).to_contain_text("heard just x")
    for key in ("Escape", "x", "Control+Enter"):
        page.keyboard.press(key)
    expect(row(page, "b")).to_contain_text("stopped")
    page.keyboard.press("5")
    expect(page.locator(".panels h2")).to_have_count(7)


def test_markup_is_text_in_every_view_and_nothing_is_wider_than_a_phone(world, page):
    world.write("markup", MARKUP + "\n")
    leaves = f"cat {world.root}/markup | tee '<i>.txt'; read -r _; exit 1"
    world.launch({MARKUP: {"task": MARKUP, "launcherCommand": leaves}}, "<u>")
    world.ecc("work-items", "upsert", "--title", MARKUP, "--owner", MARKUP, "--url", "javascript:alert(1)")
    page.set_viewport_size({"width": 360, "height": 700})

    def shows_it(selector):
        expect(page.locator(selector)).to_contain_text("<img src=x")
        assert page.locator("body").locator("img, b, i, u, a[href^=javascript]").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 360

    page.locator(".worker").click()
    for part in ("Output", "Diff", "Task"):
        press(page, part)
        shows_it(f"#{part.lower()}")
    for view in ("Graph", "Timeline", "Board", "Status"):
        page.get_by_role("link", name=view, exact=True).click()
        expect(page.locator("#views [aria-current=true]")).to_have_text(view)
        shows_it("#view")


def test_the_theme_follows_the_system_until_one_is_chosen(page):
    def background():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    light = background()
    page.emulate_media(color_scheme="dark")
    assert background() != light
    press(page, "Theme")
    page.reload()
    assert background() == light
