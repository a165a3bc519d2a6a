"""Sending checkpoints to a remote, and getting them. Nothing is ever forced: what differs is joined."""

import hashlib
import os
import re
from collections.abc import Sequence

from msgspec import Struct

from ecc_orch.checkpoints import links, metadata, writing
from ecc_orch.checkpoints.links import ID, SIDE_LINKS
from ecc_orch.checkpoints.stores import BRANCH, FETCHED_BRANCHES, REFS, Checkpoint, Stores, folder_of, ref_of
from ecc_orch.system.git import Git, GitError
from ecc_state.errors import EccError
from ecc_state.files import locked
from ecc_state.text import listed

_QUIETLY = ("--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc", "--quiet")
_CHECKPOINT_REF = re.compile(f"{REFS}/(..)/({ID})")


class Pushed(Struct):
    checkpoints: list[str]  # those of the ref store that were offered
    sent: int  # refs, of which the branch store is one
    unchanged: int
    left_out: int


def push(stores: Stores, git: Git, remote: str, revisions: list[str] | None, *, dry_run: bool) -> Pushed:
    """Those that the commits of `revisions` name, or with None every one.

    `git` is the checkout, from which a remote's relative path is meant.
    """
    in_refs = [found[2] for ref in _refs(stores, REFS) if (found := _CHECKPOINT_REF.fullmatch(ref))]
    named = set(in_refs if revisions is None else links.oldest_first(links.of_commits(git.run, *revisions)))
    offered, withheld = [id for id in in_refs if id in named], [id for id in in_refs if id not in named]
    # A pattern may match nothing, which a plain name may not. Of the two lists, the shorter is spelt out.
    some = [f"{ref_of(id)}:{ref_of(id)}" for id in offered]
    most = [f"{REFS}/*:{REFS}/*", *(f"^{ref_of(id)}" for id in withheld)]
    specs = [f"{pattern}:{pattern}" for pattern in (f"{SIDE_LINKS}/*", f"{BRANCH}*")] + min(some, most, key=len)
    if not offered and not stores.git.commit_of(BRANCH):
        return Pushed([], 0, 0, len(withheld))
    first, rejected = _push(git, remote, specs, *["--dry-run", "--no-verify"] * dry_run)
    if rejected and not dry_run:
        fetch(stores, git, remote, [found[2] for ref in rejected if (found := _CHECKPOINT_REF.fullmatch(ref))])
        with locked(stores.git_dir):
            _join_branch(stores, _fetched_branch(remote))
        if rejected := _push(git, remote, specs)[1]:
            raise EccError(f"{remote} refused {listed([f'{ref} {why}' for ref, why in rejected.items()])}", "try again")
    flags = [flag for ref, flag in first.items() if not ref.startswith(SIDE_LINKS)]
    return Pushed(offered, len(flags) - flags.count("="), flags.count("="), len(withheld))


def _push(git: Git, remote: str, specs: list[str], *more: str) -> tuple[dict[str, str], dict[str, str]]:
    """Git's flag for each ref, and its reason for each that was rejected."""
    options = ("--porcelain", "--no-follow-tags", "--no-recurse-submodules", *more)
    code, printed, errors = git.attempt("push", *options, "--", remote, *specs)
    results = re.findall(r"^(.)\t[^:\t]*:([^\t]+)\t(.*)$", os.fsdecode(printed), re.MULTILINE)
    rejected = {ref: why for flag, ref, why in results if flag == "!"}
    if code and not rejected:
        raise EccError(
            f"cannot push to {remote}: {' '.join((os.fsdecode(printed) + errors).split())}",
            "nothing was sent anywhere else",
        )
    return {ref: flag for flag, ref, _ in results}, rejected


