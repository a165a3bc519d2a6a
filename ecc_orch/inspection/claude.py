"""The `claude-history` adapter: picks one of ECC's notes, or one of Claude Code's transcripts."""

import os
from collections.abc import Iterable
from pathlib import Path

from ecc_orch.agents.claude_transcript import projects_folder
from ecc_orch.inspection import claude_notes
from ecc_orch.inspection.claude_conversation import read_transcript
from ecc_orch.inspection.conversation import Origin
from ecc_state.errors import EccError
from ecc_state.store import Row

_ORIGIN = Origin("claude-history", "history", "claude")


def inspect(name: str) -> Row:
    home = claude_notes.data_home()
    if name == "latest":
        path = _newest([*claude_notes.all_notes(home), *_transcripts()])
    elif aliased := claude_notes.aliased(home, name):
        return claude_notes.read_note(aliased).as_snapshot(_ORIGIN, "claude-alias", name)
    else:
        path = _newest(note for note in claude_notes.all_notes(home) if claude_notes.answers_to(note, name))
        path = path or _newest(transcript for transcript in _transcripts() if transcript.name.startswith(name))
    if path is None:
        raise EccError(
            f'found no Claude session for "{name}"',
            f"notes were looked for in {home / 'session-data'}, and transcripts in {projects_folder()}",
        )
    read = read_transcript if path.suffix == ".jsonl" else claude_notes.read_note
    return read(path).as_snapshot(_ORIGIN, "claude-history", name)


def inspect_file(path: str) -> Row:
    return claude_notes.read_note(Path(path)).as_snapshot(_ORIGIN, "session-file", path)


def _transcripts() -> list[Path]:
    """Those of subagents are left out."""
    return [path for path in projects_folder().absolute().glob("*/*.jsonl") if not path.name.startswith("agent-")]


def _newest(paths: Iterable[Path]) -> Path | None:
    return max(filter(os.path.isfile, paths), key=os.path.getmtime, default=None)
