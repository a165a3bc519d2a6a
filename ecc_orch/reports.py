"""Handing in a worker's report. It is a file, so it works inside an agent's sandbox and with no supervisor."""

import os
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ecc_orch.documents import read_document
from ecc_orch.masking import Mask
from ecc_orch.renewal import renew_environment
from ecc_orch.supervisor.wake import wake
from ecc_orch.system.environment import OWNER
from ecc_orch.worker_files import AttemptFiles, report_beside
from ecc_state import workers
from ecc_state.errors import EccError
from ecc_state.files import write_atomically
from ecc_state.records import Report, Worker
from ecc_state.store import Store
from ecc_state.text import shorten

MAX_SUMMARY_LENGTH = 100_000


def report_from_inside(report: Report, result: str | None = None) -> None:
    result_file = os.environ.get("ECC_RESULT_FILE")
    if not result_file:
        raise EccError("cannot tell whose report this is", "name the worker: `ecc report WORKER --summary TEXT`")
    if result is not None:
        try:
            msgspec.json.decode(result)
        except (msgspec.DecodeError, RecursionError) as error:
            raise EccError(f"--result is not valid JSON: {error}") from error
        write_atomically(Path(result_file), result)
    _require_usable(report)
    _hand_in(report_beside(Path(result_file)), os.environ.get(OWNER, ""), report)


def report_in_result(worker: Worker) -> Report | None:
    """What a program left in its result file. A command has no other voice, so its mistake is noted for `ecc ps`."""
    path = AttemptFiles(worker).result
    if not path.is_file():
        return None
    try:
        report = msgspec.convert(read_document(path, "result"), Report)
    except (EccError, msgspec.ValidationError) as error:
        if not (worker.spec.adapter or worker.pipeline or worker.spec.mission):  # these have other uses for it
            with suppress(OSError):
                write_atomically(AttemptFiles(worker).result_fault, msgspec.json.encode(Mask(worker).text(str(error))))
        return None
    return replace(report, summary=shorten(report.summary.encode(errors="replace").decode(), MAX_SUMMARY_LENGTH))


def report_for(worker: Worker, report: Report) -> None:
    with Store.open() as store, store.transaction():
        worker = workers.get(store, worker.uid)
        _require_possible(worker)
        _require_usable(report)
        runs_something = worker.spec.check or worker.spec.auto_merge
        renew_environment(worker, needed_to="report for" if runs_something else None)
    AttemptFiles(worker).outbox.mkdir(0o700, parents=True, exist_ok=True)  # one on another host has had no need of it
    _hand_in(AttemptFiles(worker).report, worker.uid, report)


def _require_possible(worker: Worker) -> None:
    if worker.pipeline:
        raise EccError(
            f"cannot report for {worker.id}: a pipeline ends at its gate", "`ecc restart` tries its step again"
        )
    if not worker.standing or worker.started_at is None:
        why = "it has not started" if worker.standing else "it has been torn down"
        raise EccError(f"cannot report for {worker.id}: {why}")


def _require_usable(report: Report) -> None:
    if not report.summary.strip():
        raise EccError("the summary is empty", "say what was done")
    if len(report.summary) > MAX_SUMMARY_LENGTH:
        raise EccError(f"the summary is longer than the limit of {MAX_SUMMARY_LENGTH} characters")


def _hand_in(path: Path, uid: str, report: Report) -> None:
    write_atomically(path, msgspec.json.encode(report), durable=True)
    wake(uid)
