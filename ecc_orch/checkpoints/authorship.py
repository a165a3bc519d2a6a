"""Which conversations had a hand in the commit that is being made. Git's hooks load this, so it is light."""

import os
import time
from collections.abc import Mapping
from contextlib import suppress

from ecc_orch.conversations.activity import TAIL_BYTES, Activity
from ecc_orch.conversations.place import Place, place_of
from ecc_orch.conversations.whereabouts import Found, locate, written_since

FILES_WEIGHED = 200
_LOOK_BACK_SECONDS = 7 * 86_400
_OLDER_ONES_WEIGHED = 5  # of those that were last written before any staged file changed
_CLOCK_SECONDS = 0.01  # a file's time lags behind the clock
_LONGEST_CALL_SECONDS = 3600  # a terminal that an agent opened keeps its variables long after it has gone
_TAILS = (2**14, TAIL_BYTES)  # the short one mostly settles it, in a tenth of the time
_ID_VARIABLES = {"CLAUDE_CODE_SESSION_ID": "claude", "CODEX_SESSION_ID": "codex", "CODEX_THREAD_ID": "codex"}
_AGENT_VARIABLES = {"GEMINI_CLI": "gemini", "OPENCODE": "opencode"}


def authors(place: Place, staged: list[str], env: Mapping[str, str]) -> list[Found]:
    changes = {path: _changed_at(os.path.join(place.worktree, path)) for path in staged[:FILES_WEIGHED]}
    enabled, earliest = place.enabled_since() or 0, min([time.time(), *changes.values()])
    since = max(enabled, min(earliest, time.time() - _LOOK_BACK_SECONDS))
    began_here = [found for found in written_since(since, env, place.worktree) if _began_in(found, place)]
    adopted = (locate(id, env, agent) for id, agent in place.adopted().items())
    here = [
        one for one in (*began_here, *adopted) if one and one.written >= since and not place.marks(one.id).get("left")
    ]
    here.sort(key=lambda found: found.written)
    weighed = here[max(0, sum(found.written < earliest for found in here) - _OLDER_ONES_WEIGHED) :]
    committers = {found.id: found for found in _committers(here, env)}
    others = [one for one in weighed if one.id not in committers and _contributed(one, place, changes, enabled)]
    return list({found.id: found for found in (*others, *committers.values())}.values())


def _began_in(found: Found, place: Place) -> bool:
    theirs = place_of(found.folder) if found.folder else None
    return theirs is not None and theirs.admin == place.admin


def _committers(here: list[Found], env: Mapping[str, str]) -> list[Found]:
    """Agents mark the commands that they run. Two of them also name the conversation."""
    ids = {agent: env[name] for name, agent in reversed(_ID_VARIABLES.items()) if env.get(name)}
    named = [next((found for found in here if found.id == id), None) or locate(id, env, by) for by, id in ids.items()]
    newest = {found.agent: found for found in here}
    named += [newest.get(agent) for name, agent in _AGENT_VARIABLES.items() if env.get(name)]
    return [found for found in named if found and time.time() - found.written < _LONGEST_CALL_SECONDS]


def _contributed(found: Found, place: Place, changes: dict[str, float], enabled: float) -> bool:
    """Since a staged file was last linked to it, it edited that file, or that changed while one of its tools ran."""
    marks = place.marks(found.id)

    def touched(activity: Activity, path: str, changed: float) -> bool:
        settled = max(marks.get("rested", 0), marks.get("files", {}).get(path, 0))
        if activity.edits.get(os.path.realpath(os.path.join(place.worktree, path)), 0) > max(settled, enabled):
            return True
        return changed > settled and any(
            start - _CLOCK_SECONDS <= changed <= end + 0.001 for start, end in activity.spans
        )

    looks = (Activity(found, tail) for tail in _TAILS)
    return any(touched(activity, *change) for activity in looks for change in changes.items())


def _changed_at(path: str) -> float:
    """For a deleted file, when its folder last changed."""
    while True:
        with suppress(OSError):
            return os.lstat(path).st_mtime
        path = os.path.dirname(path)
