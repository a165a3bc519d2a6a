"""Following tool calls from start to result, for any format's fold."""

import json
import re
import zlib
from collections import deque
from collections.abc import Mapping

from msgspec import Raw

from ecc_orch.transcripts.digest import (
    MAX_INPUT_BYTES,
    MAX_PENDING_CALLS,
    RECENT_CALLS,
    Digest,
    FinishedCall,
    PendingCall,
    ToolKind,
    parse_input,
)

# Test runners end with how long they took, which differs on every run of the same failure.
_RUN_TIME = re.compile(rb"in \d+\.\d+ ?m?s\b")

_Started = tuple[str, float | None, Raw | bytes]


class Calls:
    """Collects one batch of records. Most calls are superseded within it, so only `settle` takes fingerprints."""

    def __init__(self, digest: Digest, kinds: Mapping[str, ToolKind]) -> None:
        self._digest = digest
        self._kinds = kinds
        self._started: dict[str, _Started | PendingCall] = dict(digest.pending)
        self._finished: deque[tuple[_Started | PendingCall, Raw | bytes]] = deque(maxlen=RECENT_CALLS)

    def start(self, call_id: str, name: str, at: float | None, input_json: Raw | bytes) -> None:
        self._started[call_id] = (name, at, input_json)

    def finish(self, call_id: str, result_json: Raw | bytes) -> None:
        if call := self._started.pop(call_id, None):
            self._finished.append((call, result_json))

    def end_turn(self) -> None:
        """What comes next is not a repeat of what came before."""
        self._finished.clear()
        self._digest.recent.clear()

    def settle(self) -> None:
        digest = self._digest
        digest.pending = {key: self._pending(call) for key, call in list(self._started.items())[-MAX_PENDING_CALLS:]}
        for started, result in self._finished:
            call = self._pending(started)
            digest.recent.append(FinishedCall(call.name, call.fingerprint, zlib.crc32(_RUN_TIME.sub(b"", result))))
        del digest.recent[:-RECENT_CALLS]

    def _pending(self, call: _Started | PendingCall) -> PendingCall:
        if isinstance(call, PendingCall):
            return call
        name, at, given = call
        kind = self._kinds.get(name, "other")
        if len(given) > MAX_INPUT_BYTES:
            return PendingCall(name, kind, at, zlib.crc32(given), b'{"omittedBytes":%d}' % len(given))
        return PendingCall(name, kind, at, _fingerprint(kind, bytes(given)), bytes(given))


def _fingerprint(kind: ToolKind, input_json: bytes) -> int:
    given = parse_input(input_json)
    if kind == "shell" and isinstance(given, dict):
        given.pop("description", None)  # the model words this anew each time it runs the same command
    return zlib.crc32(json.dumps(given, sort_keys=True).encode())
