"""What ecc does inside git's commit hooks: choose an id, put it in the message, and leave the rest to the scribe.

It reads no more than the two ends of any transcript, and imports little.
"""

import os
import signal
import sys
import time
from contextlib import suppress

from ecc_orch.checkpoints import inheritance, links, queue
from ecc_orch.conversations.place import Place, read_json, write_json
from ecc_orch.system.quick_git import output as git

_PATIENCE_SECONDS = 5
_SCISSORS = b" ------------------------ >8 ------------------------"


def main(hook: str, admin: str, git_pid: str, message_file: str = "", source: str = "", *_: str) -> None:
    signal.alarm(_PATIENCE_SECONDS)
    place = Place(os.getcwd(), admin)
    try:
        if hook == "prepare-commit-msg":
            _prepare(place, git_pid, message_file, source)
        elif hook == "commit-msg":
            _add_trailers(read_json(_proposal(place)), message_file)
        else:
            _record(place)
    except Exception as error:  # noqa: BLE001  A traceback in the middle of the user's commit would help nobody.
        print(f"ecc: this commit is not linked to its conversation: {error}", file=sys.stderr)


def _proposal(place: Place) -> str:
    return f"{place.own}/proposal.json"


def _prepare(place: Place, git_pid: str, message_file: str, source: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(_proposal(place))  # of a commit that was called off
    if os.environ.get("ECC_LINK") == "0":
        return
    job, inherited = None, inheritance.of_replayed(place, source)
    if inherited is None:
        job, inherited = _new_work(place, git_pid)
    if checkpoints := [*inherited, *([job["checkpoint"]] if job else [])]:
        # Git calls a commit off if its template is left as it was, and a trailer must not count as an edit.
        template = _written_part(message_file) if source == "template" else ""
        proposal = {"checkpoints": checkpoints, "job": job, "template": template}
        write_json(_proposal(place), proposal)
        if os.environ.get("GIT_EDITOR") == ":" or source in ("commit", "squash"):
            _add_trailers(proposal, message_file)


def _new_work(place: Place, git_pid: str) -> "tuple[queue.Job | None, list[str]]":
    from ecc_orch.checkpoints.authorship import authors

    log = git("log", "-10", "--walk-reflogs", "--no-show-signature", "--format=%ct %at %H %gs", "HEAD", "--")
    moves = [line.split(" ", 3) for line in log.split("\n") if line]
    committed_at, authored_at, head, _ = moves[0] if moves else ("0", "0", "", "")
    staged = git("diff", "--cached", "--name-only", "--no-renames", "--no-relative", "-z").split("\0")[:-1]
    inherited = inheritance.of_amended() if inheritance.is_amending(authored_at, git_pid) else []
    before_resets = next((commit for _, _, commit, move in moves if not move.startswith("reset:")), head)
    if before_resets != head:
        inherited += inheritance.of_those_reset(before_resets, staged)
    found = [] if inherited and not staged else authors(place, staged, float(committed_at), os.environ)
    conversations = [{"agent": one.agent, "id": one.id, "transcript": one.transcript} for one in found]
    job = {"checkpoint": os.urandom(6).hex(), "conversations": conversations, "files": staged}
    return (job | {"sizes": {one.id: one.size for one in found}} if found else None), inherited


def _add_trailers(proposal: "queue.Job", message_file: str) -> None:
    """Not to a message that is still empty, since git would then commit it."""
    if not proposal or _written_part(message_file) in ("", proposal["template"]):
        return
    with open(message_file, "r+b") as file:
        if not file.read().endswith(b"\n"):
            file.write(b"\n")
    trailers = [f"--trailer={links.TRAILER}: {checkpoint}" for checkpoint in proposal["checkpoints"]]
    rules = ("--where=end", "--if-exists=addIfDifferent", "--if-missing=add", "--no-divider", "--in-place")
    git("interpret-trailers", *rules, *trailers, "--", message_file)


def _written_part(message_file: str) -> str:
    """The message less its comments and sign-offs, which is how git judges whether there is one."""
    with open(message_file, "rb") as file:
        lines = file.read().partition(_SCISSORS)[0].splitlines()
    setting = git("config", "core.commentChar")
    comment = os.fsencode("#" if setting in ("", "auto") else setting)
    kept = (line.strip() for line in lines if not line.startswith((comment, b"Signed-off-by: ")))
    return os.fsdecode(b"\n".join(filter(None, kept)))


def _record(place: Place) -> None:
    proposal = read_json(_proposal(place))
    commit, _, message = git("log", "-1", "--no-show-signature", "--format=%H%n%B", "HEAD", "--").partition("\n")
    if job := proposal["job"]:
        branch = git("symbolic-ref", "--quiet", "--short", "HEAD")
        queue.start_scribe(place, queue.add(place, job | {"branch": branch, "at": time.time()}))
        for conversation_id, size in job["sizes"].items():
            place.mark(conversation_id, size=size, rested=0)
    if untold := set(proposal["checkpoints"]) - set(links.in_message(message)):
        from ecc_orch.checkpoints.side_links import link

        link(git, commit, untold)
    os.unlink(_proposal(place))
