"""When a conversation's tools ran and which files they edited, from the end of its transcript alone.

Git's hooks load this, so it is light, and it searches lines rather than parse them.
"""

import json
import os
import re
from contextlib import suppress
from datetime import datetime

from ecc_orch.conversations.whereabouts import Found, opencode_rows

TAIL_BYTES = 2**20
_CALLS = (b'"tool_use"', b'"function_call"', b'"custom_tool_call"')
_RESULTS = (b'"tool_result"', b'_call_output"')
_TIME = re.compile(rb'"timestamp": ?"([^"]+)"')
_EDITING = rb'"(?:name|tool)": ?"(?i:(?:multi|notebook)?edit|write|write_file|replace)"'
_EDITED = rb'"(?:file_path|filePath|notebook_path)": ?("(?:[^"\\]|\\.)*")'
_PATCHED = rb'\*\*\* (?:(?:Add|Update|Delete) File|Move to): ([^\\"]+)'
_OPENCODE_CALLS = """
SELECT json_extract(data, '$.state.time.start') AS started, json_extract(data, '$.state.time.end') AS ended,
       CAST(json_object('tool', json_extract(data, '$.tool'), 'input', json_extract(data, '$.state.input')) AS BLOB)
       AS call
FROM (SELECT data FROM part WHERE session_id IN (SELECT id FROM session WHERE :id IN (id, parent_id))
      ORDER BY time_created DESC LIMIT 1000)
WHERE started
"""


class Activity:
    """What a shorter tail shows, a longer one shows too."""

    def __init__(self, found: Found, tail_bytes: int = TAIL_BYTES) -> None:
        self._folder, self._tail_bytes = found.folder, tail_bytes
        self.spans: list[tuple[float, float]] = []  # in which some tool was running
        self.edits: dict[str, float] = {}  # when each file was last edited, by its real path
        if found.agent == "opencode":
            for row in opencode_rows(found.transcript, _OPENCODE_CALLS, id=found.id):
                self.spans.append((row["started"] / 1000, row["ended"] / 1000 if row["ended"] else found.written))
                self._note_edits(row["call"], row["started"] / 1000)
            return
        self._read(found.transcript, found.started if tail_bytes == TAIL_BYTES else None)
        with suppress(OSError):  # Claude Code's subagents can go on in the background
            files = os.scandir(f"{found.transcript.removesuffix('.jsonl')}/subagents")
            for file in sorted((one for one in files if one.name.endswith(".jsonl")), key=os.path.getmtime)[-5:]:
                self._read(file.path, None)

    def _read(self, path: str, started: float | None) -> None:
        with open(path, "rb") as file:
            cut = file.seek(max(0, os.fstat(file.fileno()).st_size - self._tail_bytes)) > 0
            tail = file.read(self._tail_bytes)
        if cut and started:  # nobody writes that much without tools, and what they did is out of sight
            self.spans.append((started, min(_times(tail[: 2**16]), default=os.path.getmtime(path))))
        since = None
        for line in tail.split(b"\n"):
            is_call = any(mark in line for mark in _CALLS)
            if b'"toolCalls"' in line and (times := _times(line)):  # Gemini CLI's call holds its own end
                self.spans.append((min(times), max(times)))
                self._note_edits(line, min(times))
            elif (is_call or any(mark in line for mark in _RESULTS)) and (times := _times(line)):
                if not is_call:
                    self.spans.append((since or times[-1], times[-1]))
                elif not since or (self.spans and self.spans[-1][0] == since):
                    since = times[-1]  # of calls made together, the first
                if is_call:
                    self._note_edits(line, times[-1])

    def _note_edits(self, call: bytes, at: float) -> None:
        paths = [os.fsdecode(path) for path in re.findall(_PATCHED, call)] if b"*** Begin Patch" in call else []
        with suppress(ValueError):
            paths += map(json.loads, re.findall(_EDITED, call) if re.search(_EDITING, call) else ())
        for path in (os.path.realpath(os.path.join(self._folder, path)) for path in paths if "\0" not in path):
            self.edits[path] = max(at, self.edits.get(path, 0))


def _times(text: bytes) -> list[float]:
    with suppress(ValueError, OverflowError):
        return [datetime.fromisoformat(moment.decode()).timestamp() for moment in _TIME.findall(text)]
    return []
