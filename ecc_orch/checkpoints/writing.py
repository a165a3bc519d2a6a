"""Writing to either store. Each write is one commit on top of what was there, made by `git fast-import`."""

import os
import time
from datetime import datetime

from msgspec import Struct

from ecc_orch.checkpoints import metadata
from ecc_orch.checkpoints.metadata import METADATA, STRATEGY, Session
from ecc_orch.checkpoints.stores import BRANCH, Checkpoint, Stores, folder_of, ref_of
from ecc_state.errors import EccError


class Slot(Struct, frozen=True):
    session: Session
    tree: str


def make_slot(stores: Stores, session: Session, texts: dict[str, bytes], chunks: list[str]) -> Slot:
    blobs = {name: store_blob(stores, text) for name, text in (texts | {METADATA: metadata.encode(session)}).items()}
    blobs |= {metadata.TRANSCRIPT + (f".{number:03}" if number else ""): blob for number, blob in enumerate(chunks)}
    listing = "".join(f"100644 blob {blob}\t{name}\n" for name, blob in blobs.items())
    return Slot(session, stores.git.run("mktree", stdin=listing.encode()))


def relabelled(stores: Stores, tree: str, session: Session) -> Slot:
    """The same slot with other metadata."""
    kept = [entry for entry in stores.git.records("ls-tree", "-z", tree) if not entry.endswith(f"\t{METADATA}")]
    listing = [*kept, f"100644 blob {store_blob(stores, metadata.encode(session))}\t{METADATA}"]
    return Slot(session, stores.git.run("mktree", "-z", stdin=os.fsencode("\0".join(listing) + "\0")))


def store_blob(stores: Stores, content: bytes) -> str:
    return stores.git.run("hash-object", "-w", "--stdin", stdin=content)


def put(stores: Stores, checkpoint: str, slots: list[Slot], *, on_branch: bool) -> None:
    """Add conversations to a checkpoint, or make it. One that exists stays in the store that it is in."""
    existing, ref_tip = stores.find(checkpoint), stores.git.commit_of(ref_of(checkpoint))
    if ref_tip or not (existing or on_branch):
        ref, parent, folder = ref_of(checkpoint), ref_tip, ""
    else:
        ref, folder = BRANCH, f"{folder_of(checkpoint)}/"
        parent = next(map(stores.git.commit_of, stores.branches), None)
    trailers = [f"Entire-Session: {slot.session.session_id}" for slot in slots]
    trailers += [f"Entire-Strategy: {STRATEGY}", f"Entire-Agent: {slots[0].session.agent}"]
    message = f"Checkpoint: {checkpoint}\n\n" + "\n".join(trailers)
    commit(stores, ref, [parent] if parent else [], message, changes(checkpoint, folder, existing, slots))


def changes(checkpoint: str, folder: str, existing: Checkpoint | None, slots: list[Slot]) -> bytes:
    """The same conversation takes its old slot again."""
    if existing and (existing.damage or "" in existing.sessions):
        raise EccError(existing.damage or f"checkpoint {checkpoint} is in a layout that ecc only reads")
    sessions = dict(existing.sessions) if existing else {}
    lines = [graft(folder, existing.tree)] if existing else []
    for slot in slots:
        next_free = f"{max((int(name[:-1]) + 1 for name in sessions), default=0)}/"
        name = next((name for name, old in sessions.items() if old.session_id == slot.session.session_id), next_free)
        sessions[name] = slot.session
        lines.append(graft(folder + name, slot.tree))
    summary = metadata.encode(metadata.summary(checkpoint, folder, sessions, existing.summary if existing else {}))
    return b"".join([*lines, f"M 100644 inline {folder}{METADATA}\n".encode(), _data(summary)])


def graft(folder: str, tree: str) -> bytes:
    return f'M 040000 {tree} "{folder.rstrip("/")}"\n'.encode()


def commit(stores: Stores, ref: str, parents: list[str], message: str, edits: bytes) -> None:
    """Git refuses it if the ref has meanwhile moved to something that is not among its ancestors."""
    zone = datetime.now().astimezone().strftime("%z")
    header = f"commit {ref}\ncommitter ecc <ecc@localhost> {int(time.time())} {zone}\n".encode()
    ancestry = "".join(f"{'merge' if number else 'from'} {parent}\n" for number, parent in enumerate(parents))
    stream = header + _data(f"{message}\n".encode()) + ancestry.encode() + edits + b"\ndone\n"
    stores.git.raw("fast-import", "--quiet", "--done", stdin=stream)


def _data(content: bytes) -> bytes:
    return b"data %d\n%b\n" % (len(content), content)
