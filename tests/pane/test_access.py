"""Who may read the pane, and who may act in it."""

import json
import re
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect
from websockets.exceptions import InvalidStatus

from ecc_cli.pane.actions import ACTIONS
from tests.support.serving import Served
from tests.support.world import ECC, until

CLAIM = ("/api/work-items/a/claim", {"owner": "me"})


@pytest.fixture
def item(world):
    world.ecc("work-items", "upsert", "a", "--title", "A")
    return lambda: world.json("work-items", "show", "a")


def test_every_action_needs_the_token(served, item):
    for path in ACTIONS:
        for token in (None, "wrong"):
            status, reply = served.ask(re.sub("{.*}", "a", path), CLAIM[1], token=token)
            assert (status, reply["error"]) == (403, "actions need the token")
    assert item()["owner"] is None
    assert served.ask(*CLAIM, token=served.token)[1]["item"]["owner"] == item()["owner"] == "me"


def test_without_the_token_the_page_only_shows(world, served, tab):
    world.launch({"a": "echo hello; sleep 600"})
    tab.goto(served.url)
    expect(tab.locator("#output")).to_contain_text("hello")
    expect(tab.get_by_role("button", name="Stop")).to_be_disabled()
    assert served.token not in tab.content()


def test_read_only_refuses_the_token_too(world, item):
    with Served(world, "control-pane", "--no-open", "--read-only") as served:
        assert served.ask(*CLAIM, token=served.token)[0] == 403
        assert served.ask("/api/health")[1]["allowActions"] is False
    assert item()["owner"] is None


def test_no_file_and_no_worker_has_the_token(world, served):
    worker = world.launch({"a": "env > seen; sleep 600"})["a"]
    world.await_file(f"{worker['worktree']}/seen")
    with served.live() as feed:
        uid = json.loads(next(news for news in feed if '"workers"' in news))["workers"][0]["uid"]
    assert served.ask(f"/api/workers/{uid}/restart", {}, token=served.token)[0] == 200
    assert world.run("grep", "-rlF", "-D", "skip", "--", served.token, world.root, code=1).stdout == ""


def test_the_browser_is_started_with_a_link_that_works_once(world, tab):
    world.script("browser", f'echo "$1" > {world.root}/link')
    with Served(world, "control-pane", env={"BROWSER": "browser"}) as served:
        link = world.await_file("link").strip()
        assert served.token not in link
        tab.goto(link)
        tab.wait_for_function("() => state.access?.hasToken")
        assert tab.url == f"{served.url}/"
        assert served.ask(link.removeprefix(served.url))[0] == 200  # the page, and no redirect to the token


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "shop.example"}, 421),
        ({"host": "localhost.shop.example"}, 421),
        ({"origin": "http://shop.example"}, 403),
        ({"origin": "http://127.0.0.1:1"}, 403),
        ({"origin": "null"}, 403),
    ],
)
def test_a_foreign_host_or_origin_is_refused_even_with_the_token(served, item, headers, status):
    assert served.ask("/api/snapshot", token=served.token, **headers)[0] == status
    assert served.ask(*CLAIM, token=served.token, **headers)[0] == status
    if "origin" in headers:
        with pytest.raises(InvalidStatus):
            served.live(served.token, **headers)
    assert item()["owner"] is None


def test_a_foreign_page_cannot_read_act_or_frame_it_even_with_the_token(served, item, tab, tmp_path):
    other = ThreadingHTTPServer(("127.0.0.1", 0), lambda *a: SimpleHTTPRequestHandler(*a, directory=tmp_path))
    threading.Thread(target=other.serve_forever, daemon=True).start()
    tab.goto(f"http://127.0.0.1:{other.server_port}/")
    outcomes = tab.evaluate(
        """async ([url, token]) => {
          await fetch(`${url}/api/work-items/a/claim?token=${token}`,
                      {method: "POST", mode: "no-cors", body: '{"owner": "stranger"}'}).catch(() => {});
          const frame = Object.assign(document.createElement("iframe"), {src: `${url}/?token=${token}`});
          await new Promise((done) => ((frame.onload = done), document.body.append(frame)));
          const socket = new WebSocket(`${url.replace("http", "ws")}/api/live?token=${token}`);
          return Promise.all([
            new Promise((done) => ((socket.onmessage = () => done("read")), (socket.onclose = () => done("refused")))),
            fetch(`${url}/api/snapshot`).then(() => "read", () => "refused")]);
        }""",
        [served.url, served.token],
    )
    other.shutdown()
    assert outcomes == ["refused", "refused"]
    assert tab.frames[1].locator("#needs").count() == 0
    assert item()["owner"] is None


def test_bad_requests_get_their_cause(served, item):
    def refusal(path, body, **headers):
        status, reply = served.ask(path, body, token=served.token, **headers)
        return status, reply["error"]

    assert refusal(CLAIM[0], "", content_length=str(2**20 + 1))[0] == 413
    assert refusal(CLAIM[0], iter([b" " * 2**19] * 2 + [b"{}"]))[0] == 413
    assert refusal(CLAIM[0], {"owner": 5}) == (
        400,
        "the request is not valid: Expected `str | null`, got `int` - at `$.owner`",
    )
    assert refusal(CLAIM[0], {"owner": " "}) == (400, "the owner is empty")
    assert refusal("/api/work-items/a/move", {"lane": "up"}) == (400, 'there is no lane "up"')
    assert refusal("/api/workers/gone/stop", {}) == (400, "there is no such worker")
    assert refusal("/nowhere", None) == (404, "Not Found")


def test_a_taken_port_is_named_and_ctrl_c_ends_it_quietly(world, served):
    assert f"port {served.port}: it is in use" in world.run(ECC, "control-pane", "--port", served.port, code=1).stderr
    with served.live() as viewer:
        viewer.recv()
        served.process.send_signal(2)
        until(lambda: served.process.poll() is not None)
    assert served.process.returncode == 0
