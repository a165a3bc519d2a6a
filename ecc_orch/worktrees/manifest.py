"""The record of what teardown saved of a worker."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from ecc_orch.worker_files import WorkerFiles
from ecc_state.files import write_atomically
from ecc_state.records import Worker


class Saved(NamedTuple):
    commit: str | None = None  # its tree is the working tree; its parents keep everything else alive
    head: str | None = None
    head_ref: str | None = None
    branch_tip: str | None = None
    only_copy: bool = False  # it holds something that the branch does not
    archived: bool = False
    absent: Sequence[str] = ()  # in the commit but not on disk, as in a sparse checkout


def saved_ref(worker: Worker) -> str:
    return f"refs/ecc/saved/{worker.session_id}/{worker.slug}/{worker.uid}"


def progress_refs(worker: Worker) -> str:
    return f"refs/ecc/steps/{worker.session_id}/{worker.uid}"


def write_manifest(worker: Worker, saved: Saved) -> None:
    # Not msgspec, which refuses names that are not UTF-8.
    write_atomically(WorkerFiles(worker.uid).manifest, json.dumps(saved._asdict()), durable=True)


def read_manifest(worker: Worker) -> Saved | None:
    try:
        return Saved(**json.loads(WorkerFiles(worker.uid).manifest.read_bytes()))
    except FileNotFoundError:
        return None
