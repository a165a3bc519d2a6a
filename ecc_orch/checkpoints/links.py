"""Which checkpoints a commit leads to. Git's hooks load this, so it is light."""

import re

from ecc_orch.system.quick_git import Run

TRAILER = "Entire-Checkpoint"
ID = "[0-9a-f]{12}|[0-7][0-9A-HJKMNP-TV-Z]{25}"
# `COMMIT/ID` under this links a commit whose message could not be given the trailer.
SIDE_LINKS = "refs/ecc/links"

# Anywhere in a message, and indented too: a squash leaves the trailers of the squashed commits in its middle.
_TRAILER_LINE = re.compile(rf"^[ \t]*(?i:{TRAILER})[ \t]*:[ \t]*({ID})[ \t\r]*$", re.MULTILINE)


def in_message(message: str) -> list[str]:
    return list(dict.fromkeys(_TRAILER_LINE.findall(message)))


def of_commits(run: Run, *revisions: str) -> dict[str, list[str]]:
    """For each commit that `git log` lists for these arguments, newest first, its checkpoints."""
    log = run("log", "-z", "--no-show-signature", "--format=%H%n%B", *revisions, "--")
    found = {entry.partition("\n")[0]: in_message(entry) for entry in log.split("\0") if entry}
    for commit, checkpoint in side_links(run, next(iter(found)) if len(found) == 1 else "") if found else ():
        if commit in found and checkpoint not in found[commit]:
            found[commit].append(checkpoint)
    return found


def side_links(run: Run, commit: str = "") -> list[tuple[str, str]]:
    names = run("for-each-ref", "--format=%(refname:strip=3)", f"{SIDE_LINKS}/{commit}").split()
    return [(found[1], found[2]) for name in names if (found := re.fullmatch(f"([0-9a-f]{{40,64}})/({ID})", name))]


def oldest_first(links: dict[str, list[str]]) -> list[str]:
    return list(dict.fromkeys(checkpoint for ids in reversed(links.values()) for checkpoint in ids))


def with_trailers(message: str, checkpoints: list[str]) -> str:
    """For a message of ecc's own, which has no trailers yet."""
    trailers = "\n".join(f"{TRAILER}: {checkpoint}" for checkpoint in checkpoints)
    return f"{message.rstrip()}\n\n{trailers}" if checkpoints else message


def is_id(text: str) -> bool:
    return bool(re.fullmatch(ID, text))


def id_for(*occasion: str) -> str:
    """The same occasion gives the same checkpoint."""
    import hashlib

    return hashlib.sha256(" ".join(occasion).encode()).hexdigest()[:12]
