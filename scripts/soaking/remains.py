"""Checks of what is left on disk once everything is torn down. Each yields the evidence of what went wrong."""

import hashlib
import sqlite3
import tarfile
from collections import Counter
from collections.abc import Iterator
from contextlib import closing

from scripts.soaking.history import promised_to_target
from scripts.soaking.journal import Entry, content_of
from tests.support.world import World


def _blob(content: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()


def _reachable(world: World, *revisions: str) -> set[str]:
    return set(world.git("rev-list", "--objects", "--no-object-names", *revisions).split())


def lost_files(world: World, entries: list[Entry]) -> Iterator[str]:
    kept = _reachable(world, "--branches", "--glob=refs/ecc")
    for path in world.state.glob("workers/*/saved.tar"):
        with tarfile.open(path) as archive:
            files = (archive.extractfile(member) for member in archive if member.isfile())
            kept |= {_blob(file.read()) for file in files if file}
    for entry in (entry for entry in entries if entry.event == "wrote" and _blob(content_of(entry)) not in kept):
        if content_of(entry) not in (file.read_bytes() for file in world.repo.parent.glob(f"*/{entry.detail}")):
            yield f"{entry.detail} of {entry.who} is in no worktree, on no branch, and in nothing that was saved"


def lost_merges(world: World, entries: list[Entry]) -> Iterator[str]:
    landed, present = _reachable(world, "main"), _reachable(world, "main^{tree}")
    for entry in promised_to_target(entries):
        if _blob(content_of(entry)) not in (landed if entry.detail == "notes.md" else present):  # others rewrite that
            yield f"{entry.who} was merged, but main lacks its {entry.detail}"


def lost_records(world: World, entries: list[Entry]) -> Iterator[str]:
    items = {item["id"]: item for item in world.json("work-items", "list", "--limit", "1000000")["items"]}
    known = {worker["id"] for worker in world.json("ps", "--all")["workers"]}
    for event, who, _, _ in entries:
        if event == "item" and items.get(who, {}).get("title") != who:
            yield f"the work item {who} is gone"
        if event == "closed" and items.get(who, {}).get("status") != "done":
            yield f"the work item {who} was closed, and is not done"
        if event == "launched" and who not in known:
            yield f"{who} was launched, and is not known"


def repeated_merges(world: World) -> Iterator[str]:
    """Every worker has files of its own, so a commit on main that brings nothing new is one too many."""
    log = [line.split(" ", 2) for line in world.git("log", "--first-parent", "--format=%T %h %s", "main").splitlines()]
    trees = Counter(tree for tree, _, _ in log)
    return (f"{commit} ({subject}) has the files of another commit" for tree, commit, subject in log if trees[tree] > 1)


def damage(world: World) -> Iterator[str]:
    checked = world.run("git", "fsck", "--no-dangling", code=None)
    if checked.returncode:
        yield f"git fsck: {checked.stdout}{checked.stderr}"[:1000]
    elif changed := world.git("status", "--porcelain"):
        yield f"the checkout has changes that nobody made: {changed[:500]}"
    try:
        with closing(sqlite3.connect(world.state / "state.db")) as store:
            verdict = store.execute("PRAGMA integrity_check").fetchone()[0]
    except sqlite3.DatabaseError as error:
        verdict = str(error)
    if verdict != "ok":
        yield f"integrity_check: {verdict}"


def litter(world: World) -> Iterator[str]:
    """Call after `ecc gc`, which drops the spares."""
    git = world.repo / ".git"
    left = (
        *(path for path in world.repo.parent.iterdir() if path != world.repo),
        *git.glob("worktrees/*"),
        *git.glob("ecc-removing-*"),
        *git.rglob("*.lock"),
        *world.state.glob("merges/*"),
        *world.state.glob("workers/*/environment"),
    )
    yield from (f"{path.relative_to(world.root)} is left" for path in left)
    if panes := world.tmux("list-panes", "-a", "-F", "#{session_name}/#{window_name}", code=None):
        yield f"panes are left: {panes}"


def tracebacks(world: World) -> Iterator[str]:
    for fault in (world.state / "supervisor.log").read_text(errors="replace").split("Traceback (most")[1:]:
        said = next((line for line in fault.splitlines()[1:] if not line.startswith(" ")), "")
        yield f"the supervisor's log has a traceback: {said}"
