"""The full objects in GitHub's replies."""

import time
import zlib
from urllib.parse import quote

SITE = "https://github.com"
LONG_AGO = "2020-01-01T00:00:00Z"
REPOSITORY_LINKS = (
    *("archive", "assignees", "blobs", "branches", "collaborators", "comments", "commits", "compare", "contents"),
    *("contributors", "deployments", "downloads", "events", "forks", "git_commits", "git_refs", "git_tags", "hooks"),
    *("issue_comment", "issue_events", "issues", "keys", "labels", "languages", "merges", "milestones"),
    *("notifications", "pulls", "releases", "stargazers", "statuses", "subscribers", "subscription", "tags"),
    *("teams", "trees"),
)
USER_LINKS = (
    *("avatar", "events", "followers", "following", "gists", "organizations", "received_events", "repos"),
    *("starred", "subscriptions"),
)


def stamp(seconds):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def error(status, message, errors=None):
    body = {"message": message, "documentation_url": "https://docs.github.com/rest", "status": str(status)}
    return body | ({"errors": errors} if errors else {})


def _identity(kind, name):
    number = zlib.crc32(f"{kind} {name}".encode())
    return {"id": number, "node_id": f"{kind}_{number}"}


class Shapes:
    def __init__(self, root, repo):
        self.root, self.repo = root, repo
        self.owner, self.name = repo.split("/")
        self.api, self.site = f"{root}/repos/{repo}", f"{SITE}/{repo}"

    def user(self, login):
        url = f"{self.root}/users/{quote(login)}"
        return {
            **_identity("U", login),
            **{f"{link}_url": f"{url}/{link}" for link in USER_LINKS},
            "login": login,
            "url": url,
            "html_url": f"{SITE}/{quote(login)}",
            "gravatar_id": "",
            "type": "User",
            "site_admin": False,
        }

    def own_user(self, login):
        return {
            **self.user(login),
            **dict.fromkeys(("name", "company", "blog", "location", "email", "hireable", "bio")),
            **dict.fromkeys(("public_repos", "public_gists", "followers", "following", "private_gists"), 0),
            **dict.fromkeys(("total_private_repos", "owned_private_repos", "disk_usage", "collaborators"), 0),
            **dict.fromkeys(("created_at", "updated_at"), LONG_AGO),
            "two_factor_authentication": True,
        }

    def repository(self):
        return {
            **_identity("R", self.repo),
            **{f"{link}_url": f"{self.api}/{link}" for link in REPOSITORY_LINKS},
            **dict.fromkeys(("description", "mirror_url", "homepage", "language", "license")),
            **dict.fromkeys(("forks", "forks_count", "watchers", "watchers_count", "stargazers_count", "size"), 0),
            **dict.fromkeys(("open_issues", "open_issues_count", "subscribers_count", "network_count"), 0),
            **dict.fromkeys(("has_projects", "has_wiki", "has_pages", "has_discussions", "has_downloads"), False),
            **dict.fromkeys(("fork", "archived", "disabled"), False),
            **dict.fromkeys(("created_at", "updated_at", "pushed_at"), LONG_AGO),
            "name": self.name,
            "full_name": self.repo,
            "owner": self.user(self.owner),
            "private": True,
            "has_issues": True,
            "default_branch": "main",
            "permissions": {"admin": False, "push": True, "pull": True},
            "url": self.api,
            "html_url": self.site,
            "svn_url": self.site,
            "clone_url": f"{self.site}.git",
            "git_url": f"git://github.com/{self.repo}.git",
            "ssh_url": f"git@github.com:{self.repo}.git",
        }

    def labels(self, names):
        plain = {"description": "", "color": "ededed", "default": False, "archived_at": None, "archived_by": None}
        return [
            {**_identity("LA", name), "url": f"{self.api}/labels/{quote(name, safe='')}", "name": name, **plain}
            for name in names
        ]

    def _page(self, issue):
        return f"{self.site}/{'pull' if issue['pull'] else 'issues'}/{issue['number']}"

    def _pull_links(self, issue):
        page, url = self._page(issue), f"{self.api}/pulls/{issue['number']}"
        return {"url": url, "html_url": page, "diff_url": f"{page}.diff", "patch_url": f"{page}.patch"}

    def _topic(self, issue, times):
        """What issues and pull requests share."""
        return {
            **{key: issue[key] for key in ("number", "title", "body", "state")},
            "user": self.user(issue["author"]),
            "author_association": "NONE" if issue["author"] == "stranger" else "MEMBER",
            "labels": self.labels(issue["labels"]),
            "assignee": None,
            "assignees": [],
            "milestone": None,
            "locked": False,
            "html_url": self._page(issue),
            "comments_url": f"{self.api}/issues/{issue['number']}/comments",
            "created_at": stamp(times["created"]),
            "updated_at": stamp(times["updated"]),
            "closed_at": stamp(times["closed"]) if issue["state"] == "closed" else None,
        }

    def issue(self, issue, times):
        url = f"{self.api}/issues/{issue['number']}"
        shape = self._topic(issue, times) | {
            "id": issue["id"],
            "node_id": f"I_{issue['id']}",
            "url": url,
            "repository_url": self.api,
            "labels_url": url + "/labels{/name}",
            "events_url": f"{url}/events",
            "comments": len(issue["comments"]),
        }
        if issue["pull"]:
            shape |= {"draft": issue["pull"]["draft"], "pull_request": self._pull_links(issue) | {"merged_at": None}}
        return shape

    def comment(self, issue, index, author, seconds):
        number = issue["id"] * 10_000 + index
        return {
            "id": number,
            "node_id": f"IC_{number}",
            "url": f"{self.api}/issues/comments/{number}",
            "html_url": f"{self._page(issue)}#issuecomment-{number}",
            "issue_url": f"{self.api}/issues/{issue['number']}",
            "body": issue["comments"][index],
            "user": self.user(author),
            "author_association": "MEMBER",
            **dict.fromkeys(("created_at", "updated_at"), stamp(seconds)),
        }

    def listed_pull(self, issue, times, branches):
        def end(branch):
            place = {"label": f"{self.owner}:{branch}", "ref": branch}
            sha = branches.get(f"refs/heads/{branch}", "f" * 40)
            return place | {"sha": sha, "user": self.user(self.owner), "repo": self.repository()}

        shape = self._topic(issue, times) | self._pull_links(issue)
        links = {
            name: f"{shape['url']}/{name}" for name in ("commits", "statuses", "review_comments", "review_comment")
        }
        links |= {"issue": f"{self.api}/issues/{issue['number']}", "comments": shape["comments_url"]}
        own = {"self": shape["url"], "html": shape["html_url"]}
        return {
            **shape,
            **_identity("PR", issue["number"]),
            **{f"{name}_url": url for name, url in links.items()},
            **dict.fromkeys(("merged_at", "merge_commit_sha", "auto_merge")),
            "_links": {name: {"href": url} for name, url in (links | own).items()},
            "head": end(issue["pull"]["head"]),
            "base": end(issue["pull"]["base"]),
            "draft": issue["pull"]["draft"],
        }

    def pull(self, issue, times, branches):
        state = issue["pull"]["mergeable_state"]
        return {
            **self.listed_pull(issue, times, branches),
            **dict.fromkeys(("commits", "additions", "deletions", "changed_files"), 1),
            "mergeable_state": state,
            "mergeable": None if state == "unknown" else state != "dirty",
            "merged": False,
            "merged_by": None,
            "maintainer_can_modify": False,
            "comments": len(issue["comments"]),
            "review_comments": 0,
        }

    def ref(self, name, sha):
        target = {"type": "commit", "sha": sha, "url": f"{self.api}/git/commits/{sha}"}
        return {"ref": name, "node_id": f"REF_{name}", "url": f"{self.api}/git/{quote(name)}", "object": target}

    def commit(self, sha, commit, people):
        def link(sha):
            return {"sha": sha, "url": f"{self.api}/git/commits/{sha}", "html_url": f"{self.site}/commit/{sha}"}

        unsigned = {"verified": False, "reason": "unsigned", **dict.fromkeys(("signature", "payload", "verified_at"))}
        someone = {"name": "lee", "email": "lee@example.com", "date": LONG_AGO}
        return {
            **link(sha),
            **(people or {"author": someone, "committer": someone}),
            "node_id": f"C_{sha}",
            "message": commit["message"],
            "tree": {"sha": commit["tree"], "url": f"{self.api}/git/trees/{commit['tree']}"},
            "parents": [link(parent) for parent in commit["parents"]],
            "verification": unsigned,
        }
