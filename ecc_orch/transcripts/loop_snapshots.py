"""The files of `loop-status --write-dir`, under the names that ECC gives them."""

import hashlib
import itertools
import os
import re
from collections.abc import Iterator
from pathlib import Path

from ecc_orch.transcripts.loop_report import Document

INDEX = "index.json"


def snapshot_files(report: Document, folder: Path) -> Iterator[tuple[Path, Document]]:
    """Each file and its content. The index comes last, so that it never names a file that is not there yet."""
    folder = Path(os.path.abspath(folder))
    taken = {INDEX}
    listed = []
    stamp = {"generatedAt": report["generatedAt"]}
    for session in report["sessions"]:
        name = next(name for name in _names(session) if name not in taken)
        taken.add(name)
        yield folder / name, stamp | {"schemaVersion": "ecc.loop-status.session.v1", "session": session}
        listed.append(
            {key: session[key] for key in ("lastEventAt", "sessionId", "state", "transcriptPath")}
            | {"signalTypes": [signal["type"] for signal in session["signals"]], "snapshotPath": str(folder / name)}
        )
    index = {"schemaVersion": "ecc.loop-status.index.v1", "sessionCount": len(listed), "sessions": listed}
    yield folder / INDEX, {"errors": report["errors"], **stamp, **index, "source": report["source"]}


def _names(session: Document) -> Iterator[str]:
    """Subagents' transcripts carry their parent's id, so one name is not enough."""
    stem = _stem(session["sessionId"].strip() or "session")
    yield f"{stem}.json"
    stem += "-" + _hash(session["transcriptPath"], 8)
    yield f"{stem}.json"
    yield from (f"{stem}-{number}.json" for number in itertools.count(2))


def _stem(session_id: str) -> str:
    safe = re.sub(r"[^A-Za-z0-9._-]", "_", session_id).strip("_")
    first, dot, rest = safe.partition(".")
    if re.fullmatch(r"(?i)con|prn|aux|nul|(com|lpt)[1-9]", first):  # Windows cannot unpack an artifact of this name
        return f"{first}-{_hash(session_id, 8)}{dot}{rest}"[:200]
    if 0 < len(safe) <= 96:
        return safe
    return f"{safe[:48].rstrip('._-') or 'session'}-{_hash(session_id, 12)}"


def _hash(text: str, length: int) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:length]