def fetch(stores: Stores, git: Git, remote: str, ids: Sequence[str] | None = None) -> int:
    """Those checkpoints, or all, with every side link. Returns how many are new here."""
    known, incoming = set(stores.newest_first()), f"refs/ecc/incoming/{os.urandom(4).hex()}"
    patterns = [f"{REFS}/*"] if ids is None else [f"{ref_of(id)}*" for id in ids]
    specs = [f"+{pattern}:{incoming}/{pattern}" for pattern in patterns]
    specs += [f"+{BRANCH}*:{_fetched_branch(remote)}*", f"+{SIDE_LINKS}/*:{SIDE_LINKS}/*"]
    try:
        git.run("fetch", *_QUIETLY, "--no-prune", "--stdin", "--", remote, stdin="\n".join(specs).encode())
    except GitError as error:
        raise error.about(f"cannot fetch from {remote}") from error
    with locked(stores.git_dir):
        ours, arrived = _refs(stores, REFS), _refs(stores, incoming)
        updates = [f"delete {ref}\n" for ref in arrived]
        for name, theirs in arrived.items():
            found = _CHECKPOINT_REF.fullmatch(ref := name.removeprefix(f"{incoming}/"))
            if found and ref == ref_of(found[2]) and ours.get(ref) != theirs:
                if ref not in ours or stores.git.is_ancestor(ours[ref], theirs):
                    updates.append(f"update {ref} {theirs}\n")
                elif not stores.git.is_ancestor(theirs, ours[ref]):
                    edits = _joined(stores, found[2], "", f"{ours[ref]}^{{tree}}", f"{theirs}^{{tree}}")
                    writing.commit(stores, ref, [ours[ref], theirs], f"Checkpoint: {found[2]}", edits)
        stores.git.run("update-ref", "--stdin", stdin="".join(updates).encode())
    return len(set(stores.newest_first()) - known)


def _fetched_branch(remote: str) -> str:
    return f"{FETCHED_BRANCHES}/{hashlib.sha256(os.fsencode(remote)).hexdigest()[:8]}/v1"


def _refs(stores: Stores, under: str) -> dict[str, str]:
    listing = stores.git.run("for-each-ref", "--format=%(refname) %(objecttype) %(objectname)", under)
    return {ref: commit for ref, kind, commit in map(str.split, listing.splitlines()) if kind == "commit"}


def _join_branch(stores: Stores, fetched: str) -> None:
    ours, theirs = stores.git.commit_of(BRANCH), stores.git.commit_of(fetched)
    if not (ours and theirs) or stores.git.is_ancestor(theirs, ours):
        return
    here, there = stores.in_branch(ours), stores.in_branch(theirs)
    edits = [
        _joined(stores, id, f"{folder_of(id)}/", here[id], tree) if id in here else writing.graft(folder_of(id), tree)
        for id, tree in there.items()
        if here.get(id) != tree
    ]
    writing.commit(stores, BRANCH, [ours, theirs], "Merge remote checkpoints", b"".join(edits))


def _joined(stores: Stores, id: str, folder: str, our_tree: str, their_tree: str) -> bytes:
    """Every conversation of both sides. Of one that both have, the longer transcript."""
    ours, theirs = stores.read_trees([(id, stores.git.run("rev-parse", tree)) for tree in (our_tree, their_tree)])
    if ours.damage or "" in ours.sessions or theirs.damage or "" in theirs.sessions:
        return writing.graft(folder, (ours if theirs.damage else theirs).tree)
    lengths = {session.session_id: _length(stores, theirs, slot) for slot, session in theirs.sessions.items()}
    slots = [
        writing.Slot(session, stores.git.run("rev-parse", f"{ours.tree}:{slot}"))
        for slot, session in ours.sessions.items()
        if _length(stores, ours, slot) > lengths.get(session.session_id, -1)
    ]
    return writing.changes(id, folder, theirs, slots)


def _length(stores: Stores, checkpoint: Checkpoint, slot: str) -> int:
    entries = (entry.split(maxsplit=4) for entry in stores.git.records("ls-tree", "-zl", f"{checkpoint.tree}:{slot}"))
    return sum(int(size) for *_, size, name in entries if name.startswith(metadata.TRANSCRIPT) and size.isdigit())
