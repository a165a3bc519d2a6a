"""A repository's open issues and pull requests as work items. Nothing is stored until all has been read."""

import os
from collections.abc import Iterator

from ecc_orch.github.access import item_id
from ecc_orch.github.client import GitHub
from ecc_orch.github.shapes import Issue, Pull
from ecc_state import work_items
from ecc_state.clock import now_iso
from ecc_state.store import Row, Store

_SYNCED_BY = "ecc-work-items-sync-github"
_FEW = 3


def sync_items(store: Store, github: GitHub, limit: int | None) -> Row:
    """`limit` takes only the newest so many of each kind."""
    repo, before = github.repo, _synced(store, github.repo)
    # Oldest first, so that a new issue changes the last page and no other.
    listed = {
        issue.number: issue for issue in github.every("issues", Issue, state="open", sort="created", direction="asc")
    }
    issues, pulls = ([one for one in listed.values() if bool(one.pull_request) == kind] for kind in (False, True))
    issues, pulls = issues[-(limit or 0) :], pulls[-(limit or 0) :]
    fresh = [_of_pull(github, one, before.get(item_id(repo, "pr", one.number))) for one in pulls]
    fresh += [_of_issue(repo, one) for one in issues]
    unlisted = {int(item["sourceId"]): item for item in before.values() if "sourceClosedAt" not in item["metadata"]}
    unlisted = {number: item for number, item in unlisted.items() if number not in listed}
    fates = dict(_fates(github, unlisted))
    with store.transaction():
        now = _synced(store, repo, everything=True)  # somebody may have claimed one meanwhile
        saved = [
            work_items.mirror(store, _keeping_local(item, now.get(item["id"])), now.get(item["id"])) for item in fresh
        ]
        closing = [(now[unlisted[number]["id"]], fate) for number, fate in fates.items() if fate and fate.closed]
        closed = [work_items.mirror(store, _closed(item, issue), item)[0] for item, issue in closing]
    return {
        "repo": repo,
        "syncedAt": now_iso(),
        "prCount": len(pulls),
        "issueCount": len(issues),
        "closedCount": len(closed),
        "items": [item for item, _ in saved],
        "closedItems": closed,
        "changed": [item["id"] for item, changed in saved if changed],
        "notFound": [unlisted[number]["id"] for number, fate in fates.items() if fate is None],
    }


def _synced(store: Store, repo: str, *, everything: bool = False) -> dict[str, Row]:
    found = work_items.with_prefix(store, item_id(repo, "", 0).removesuffix("-0"))
    return {item["id"]: item for item in found if everything or _is_synced_from(item, repo)}


def _is_synced_from(item: Row, repo: str) -> bool:
    metadata = item["metadata"] if isinstance(item["metadata"], dict) else {}
    ours = metadata.get("syncedBy") == _SYNCED_BY and str(metadata.get("repo")).lower() == repo.lower()
    return ours and str(item["sourceId"]).isdecimal()


def _fates(github: GitHub, unlisted: dict[int, Row]) -> Iterator[tuple[int, Issue | None]]:
    """To be missing from the list proves nothing: an issue can slip between two pages."""
    wanted = set(unlisted)
    if len(wanted) > _FEW:
        since = min(
            str(item["metadata"].get("sourceUpdatedAt") or "2008-01-01T00:00:00Z") for item in unlisted.values()
        )
        pages = github.pages("issues", Issue, state="closed", sort="updated", direction="desc", since=since)
        for read, page in enumerate(pages, 1):
            yield from ((issue.number, issue) for issue in page if issue.number in wanted)
            wanted -= {issue.number for issue in page}
            if len(wanted) <= read:  # asking for each is now the cheaper way
                break
    yield from ((number, github.find(f"issues/{number}", Issue)) for number in sorted(wanted))


def _item(repo: str, kind: str, issue: Issue, facts: Row) -> Row:
    author = issue.user.login if issue.user else None
    metadata = {"repo": repo, **facts, "sourceUpdatedAt": issue.updated_at, "author": author, "syncedBy": _SYNCED_BY}
    status = _status(metadata)
    return {
        "id": item_id(repo, kind, issue.number),
        "source": f"github-{kind}",
        "sourceId": str(issue.number),
        "title": f"{'PR' if kind == 'pr' else 'Issue'} #{issue.number}: {issue.title}",
        "status": status,
        "priority": "high" if status == "blocked" else "normal",
        "url": issue.html_url,
        "owner": None,
        "repoRoot": os.getcwd(),
        "sessionId": None,
        "metadata": metadata,
    }


def _status(metadata: Row) -> str:
    return "blocked" if metadata.get("isDraft") or metadata.get("mergeStateStatus") == "DIRTY" else "needs-review"


def _of_issue(repo: str, issue: Issue) -> Row:
    return _item(repo, "issue", issue, {"type": "issue", "labels": issue.label_names})


def _of_pull(github: GitHub, issue: Issue, before: Row | None) -> Row:
    known = before["metadata"] if before else {}
    facts = {key: known.get(key) for key in ("mergeStateStatus", "isDraft", "headRefName")}
    # GitHub works out whether it merges only once it is asked, and says "unknown" until then.
    if known.get("sourceUpdatedAt") != issue.updated_at or facts["mergeStateStatus"] == "UNKNOWN":
        pull = github.get(f"pulls/{issue.number}", Pull)
        state = pull.mergeable_state.upper() if pull.mergeable_state else None
        facts = {"mergeStateStatus": state, "isDraft": bool(pull.draft), "headRefName": pull.head.ref}
    return _item(github.repo, "pr", issue, {"type": "pull_request", **facts})


def _keeping_local(fresh: Row, stored: Row | None) -> Row:
    """What was set here stays: the owner, a status or priority other than the last sync's, and added metadata."""
    if stored is None:
        return fresh
    old = stored["metadata"] if isinstance(stored["metadata"], dict) else {}
    was, reopened = _status(old), "sourceClosedAt" in old
    # ECC makes the author the owner.
    by_ecc = (
        "author" not in old and stored["owner"] == fresh["metadata"]["author"] and (stored["status"] == was or reopened)
    )
    owner = None if by_ecc and old.get("syncedBy") else stored["owner"]
    status = stored["status"]
    if status == was or reopened:
        status = work_items.CLAIMED if owner and reopened else fresh["status"]
    untouched = stored["priority"] in (None, "high" if was == "blocked" else "normal")
    metadata = {key: value for key, value in old.items() if key != "sourceClosedAt"} | fresh["metadata"]
    kept = {key: stored[key] for key in ("repoRoot", "sessionId", *(() if untouched else ("priority",)))}
    return fresh | kept | {"owner": owner, "status": status, "metadata": metadata}


def _closed(item: Row, issue: Issue) -> Row:
    metadata = item["metadata"] | {"sourceClosedAt": issue.closed_at or now_iso()}
    return item | {"status": "done" if item["status"] == "done" else "closed", "metadata": metadata}
