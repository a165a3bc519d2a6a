"""Finding the newest transcripts under a folder."""

import heapq
import os
from collections.abc import Callable, Iterator
from pathlib import Path

OnError = Callable[[str, OSError], None]


def newest_transcripts(root: Path, limit: int, on_error: OnError) -> list[Path]:
    """Newest first. Symbolic links below the root are not followed."""
    if not os.path.exists(root):
        return []
    return [Path(path) for _, path in heapq.nsmallest(limit, _walk(str(root), on_error))]


def _walk(root: str, on_error: OnError) -> Iterator[tuple[int, str]]:
    folders = [root]
    while folders:
        folder = folders.pop()
        try:
            entries = list(os.scandir(folder))
        except OSError as error:
            on_error(folder, error)
            continue
        for entry in entries:
            try:
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
                elif entry.name.endswith(".jsonl") and entry.is_file(follow_symlinks=False):
                    yield -entry.stat().st_mtime_ns, entry.path
            except OSError as error:
                on_error(entry.path, error)
