"""A stateful GitHub on loopback, held to GitHub's published description.

Whatever departs from the description, or is described but not played here, goes to `violations` and fails the `with`
block. `intercept` may be a function of (method, path) that returns None or a fault:

    "500"        not carried out
    "500-after"  carried out, then 500
    "drop"       carried out, then closed with no reply; its status in `requests` is None
    "limit"      the primary rate limit, for a second
    "secondary"  the secondary rate limit, for a second
    ("reply", status, headers, body)   not carried out
    a callable   called once the request is carried out, and followed by a drop

Each change moves the server's clock on by at least a second, so it can run ahead of the machine's.
"""

import contextlib
import hashlib
import json
import math
import re
import subprocess
import threading
import time
import traceback
from collections import Counter, namedtuple
from datetime import datetime
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlencode

from tests.support.github_contract import operations
from tests.support.github_shapes import Shapes, error, stamp

USER = "dana"
EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
LONGEST = {"body": 65_536, "title": 256, "name": 50}
MOST_SUB_ISSUES = 100
SECONDARY_LIMIT = "You have exceeded a secondary rate limit. Please wait a few minutes before you try again."
REPO = "/repos/{owner}/{repo}"
ISSUE = REPO + "/issues/{issue_number}"

Request = namedtuple("Request", "method path status")
Reply = namedtuple("Reply", "status headers body")
Route = namedtuple("Route", "answer plays status feature")
Call = namedtuple("Call", "path place query body")
ROUTES = {}


def route(method, path, plays="", status=200, feature=None):
    """`plays` names the query parameters and body fields that the function honours."""

    def register(answer):
        ROUTES[method, path] = Route(answer, set(plays.split()), status, feature)
        return answer

    return register


class Refusal(Exception):
    def __init__(self, status, message, errors=None):
        self.reply = Reply(status, {}, error(status, message, errors))


def _invalid(resource, **detail):
    return Refusal(422, "Validation Failed", [{"resource": resource, "code": "custom"} | detail])


def _check_text(resource, fields, needed=None):
    if needed and not str(fields.get(needed) or "").strip():
        raise _invalid(resource, field=needed, code="missing_field")
    for field, most in LONGEST.items():
        if len(str(fields.get(field) or "")) > most:
            raise _invalid(resource, field=field, message=f"{field} is too long (maximum is {most} characters)")


def _since(call):
    return datetime.fromisoformat(call.query["since"].upper()).timestamp() if "since" in call.query else 0


def _instead(fault):
    """The reply that a fault puts in place of the true one."""
    now = time.time()
    match fault:
        case "500" | "500-after":
            return Reply(500, {}, error(500, "Server Error"))
        case "limit":
            headers = {"x-ratelimit-remaining": 0, "x-ratelimit-reset": int(now) + 1}
            return Reply(403, headers | {"date": formatdate(now, usegmt=True)}, error(403, "API rate limit exceeded."))
        case "secondary":
            return Reply(403, {"retry-after": 1}, error(403, SECONDARY_LIMIT))
        case ("reply", status, headers, body):
            return Reply(status, headers or {}, body)
    assert fault == "drop" or callable(fault), f"unknown fault {fault!r}"
    return None


class GitHubServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, prefix=""):
        self.operations = operations(tuple(ROUTES))
        super().__init__(("127.0.0.1", 0), _Handler)
        self.prefix = prefix
        self.url = f"http://127.0.0.1:{self.server_address[1]}{prefix}"
        self.token = "stand-in-token"
        self.env = {"GITHUB_API_URL": self.url, "GH_TOKEN": self.token}
        self.repo = "acme/shop"
        self.page_size = 100
        self.issues = {}
        first, tree = (hashlib.sha1(word).hexdigest() for word in (b"commit", b"tree"))
        self.refs = {"refs/heads/main": first}
        self.commits = {first: {"message": "Start", "tree": tree, "parents": []}}
        self.bare = None
        self.missing = set()
        self.intercept = None
        self.requests = []
        self.versions = set()  # of the API, as requests asked for them
        self.violations = []
        self.clock = 0
        self._lock = threading.RLock()
        self._times = {}  # by number, deleted issues included
        self._commented = {}  # (number, index) -> (author, time)
        self._people = {}  # sha -> author and committer
        self._spellings = {}  # of labels, by their lower case
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
        if self.violations:
            raise AssertionError("GitHub's description was not kept to:\n" + "\n".join(self.violations[:20]))

    # What tests do, as a human would

    def add_issue(self, title, body=None, labels=(), state="open", author="lee", parent=None, blocked_by=()):
        with self._lock:
            number = len(self._times) + 1
            self._times[number] = dict.fromkeys(("created", "updated", "closed"), self._tick())
            self.issues[number] = {
                "number": number,
                "id": 3_000_000_000 + 7 * number,
                "title": title,
                "body": body,
                "state": state,
                "labels": self._spelled(labels),
                "comments": [],
                "sub_issues": [],
                "blocked_by": list(blocked_by),
                "author": author,
                "pull": None,
            }
            if parent:
                self.issues[parent]["sub_issues"].append(number)
            return number

    def add_pull(self, title, head="topic", draft=False, mergeable_state="clean", author="lee"):
        pull = {"head": head, "base": "main", "draft": draft, "mergeable_state": mergeable_state}
        with self._lock:
            number = self.add_issue(title, author=author)
            self.issues[number]["pull"] = pull
            return number

    def edit(self, number, **fields):
        """Set any keys of the issue, or of its `pull`."""
        with self._lock:
            issue, now = self.issues[number], self._tick()
            self._times[number]["updated"] = now
            if fields.get("state", issue["state"]) != issue["state"]:
                self._times[number]["closed"] = now
            for key, value in fields.items():
                owner = issue if key in issue else issue["pull"] or {}
                assert key in owner, f"#{number} has no {key}"
                owner[key] = self._spelled(value) if key == "labels" else value
            for index in range(len(issue["comments"])):
                self._commented.setdefault((number, index), ("lee", now))

    def delete(self, number):
        with self._lock:
            del self.issues[number]
            for issue in self.issues.values():
                for key in ("sub_issues", "blocked_by"):
                    issue[key] = [other for other in issue[key] if other != number]

    def writes(self):
        return [request for request in self.requests if request.method != "GET"]

    # One request

    def exchange(self, method, target, headers, content):
        """The reply, or None to drop the connection."""
        path = target.removeprefix(self.prefix)
        intercept = self.intercept
        fault = intercept(method, path) if intercept else None
        problems = []
        with self._lock:
            try:
                key, call = self._read(method, target, content, problems)
            except Refusal as refusal:
                reply = refusal.reply
            else:
                if fault in (None, "500-after", "drop") or callable(fault):
                    reply = self._carry_out(key, call, headers)
                    problems += self.operations[key].reply_problems(reply.status, reply.body)
            self.versions.add(headers.get("x-github-api-version"))
            self.violations += [f"{method} {target}: {problem}" for problem in problems]
            if fault is not None:
                reply = _instead(fault)
            self.requests.append(Request(method, path, reply and reply.status))
        if callable(fault):
            fault()
        return reply

    def _read(self, method, target, content, problems):
        path, _, query = target.removeprefix(self.prefix).partition("?")
        for key, operation in self.operations.items():
            if key[0] == method and target.startswith(self.prefix) and (found := operation.pattern.fullmatch(path)):
                break
        else:
            problems.append("unknown route")
            raise Refusal(404, "Not Found")
        try:
            body = json.loads(content) if content else None
        except ValueError:
            problems.append("the body is not JSON")
            raise Refusal(400, "Problems parsing JSON") from None
        place = {name: unquote(text) for name, text in found.groupdict().items()}
        query = dict(parse_qsl(query, keep_blank_values=True))
        problems += operation.request_problems(place, query, body) or [
            f"the stand-in does not play {name}" for name in [*query, *(body or ())] if name not in ROUTES[key].plays
        ]
        if problems:
            raise Refusal(422, f"Invalid request.\n\n{problems[0]}")
        return key, Call(path, place, query, body or {})

    def _carry_out(self, key, call, headers):
        chosen = ROUTES[key]
        scheme, _, token = headers.get("authorization", "").partition(" ")
        try:
            if scheme.lower() not in ("token", "bearer") or token != self.token:
                raise Refusal(401, "Bad credentials")
            elsewhere = call.place and "{owner}/{repo}".format(**call.place).lower() != self.repo.lower()
            if elsewhere or chosen.feature in self.missing:
                raise Refusal(404, "Not Found")
            answer = chosen.answer(self, call)
        except Refusal as refusal:
            return refusal.reply
        reply = answer if isinstance(answer, Reply) else Reply(chosen.status, {}, answer)
        if key[0] != "GET":
            return reply
        tag = f'"{hashlib.sha256(json.dumps(reply.body).encode()).hexdigest()}"'
        if tag in headers.get("if-none-match", ""):
            return Reply(304, {"etag": f"W/{tag}"}, None)
        return reply._replace(headers=reply.headers | {"etag": f"W/{tag}"})

    def _page(self, call, items, show):
        size = min(int(call.query.get("per_page", 0)) or 30, self.page_size)
        page, last = int(call.query.get("page", 0)) or 1, math.ceil(len(items) / size)
        pages = {"next": page + 1, "last": last} if page < last else {}
        if page > 1:
            pages = {"prev": page - 1, **pages, "first": 1}
        link = ", ".join(
            f'<{self.url}{call.path}?{urlencode(call.query | {"page": number})}>; rel="{name}"'
            for name, number in pages.items()
        )
        return Reply(200, {"link": link} if link else {}, show(items[(page - 1) * size : page * size]))

    @property
    def _shapes(self):
        return Shapes(self.url, self.repo)

    def _tick(self):
        self.clock = max(int(time.time()), self.clock + 1)
        return self.clock

    @route("GET", "/user")
    def _get_user(self, _):
        return self._shapes.own_user(USER)

    @route("GET", REPO)
    def _get_repository(self, _):
        return self._shapes.repository()

    # Issues

    def _issue(self, call):
        number = int(call.place["issue_number"])
        if number not in self.issues:
            raise Refusal(410, "This issue was deleted") if number in self._times else Refusal(404, "Not Found")
        return self.issues[number]

    def _known(self, numbers):
        return [self.issues[number] for number in numbers if number in self.issues]

    def _show(self, issues):
        blocking = [(number, other["state"]) for other in self.issues.values() for number in other["blocked_by"]]
        blocks, shapes, shown = Counter(blocking), self._shapes, []
        for issue in issues:
            number = issue["number"]
            shown.append(shape := shapes.issue(issue, self._times[number]))
            if not issue["pull"] and "sub_issues" not in self.missing:
                states = [child["state"] for child in self._known(issue["sub_issues"])]
                done, total = states.count("closed"), len(states)
                percent = 100 * done // (total or 1)
                shape["sub_issues_summary"] = {"total": total, "completed": done, "percent_completed": percent}
            if not issue["pull"] and "dependencies" not in self.missing:
                states = [blocker["state"] for blocker in self._known(issue["blocked_by"])]
                shape["issue_dependencies_summary"] = {
                    "blocked_by": states.count("open"),
                    "total_blocked_by": len(states),
                    "blocking": blocks[number, "open"],
                    "total_blocking": blocks[number, "open"] + blocks[number, "closed"],
                }
        return shown

    def _in_state(self, call):
        return [issue for issue in self.issues.values() if call.query.get("state", "open") in ("all", issue["state"])]

    def _change(self, issue, **fields):
        if any(issue[key] != value for key, value in fields.items()):
            self.edit(issue["number"], **fields)

    def _issue_fields(self, body):
        _check_text("Issue", body, needed="title" if "title" in body else None)
        readers = {"title": str, "body": lambda text: text or None, "state": str, "labels": self._sent_labels}
        return {key: read(body[key]) for key, read in readers.items() if key in body}

    @route("GET", REPO + "/issues", "state labels since sort direction creator per_page page")
    def _list_issues(self, call):
        labels = {name.strip().lower() for name in call.query.get("labels", "").split(",") if name}
        since, sort = _since(call), call.query.get("sort", "created")
        found = [
            issue
            for issue in self._in_state(call)
            if self._times[issue["number"]]["updated"] >= since
            and labels <= set(map(str.lower, issue["labels"]))
            and call.query.get("creator", issue["author"]).lower() == issue["author"].lower()
        ]
        found.sort(key=lambda issue: len(issue[sort]) if sort == "comments" else self._times[issue["number"]][sort])
        return self._page(call, found if call.query.get("direction") == "asc" else found[::-1], self._show)

    @route("POST", REPO + "/issues", "title body labels", 201)
    def _create_issue(self, call):
        return self._show([self.issues[self.add_issue(**self._issue_fields(call.body), author=USER)]])[0]

    @route("GET", ISSUE)
    def _get_issue(self, call):
        return self._show([self._issue(call)])[0]

    @route("PATCH", ISSUE, "title body labels state state_reason")
    def _update_issue(self, call):
        self._change(self._issue(call), **self._issue_fields(call.body))
        return self._get_issue(call)

    @route("GET", ISSUE + "/comments", "since per_page page")
    def _list_comments(self, call):
        issue, since = self._issue(call), _since(call)
        number, unrecorded = issue["number"], ("lee", self._times[issue["number"]]["updated"])
        made = [(at, *self._commented.setdefault((number, at), unrecorded)) for at in range(len(issue["comments"]))]
        found = [comment for comment in made if comment[-1] >= since]
        return self._page(call, found, lambda page: [self._shapes.comment(issue, *comment) for comment in page])

    @route("POST", ISSUE + "/comments", "body", 201)
    def _create_comment(self, call):
        issue = self._issue(call)
        _check_text("IssueComment", call.body, needed="body")
        index = len(issue["comments"])
        self.edit(issue["number"], comments=[*issue["comments"], call.body["body"]])
        self._commented[issue["number"], index] = (USER, self.clock)
        return self._shapes.comment(issue, index, USER, self.clock)

    def _spelled(self, names):
        """A label keeps the letter case that it was first given."""
        return list(dict.fromkeys(self._spellings.setdefault(name.lower(), name) for name in names))

    def _sent_labels(self, labels):
        names = [label if isinstance(label, str) else label.get("name") for label in labels]
        for name in names:
            _check_text("Label", {"name": name}, needed="name")
        return self._spelled(names)

    @route("POST", ISSUE + "/labels", "labels")
    def _add_labels(self, call):
        issue = self._issue(call)
        self._change(issue, labels=self._spelled(issue["labels"] + self._sent_labels(call.body.get("labels", ()))))
        return self._shapes.labels(issue["labels"])

    @route("DELETE", ISSUE + "/labels/{name}")
    def _remove_label(self, call):
        issue = self._issue(call)
        kept = [name for name in issue["labels"] if name.lower() != call.place["name"].lower()]
        if kept == issue["labels"]:
            raise Refusal(404, "Label does not exist")
        self._change(issue, labels=kept)
        return self._shapes.labels(kept)

    @route("GET", ISSUE + "/sub_issues", "per_page page", feature="sub_issues")
    def _list_sub_issues(self, call):
        return self._page(call, self._known(self._issue(call)["sub_issues"]), self._show)

    def _holds(self, top, issue):
        return top is issue or any(self._holds(child, issue) for child in self._known(top["sub_issues"]))

    @route("POST", ISSUE + "/sub_issues", "sub_issue_id replace_parent", 201, feature="sub_issues")
    def _add_sub_issue(self, call):
        parent = self._issue(call)
        child = next((issue for issue in self.issues.values() if issue["id"] == call.body["sub_issue_id"]), None)
        if not child:
            raise Refusal(404, "The provided sub-issue does not exist")
        former = next((issue for issue in self.issues.values() if child["number"] in issue["sub_issues"]), None)
        objections = {
            "Issue may not contain duplicate sub-issues": former is parent,
            "Sub issue may only have one parent": former and not call.body.get("replace_parent"),
            "Sub issue may only be an issue": child["pull"] or parent["pull"],
            "Sub issue may not create a circular dependency": self._holds(child, parent),
            "Parent cannot have more than 100 sub-issues": len(parent["sub_issues"]) >= MOST_SUB_ISSUES,
        }
        for message, applies in objections.items():
            if applies:
                raise _invalid("Issue", field="sub_issue_id", message=message)
        if former:
            former["sub_issues"].remove(child["number"])
        parent["sub_issues"].append(child["number"])
        return self._get_issue(call)

    @route("GET", ISSUE + "/dependencies/blocked_by", "per_page page", feature="dependencies")
    def _list_blockers(self, call):
        return self._page(call, self._known(self._issue(call)["blocked_by"]), self._show)

    # Pull requests

    @route("GET", REPO + "/pulls", "state head base per_page page")
    def _list_pulls(self, call):
        shapes, branches, head = self._shapes, self._all_refs(), call.query.get("head", "")
        owner, colon, branch = head.partition(":")  # GitHub ignores a head that names no owner
        found = [
            issue
            for issue in reversed(self._in_state(call))
            if (pull := issue["pull"])
            and (not colon or (owner.lower(), branch) == (shapes.owner.lower(), pull["head"]))
            and call.query.get("base", pull["base"]) == pull["base"]
        ]
        return self._page(
            call, found, lambda page: [shapes.listed_pull(one, self._times[one["number"]], branches) for one in page]
        )

    @route("POST", REPO + "/pulls", "title body head base draft", 201)
    def _create_pull(self, call):
        owner, branches = self._shapes.owner, self._all_refs()
        head, base = call.body["head"].removeprefix(f"{owner}:"), call.body["base"]
        _check_text("PullRequest", call.body, needed="title")
        for field, branch in (("base", base), ("head", head)):
            if f"refs/heads/{branch}" not in branches:
                raise _invalid("PullRequest", field=field, code="invalid")
        if any(one["state"] == "open" and one["pull"] and one["pull"]["head"] == head for one in self.issues.values()):
            raise _invalid("PullRequest", message=f"A pull request already exists for {owner}:{head}.")
        number = self.add_pull(call.body["title"], head, call.body.get("draft", False), author=USER)
        self.issues[number]["body"] = call.body.get("body") or None
        self.issues[number]["pull"]["base"] = base
        return self._shapes.pull(self.issues[number], self._times[number], branches)

    @route("GET", REPO + "/pulls/{pull_number}")
    def _get_pull(self, call):
        number = int(call.place["pull_number"])
        if not self.issues.get(number, {}).get("pull"):
            raise Refusal(404, "Not Found")
        return self._shapes.pull(self.issues[number], self._times[number], self._all_refs())

    # Git data

    def _git(self, *arguments):
        """What git prints about `bare`: nothing if there is none, or if it fails."""
        if not self.bare:
            return ""
        return subprocess.run(["git", f"--git-dir={self.bare}", *arguments], capture_output=True, text=True).stdout

    def _pushed(self):
        return dict(
            map(str.split, self._git("for-each-ref", "--format=%(refname) %(objectname)", "refs/heads").splitlines())
        )

    def _all_refs(self):
        return self.refs | self._pushed()

    def _commit(self, sha):
        if sha in self.commits or not re.fullmatch("[0-9a-f]{40}", sha):
            return self.commits.get(sha)
        head, _, message = self._git("cat-file", "commit", sha).partition("\n\n")
        trees, parents = (re.findall(rf"^{word} (\w+)$", head, re.MULTILINE) for word in ("tree", "parent"))
        return {"message": message.rstrip("\n"), "tree": trees[0], "parents": parents} if trees else None

    def _is_tree(self, sha):
        if sha == EMPTY_TREE or any(commit["tree"] == sha for commit in self.commits.values()):
            return True
        return re.fullmatch("[0-9a-f]{40}", sha) and self._git("cat-file", "-t", sha) == "tree\n"

    def _descends(self, sha, ancestor):
        waiting, seen = [sha], set()
        while waiting and ancestor not in seen:
            if (sha := waiting.pop()) not in seen:
                seen.add(sha)
                waiting += (self._commit(sha) or {}).get("parents", ())
        return ancestor in seen

    @route("GET", REPO + "/git/ref/{ref}")
    def _get_ref(self, call):
        name = f"refs/{call.place['ref']}"
        if not (sha := self._all_refs().get(name)):
            raise Refusal(404, "Not Found")
        return self._shapes.ref(name, sha)

    @route("POST", REPO + "/git/refs", "ref sha", 201)
    def _create_ref(self, call):
        name, sha = call.body["ref"], call.body["sha"]
        if not re.fullmatch(r"refs(/[^/\s~^:?*\[\\]+){2,}", name) or ".." in name:
            raise Refusal(422, f"{name} is not a valid ref name.")
        if not self._commit(sha):
            raise Refusal(422, "Object does not exist")
        if name in self._all_refs():
            raise Refusal(422, "Reference already exists")
        self.refs[name] = sha
        return self._shapes.ref(name, sha)

    @route("PATCH", REPO + "/git/refs/{ref}", "sha force")
    def _update_ref(self, call):
        name, sha = f"refs/{call.place['ref']}", call.body["sha"]
        assert name not in self._pushed(), "the stand-in does not move the branches of `bare`"
        if name not in self.refs:
            raise Refusal(422, "Reference does not exist")
        if not self._commit(sha):
            raise Refusal(422, "Object does not exist")
        if not (call.body.get("force") or self._descends(sha, self.refs[name])):
            raise Refusal(422, "Update is not a fast forward")
        self.refs[name] = sha
        return self._shapes.ref(name, sha)

    @route("GET", REPO + "/git/commits/{commit_sha}")
    def _get_commit(self, call):
        sha = call.place["commit_sha"]
        if not (commit := self._commit(sha)):
            raise Refusal(404, "Not Found")
        return self._shapes.commit(sha, commit, self._people.get(sha))

    @route("POST", REPO + "/git/commits", "message tree parents author committer", 201)
    def _create_commit(self, call):
        commit = {"message": call.body["message"], "tree": call.body["tree"], "parents": call.body.get("parents", [])}
        if not self._is_tree(commit["tree"]):
            raise Refusal(422, "Tree SHA does not exist")
        if not all(map(self._commit, commit["parents"])):
            raise Refusal(422, "Parent SHA does not exist or is not a commit object")
        author = {"name": USER, "email": f"{USER}@example.com", "date": stamp(time.time())} | call.body.get(
            "author", {}
        )
        people = {"author": author, "committer": author | call.body.get("committer", {})}
        # As in git, equal commits made within one second are the same commit.
        sha = hashlib.sha1(json.dumps([commit, people]).encode()).hexdigest()
        self.commits[sha], self._people[sha] = commit, people
        return self._shapes.commit(sha, commit, people)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with contextlib.suppress(ConnectionError):  # tests kill clients mid-request
            super().handle()

    def do_GET(self):
        length = int(self.headers.get("content-length", 0))
        content, reply = self.rfile.read(length), None
        try:
            if len(content) == length:
                reply = self.server.exchange(self.command, self.path, self.headers, content)
        except Exception:  # noqa: BLE001 - a mistake here or in `intercept` must fail the test, not pass for a fault
            self.server.violations.append(f"{self.command} {self.path}: {traceback.format_exc()}")
        if reply:
            self.reply(*reply)
        else:
            self.close_connection = True

    do_POST = do_PATCH = do_PUT = do_DELETE = do_HEAD = do_OPTIONS = do_GET

    def reply(self, status, headers, body):
        if not isinstance(body, bytes):
            body = b"" if body is None else (body if isinstance(body, str) else json.dumps(body)).encode()
        standard = {
            "date": formatdate(max(time.time(), self.server.clock), usegmt=True),
            "x-ratelimit-limit": 5000,
            "x-ratelimit-remaining": 4999,
            "x-ratelimit-reset": int(time.time()) + 3600,
        }
        if status != 304:
            standard |= {"content-type": "application/json; charset=utf-8", "content-length": len(body)}
        self.send_response_only(status)
        for name, value in (standard | {name.lower(): value for name, value in headers.items()}).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)
