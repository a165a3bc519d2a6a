"""A redacted copy of a transcript, as blobs in git. Only what is new since the last copy is read and redacted."""

import hashlib
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec import Raw, Struct

from ecc_orch.checkpoints.stores import Stores, joined
from ecc_orch.checkpoints.writing import store_blob
from ecc_orch.conversations.formats import format_of
from ecc_orch.conversations.of_workers import conversations_of_worker
from ecc_orch.conversations.privacy import Redactor
from ecc_orch.transcripts import bookmarks
from ecc_orch.transcripts.bookmarks import Bookmark, Stamp
from ecc_orch.transcripts.jsonl import Faults
from ecc_orch.transcripts.reader import StateReader
from ecc_state import workers
from ecc_state.conversations import Conversation
from ecc_state.store import Store

# Far below Entire's 50 MiB, since only the last chunk is written anew when the transcript grows.
CHUNK_BYTES = 4 * 2**20
LONGEST_LINE = 32 * 2**20


class Copy(Struct):
    events: int = 0
    parse_errors: int = 0
    oversized_lines: int = 0
    chunks: list[str] = []
    originals: list[bytes] = []  # of an export: a checksum of each line before it was redacted

    def content_hash(self, stores: Stores) -> bytes:
        digest = hashlib.sha256()
        for piece in joined(stores.git, self.chunks):
            digest.update(piece)
        return f"sha256:{digest.hexdigest()}".encode()


def copy_of(stores: Stores, conversation: Conversation, redactor: Redactor) -> Copy:
    """Raises OSError if the transcript is gone."""
    transcript, name = Path(conversation.transcript), f"checkpoint-1 {stores.git_dir}"
    if exported := format_of(conversation.agent).export(transcript, conversation.id):
        return _of_export(stores, f"{name} {conversation.id}", exported, redactor)
    reader = StateReader(name, Raw, partial(_append, stores, redactor), Copy, LONGEST_LINE)
    # `git gc` drops the blobs if the checkpoints that held them were deleted.
    reader.forget_unless(transcript, lambda earlier: stores.has_all(earlier.chunks))
    return reader.read(transcript)


def copy_those_of(store: Store, worker_uid: str) -> None:
    """Ahead of any checkpoint. The blobs are on no ref until one uses them."""
    worker = workers.get(store, worker_uid)
    for conversation in conversations_of_worker(worker):
        with suppress(FileNotFoundError):
            copy_of(Stores(worker.git_dir), conversation, Redactor(worker))


def _append(stores: Stores, redactor: Redactor, copy: Copy, records: list[Raw]) -> None:
    new = b"\n".join(redactor.records(list(map(bytes, records)))) + b"\n"
    last = (stores.git.raw("cat-file", "blob", copy.chunks.pop()) if copy.chunks else b"") + new
    # All but one record are closed off, so that little is written twice. Chunks are rejoined with a newline.
    if len(last) > CHUNK_BYTES and (cut := last.rfind(b"\n", 0, -1)) > 0:
        copy.chunks.append(store_blob(stores, last[:cut]))
        last = last[cut + 1 :]
    copy.chunks.append(store_blob(stores, last))


def _of_export(stores: Stores, key: str, exported: tuple[bytes, list[bytes]], redactor: Redactor) -> Copy:
    """One document, whose messages change in place. Each is on a line, so that unchanged ones can be taken over."""
    lines = [exported[0], *exported[1]]
    sums = [hashlib.sha256(line).digest()[:16] for line in lines]
    done: dict[bytes, bytes] = {}
    if (earlier := bookmarks.load(key, Copy)) and (blob := next(stores.blobs(earlier.digest.chunks))):
        _, info, _, *messages, _ = blob.split(b"\n")[:-1]
        done = dict(zip(earlier.digest.originals, [info, *(line.rstrip(b",") for line in messages)], strict=False))
    new = {checksum: line for checksum, line in zip(sums, lines, strict=True) if checksum not in done}
    done |= zip(new, redactor.records(list(new.values())), strict=True)
    info, *messages = (done[checksum] for checksum in sums)
    document = b'{"info":\n%b\n,"messages":[\n%b\n]}\n' % (info, b",\n".join(messages))
    copy = Copy(len(messages), chunks=[store_blob(stores, document)], originals=sums)
    bookmarks.save(key, Bookmark(Stamp(0, 0, 0, 0), 0, 0, Faults(), copy))
    return copy
