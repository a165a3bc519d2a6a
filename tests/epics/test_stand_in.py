"""The GitHub stand-in keeps to GitHub's description, and notices when either side does not."""

import contextlib
import json
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from types import SimpleNamespace

import pytest

from tests.support.github_server import ROUTES, GitHubServer
from tests.support.github_shapes import Shapes

SHOP = "/repos/acme/shop"


@pytest.fixture
def hub():
    with GitHubServer() as server:
        yield server


def ask(hub, method, path, body=None, *, status=None, under=SHOP, headers=None):
    headers = {"Authorization": f"Bearer {hub.token}"} | (headers or {})
    with contextlib.closing(HTTPConnection(*hub.server_address)) as connection:
        connection.request(method, hub.prefix + under + path, None if body is None else json.dumps(body), headers)
        reply = connection.getresponse()
        content = json.loads(reply.read() or "null")
    assert status in (None, reply.status), content
    return SimpleNamespace(status=reply.status, headers=reply.headers, body=content)


def numbers(hub, path):
    return [item["number"] for item in ask(hub, "GET", path, status=200).body]


def commit(hub, message, parent):
    body = {"message": message, "tree": ask(hub, "GET", f"/git/commits/{parent}").body["tree"]["sha"]}
    return ask(hub, "POST", "/git/commits", body | {"parents": [parent]}, status=201).body["sha"]


@pytest.mark.parametrize(
    ("method", "path", "body", "complaint"),
    [
        ("POST", "/issues", {"body": "untitled"}, '"title" is a required property'),
        ("POST", "/issues/1/sub_issues", {"sub_issue_id": "2"}, "request body at /sub_issue_id"),
        ("POST", "/issues", {"title": "Cart", "lables": []}, "does not play lables"),
        ("GET", "/issues?colour=red", None, "unknown query parameter colour"),
        ("GET", "/issues?since=yesterday", None, "query parameter since"),
        ("GET", "/issues/one", None, "path parameter issue_number"),
        ("PUT", "/issues", None, "unknown route"),
    ],
)
def test_a_bad_request_fails_the_test(method, path, body, complaint):
    with pytest.raises(AssertionError, match=complaint), GitHubServer() as hub:
        ask(hub, method, path, body)


def test_a_reply_that_lacks_a_required_field_fails_the_test(monkeypatch):
    whole = Shapes.user
    monkeypatch.setattr(Shapes, "user", lambda *given: {k: v for k, v in whole(*given).items() if k != "login"})
    with pytest.raises(AssertionError, match='200 reply at /user: "login" is a required'), GitHubServer() as hub:
        hub.add_issue("Cart")
        ask(hub, "GET", "/issues")


@pytest.mark.parametrize("prefix", ["", "/api/v3"])
def test_every_route_gives_valid_replies(prefix):
    with GitHubServer(prefix) as hub:
        blocker = hub.add_issue("Prices", state="closed")
        hub.add_issue("Shop", labels=["epic"], blocked_by=[blocker])
        hub.add_pull("Draft", draft=True)
        start = hub.refs["refs/heads/main"]
        calls = [
            ("GET", "", None),
            ("POST", "/issues", {"title": "Cart", "labels": ["a/b c"]}),
            ("GET", "/issues?state=all", None),
            ("GET", "/issues/2", None),
            ("PATCH", "/issues/2", {"body": None, "state": "closed"}),
            ("POST", "/issues/2/comments", {"body": "Hello"}),
            ("GET", "/issues/2/comments", None),
            ("POST", "/issues/2/labels", {"labels": ["EPIC", "new"]}),
            ("DELETE", "/issues/4/labels/A%2FB%20C", None),
            ("POST", "/issues/2/sub_issues", {"sub_issue_id": hub.issues[blocker]["id"]}),
            ("GET", "/issues/2/sub_issues", None),
            ("GET", "/issues/2/dependencies/blocked_by", None),
            ("POST", "/git/commits", {"message": "Root", "tree": hub.commits[start]["tree"]}),
            ("GET", f"/git/commits/{start}", None),
            ("POST", "/git/refs", {"ref": "refs/heads/cart", "sha": start}),
            ("PATCH", "/git/refs/heads/cart", {"sha": start}),
            ("GET", "/git/ref/heads/cart", None),
            ("POST", "/pulls", {"title": "Cart", "head": "cart", "base": "main"}),
            ("GET", "/pulls?head=acme:cart", None),
            ("GET", "/pulls/3", None),
        ]
        assert ask(hub, "GET", "/user", under="").body["login"] == "dana"
        assert len(calls) + 1 == len(ROUTES)
        for call in calls:
            reply = ask(hub, *call)
            assert reply.status in (200, 201), (call, reply.body)
            ask(hub, *call, under="/repos/acme/other", status=404)
            ask(hub, *call, headers={"Authorization": "token wrong"}, status=401)
            if call[0] == "GET":
                ask(hub, *call, headers={"If-None-Match": reply.headers["ETag"]}, status=304)
        assert (hub.issues[2]["labels"], hub.issues[4]["labels"]) == (["epic", "new"], [])


