"""Which conversations had a hand in the commit that is being made. Git's hooks load this, so it is light."""

import os
import re
import time
from collections.abc import Mapping
from contextlib import suppress

from ecc_orch.conversations.place import Place, place_of
from ecc_orch.conversations.whereabouts import Found, locate, written_since

_FILES_WEIGHED = 200
_LONGEST_CALL_SECONDS = 3600  # a terminal that an agent opened keeps its variables long after it has gone
_ID_VARIABLES = {"CLAUDE_CODE_SESSION_ID": "claude", "CODEX_SESSION_ID": "codex", "CODEX_THREAD_ID": "codex"}
_AGENT_VARIABLES = {"GEMINI_CLI": "gemini", "OPENCODE": "opencode"}


def authors(place: Place, staged: list[str], last_commit_at: float, env: Mapping[str, str]) -> list[Found]:
    changes = {path: _changed_at(os.path.join(place.worktree, path)) for path in staged[:_FILES_WEIGHED]}
    since = max(place.enabled_since() or 0, min([last_commit_at, *changes.values()]))
    marks = place.marks()
    here = [found for found in written_since(since, env, place.worktree) if _began_in(found, place)]
    here += filter(None, (locate(id, env, mark["adopted"]) for id, mark in marks.items() if mark.get("adopted")))
    here = [found for found in here if found.written >= since and not marks.get(found.id, {}).get("left")]
    contributors = [found for found in here if _contributed(found, changes, marks.get(found.id, {}))]
    return list({found.id: found for found in (*contributors, *_committers(here, env))}.values())


def _began_in(found: Found, place: Place) -> bool:
    theirs = place_of(found.folder) if found.folder else None
    return theirs is not None and theirs.admin == place.admin


def _committers(here: list[Found], env: Mapping[str, str]) -> list[Found]:
    """Agents mark the commands that they run. Two of them also name the conversation."""
    ids = {agent: env[name] for name, agent in reversed(_ID_VARIABLES.items()) if env.get(name)}
    named = [next((found for found in here if found.id == id), None) or locate(id, env, by) for by, id in ids.items()]
    newest = {found.agent: found for found in sorted(here, key=lambda found: found.written)}
    named += [newest.get(agent) for name, agent in _AGENT_VARIABLES.items() if env.get(name)]
    return [found for found in named if found and time.time() - found.written < _LONGEST_CALL_SECONDS]


def _contributed(found: Found, changes: dict[str, float], mark: Mapping[str, float]) -> bool:
    """It used tools, and a staged file either changed while it was at work or is named in a call not linked yet."""
    new_calls = b"\n".join(found.calls_after(int(mark.get("size", 0))))
    if any(_names(new_calls, path) for path in changes):
        return True
    began = max(found.started, mark.get("rested", 0))
    if not any(began <= at <= found.written for at in changes.values()):
        return False
    linked_before = mark.get("size", 0) > 0 and not mark.get("rested")
    return bool(new_calls) or linked_before or found.has_more_after(int(mark.get("size", 0)))


def _names(calls: bytes, path: str) -> bool:
    name = os.fsencode(path)
    return name in calls and bool(re.search(rb"(?<![\w.-])%b(?![\w-]|\.\w)" % re.escape(name), calls))


def _changed_at(path: str) -> float:
    """For a deleted file, when its folder last changed."""
    while True:
        with suppress(OSError):
            return os.lstat(path).st_mtime
        path = os.path.dirname(path)
