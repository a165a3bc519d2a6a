"""What ecc does inside git's commit hooks: choose an id, put it in the message, and leave the rest to the scribe.

It reads no more than the two ends of any transcript, and imports little.
"""

import os
import signal
import sys
import time
from contextlib import suppress

from ecc_orch.checkpoints import links, queue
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
            _add_trailers(read_json(queue.proposal_file(place)), message_file)
        else:
            _record(place)
    except Exception as error:  # noqa: BLE001  A traceback in the middle of the user's commit would help nobody.
        print(f"ecc: this commit is not linked to its conversation: {error}", file=sys.stderr)


def _prepare(place: Place, git_pid: str, message_file: str, source: str) -> None:
    from ecc_orch.checkpoints import inheritance

    queue.rescue_proposal(place)
    with suppress(FileNotFoundError):
        os.unlink(queue.proposal_file(place))  # of a commit that was called off
    checkpoints, may_be_new = inheritance.inherited(place, git_pid)
    job = _new_work(place, bool(checkpoints)) if may_be_new else None
    checkpoints = [] if os.environ.get("ECC_LINK") == "0" else [*checkpoints, *([job["checkpoint"]] if job else [])]
    if checkpoints or job:
        # Git calls a commit off if its template is left as it was, and a trailer must not count as an edit.
        template = _written_part(message_file) if source == "template" else ""
        proposal = {"checkpoints": checkpoints, "job": job, "template": template, "worktree": place.worktree}
        write_json(queue.proposal_file(place), proposal)
        if os.environ.get("GIT_EDITOR") == ":" or source in ("commit", "squash"):
            _add_trailers(proposal, message_file)


def _new_work(place: Place, replaces_others: bool) -> "queue.Job | None":
    from ecc_orch.checkpoints.authorship import authors

    staged = git("diff", "--cached", "--name-only", "--no-renames", "--no-relative", "-z").split("\0")[:-1]
    found = [] if replaces_others and not staged else authors(place, staged, os.environ)
    return queue.job(os.urandom(6).hex(), found, staged, time.time()) if found else None


def _add_trailers(proposal: "queue.Job", message_file: str) -> None:
    """Not to a message that is still empty, since git would then commit it."""
    if not proposal.get("checkpoints") or _written_part(message_file) in ("", proposal["template"]):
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
    could_be_comments = any(line[:1].strip() and not line[:1].isalnum() for line in lines)
    unwritten = (*(_comment_marks() if could_be_comments else ()), b"Signed-off-by: ")
    kept = (line.strip() for line in lines if not line.startswith(unwritten))
    return os.fsdecode(b"\n".join(filter(None, kept)))


def _comment_marks() -> list[bytes]:
    """Both settings count, since git before 2.45 ignores `commentString`."""
    listed = git("config", "--get-regexp", r"^core\.comment(char|string)$").splitlines()
    marks = {"core.commentchar": "#"} | {name: mark for name, _, mark in (line.partition(" ") for line in listed)}
    return [os.fsencode("#" if mark in ("", "auto") else mark) for mark in marks.values()]


def _record(place: Place) -> None:
    proposal = read_json(queue.proposal_file(place))
    job, checkpoints = proposal["job"], proposal["checkpoints"]
    shape = (
        "--no-show-signature",
        "--decorate=short",
        "--decorate-refs=HEAD",
        "--decorate-refs=refs/heads/",
        "--format=%H%n%D%n%B",
    )
    commit, names, message = f"{git('log', '-1', *shape, 'HEAD', '--')}\n\n".split("\n", 2)
    if job and checkpoints:
        branch = names.partition("HEAD -> ")[2].partition(", ")[0]
        queue.start_scribe(place, queue.add(place, job | {"branch": branch}))
    for conversation in job["conversations"] if job else ():
        place.mark_linked(conversation["id"], job["files"], job["at"])
    if untold := [checkpoint for checkpoint in checkpoints if checkpoint not in links.in_message(message)]:
        from ecc_orch.checkpoints.side_links import link

        link(git, commit, untold)
    os.unlink(queue.proposal_file(place))