def test_refusals_are_valid_too(hub):
    parent = hub.add_issue("Shop")
    child = hub.add_issue("Cart", parent=parent)
    ask(hub, "POST", "/issues/1/sub_issues", {"sub_issue_id": hub.issues[child]["id"]}, status=422)
    ask(hub, "POST", "/issues/1/comments", {"body": "x" * 65_537}, status=422)
    ask(hub, "POST", "/pulls", {"title": "Cart", "head": "absent", "base": "main"}, status=422)
    ask(hub, "DELETE", "/issues/1/labels/absent", status=404)
    hub.delete(child)
    ask(hub, "GET", "/issues/2", status=410)
    hub.missing = {"sub_issues"}
    ask(hub, "GET", "/issues/1/sub_issues", status=404)


def test_many_issues_come_in_pages_and_changes_can_be_asked_for(hub):
    for number in range(5000):
        hub.add_issue(f"Issue {number}")
    path, seen = "/issues?per_page=500", []
    while path:
        reply = ask(hub, "GET", path)
        seen += reply.body
        onward = [link for link in reply.headers["Link"].split(", ") if link.endswith('rel="next"')]
        path = onward and onward[0].partition(SHOP)[2].partition(">")[0]
    assert (len(seen), len(hub.requests)) == (5000, 50)
    hub.edit(7, title="Changed")
    assert numbers(hub, f"/issues?sort=updated&since={seen[0]['updated_at']}") == [7, 5000]


def test_one_of_twenty_clients_wins_a_ref(hub):
    start = hub.refs["refs/heads/main"]
    rivals = [commit(hub, f"Claim {number}", start) for number in range(20)]
    with ThreadPoolExecutor(20) as pool:
        made = pool.map(lambda _: ask(hub, "POST", "/git/refs", {"ref": "refs/claims/1", "sha": start}), rivals)
        assert sorted(reply.status for reply in made) == [201] + [422] * 19
        moved = pool.map(lambda sha: ask(hub, "PATCH", "/git/refs/claims/1", {"sha": sha}), rivals)
        assert sorted(reply.status for reply in moved) == [200] + [422] * 19


def test_the_branches_of_a_bare_repository_are_served(hub, world):
    world.git("branch", "cart")
    hub.bare = world.root / "shop.git"
    world.git("clone", "-q", "--bare", ".", hub.bare)
    sha = ask(hub, "GET", "/git/ref/heads/cart").body["object"]["sha"]
    assert sha == world.git("rev-parse", "HEAD")
    commit(hub, "Claim", sha)
    for status in (201, 422):
        ask(hub, "POST", "/pulls", {"title": "Cart", "head": "acme:cart", "base": "main"}, status=status)


@pytest.mark.parametrize(
    ("fault", "status", "carried_out"),
    [
        ("500", 500, False),
        ("500-after", 500, True),
        ("drop", None, True),
        ("limit", 403, False),
        ("secondary", 403, False),
        (("reply", 502, {}, {"message": "Bad Gateway"}), 502, False),
        (lambda: None, None, True),
    ],
)
def test_faults(hub, fault, status, carried_out):
    hub.intercept = lambda *_: fault
    with contextlib.nullcontext() if status else pytest.raises(ConnectionError):
        ask(hub, "POST", "/issues", {"title": "Cart"}, status=status)
    assert hub.writes() == [("POST", f"{SHOP}/issues", status)]
    assert bool(hub.issues) == carried_out
