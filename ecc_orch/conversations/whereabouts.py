"""Finding agents' conversations on this machine by their transcripts. Git's hooks load this, so it is light."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress

from ecc_orch.agents import homes

_HEAD_BYTES = (16 * 1024, 4 * 2**20)  # a long first prompt comes before the folder
_CODEX_ID_LENGTH = 36
_CLAUDE_NAME_LENGTH = 200
_OPENCODE_SESSIONS = """
SELECT id, directory, time_created, written FROM (
  SELECT id, directory, time_created, max(time_updated, coalesce((
    SELECT time_updated FROM message WHERE session_id = session.id ORDER BY time_created DESC LIMIT 1), 0)) AS written
  FROM session WHERE parent_id IS NULL AND coalesce(id = :id, 1)
) WHERE written >= :since
"""


class Found:
    """`size` grows as the conversation does. `folder` is where it began."""

    def __init__(
        self, agent: str, id: str, transcript: str, folder: str, started: float, written: float, size: int
    ) -> None:
        self.agent, self.id, self.transcript, self.folder = agent, id, transcript, folder
        self.started, self.written, self.size = started, written, size


class _Search:
    def __init__(self, env: Mapping[str, str], since: float, id: str | None, under: str | None) -> None:
        self.env, self.since, self.id, self.under = env, since, id, under

    def recent(self, path: str) -> os.stat_result | None:
        with suppress(OSError):
            return status if (status := os.stat(path)).st_mtime >= self.since else None
        return None


def written_since(
    since: float, env: Mapping[str, str], under: str | None = None, agents: Iterable[str] = ()
) -> list[Found]:
    """Without subagents. `under` spares a look at some that began outside that folder, not all."""
    return [found for name in agents or _FINDERS for found in _FINDERS[name](_Search(env, since, None, under))]


def locate(conversation_id: str, env: Mapping[str, str], agent: str = "claude") -> Found | None:
    """That agent's transcripts are searched first. Of several copies, the last one written."""
    for name in dict.fromkeys((agent, *_FINDERS)) if is_id(conversation_id) else ():
        if copies := list(_FINDERS[name](_Search(env, 0, conversation_id, None))):
            return max(copies, key=lambda found: found.written)
    return None


def is_id(text: str) -> bool:
    """Safe in a file's name and as a program's argument."""
    return bool(re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,127}", text))


def _claude(search: _Search) -> Iterator[Found]:
    root = os.path.join(homes.claude(search.env), "projects")
    # Different folders can share a name here, so only the transcript itself tells where it ran.
    plain_start = re.match(r"[ -~]*(?![^ -~])", search.under or "")  # less a letter that an accent may join
    prefix = re.sub(r"[^A-Za-z0-9]", "-", plain_start[0] if plain_start else "")[:_CLAUDE_NAME_LENGTH]
    for project in (f"{root}/{name}" for name in _names(root) if name.startswith(prefix)):
        for name in [f"{search.id}.jsonl"] if search.id else _names(project):
            path, conversation_id = f"{project}/{name}", name.removesuffix(".jsonl")
            if name.endswith(".jsonl") and not name.startswith("agent-") and (status := search.recent(path)):
                yield from _in_file("claude", conversation_id, path, status, _head(path, b'"cwd"'))


def _codex(search: _Search) -> Iterator[Found]:
    ending = f"{search.id or ''}.jsonl"
    for folder, _, names in os.walk(os.path.join(homes.codex(search.env), "sessions")):
        for path in (f"{folder}/{name}" for name in names if name.startswith("rollout-") and name.endswith(ending)):
            conversation_id = path.removesuffix(".jsonl")[-_CODEX_ID_LENGTH:]
            if search.id in (None, conversation_id) and (status := search.recent(path)):
                head = _head(path, b'"cwd"').partition(b"\n")[0]
                if search.id or not (_value(head, "parent_thread_id") or re.search(rb'"subagent" ?:', head)):
                    yield from _in_file("codex", conversation_id, path, status, head)


def _gemini(search: _Search) -> Iterator[Found]:
    root = os.path.join(homes.gemini(search.env), "tmp")
    ending = f"{(search.id or '')[:8]}.jsonl"
    for project in (f"{root}/{name}" for name in _names(root)):
        for path in (f"{project}/chats/{name}" for name in _names(f"{project}/chats") if name.endswith(ending)):
            if status := search.recent(path):
                head = _head(path, b'"sessionId"')
                if search.id in (None, conversation_id := _value(head, "sessionId")):
                    folder = os.fsdecode(_head(f"{project}/.project_root", b"")).rstrip("\n")
                    yield from _in_file("gemini", conversation_id, path, status, head, folder)


def _opencode(search: _Search) -> Iterator[Found]:
    path = homes.opencode_database(search.env)
    if search.recent(path) or search.recent(f"{path}-wal"):
        for row in opencode_rows(path, _OPENCODE_SESSIONS, id=search.id, since=search.since * 1000):
            started, written = row["time_created"] / 1000, row["written"] / 1000
            yield Found("opencode", row["id"], path, row["directory"], started, written, row["written"])


_FINDERS: dict[str, Callable[[_Search], Iterator[Found]]] = {
    "claude": _claude,
    "codex": _codex,
    "gemini": _gemini,
    "opencode": _opencode,
}


def _in_file(
    agent: str, conversation_id: str, path: str, status: os.stat_result, head: bytes, folder: str = ""
) -> Iterator[Found]:
    from datetime import datetime

    started = status.st_mtime
    with suppress(ValueError, OverflowError):
        started = datetime.fromisoformat(_value(head, "(?:timestamp|startTime)")).timestamp()
    if is_id(conversation_id):
        folder = folder or _value(head, "cwd")
        yield Found(agent, conversation_id, path, folder, started, status.st_mtime, status.st_size)


def _head(path: str, wanted: bytes) -> bytes:
    with suppress(OSError), open(path, "rb") as file:
        head = file.read(_HEAD_BYTES[0])
        return head if wanted in head[:-4096] or len(head) < _HEAD_BYTES[0] else head + file.read(_HEAD_BYTES[1])
    return b""


def _value(head: bytes, key: str) -> str:
    """The first string under that key. Inside a string the quotes would be escaped, so text cannot pass for a key."""
    with suppress(ValueError):
        if found := re.search(rb'"%b"\s*:\s*("(?:[^"\\\n]|\\.)*")' % key.encode(), head):
            return str(json.loads(found[1])).replace("\0", "")
    return ""


def _names(folder: str) -> list[str]:
    with suppress(OSError):
        return os.listdir(folder)
    return []


def opencode_rows(database: str, statement: str, **values: object) -> "list[Row]":
    from pathlib import Path

    from ecc_state.errors import EccError
    from ecc_state.foreign import read_rows

    with suppress(EccError):  # one agent's unreadable database must not hide the others' conversations
        return read_rows(Path(database), statement, **values)
    return []


TYPE_CHECKING = False
if TYPE_CHECKING:
    from ecc_state.store import Row
