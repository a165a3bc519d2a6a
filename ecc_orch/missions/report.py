"""A mission's report: what its agent said, and facts for the rest."""

from ecc_orch.masking import Mask
from ecc_orch.missions import fields
from ecc_orch.missions.output import last_output, of_last_attempt
from ecc_orch.missions.standing import last_error, status_of
from ecc_orch.system.git import Git
from ecc_orch.views.changes import diff
from ecc_state.errors import EccError
from ecc_state.records import Worker
from ecc_state.text import shorten

_NAMES = ("--name-only", "--no-renames", "-z")


def report_of(worker: Worker) -> dict[str, str]:
    """For one that has ended, in whatever way."""
    said, failed = _said(worker), status_of(worker) == "failed"
    output = last_output(worker)
    facts = {
        "files_changed": said.get("files_changed") or _files(worker),
        "what_done": f"Nothing was reported. Its last output:\n{output}" if output else "Nothing was reported.",
        "what_open": "The mission has not landed." if failed else "None reported.",
        "what_tested": _check(worker),
        "what_untested": "Not reported.",
        "next_steps": "None reported.",
        "errors_encountered": "None reported.",
    }
    report = facts | said
    if failed:  # the agent cannot know all that went wrong, nor what to do about it
        known = {"errors_encountered": _failure(worker, output), "next_steps": _advice(worker)}
        report |= {name: "\n".join(filter(None, (text, said.get(name)))) for name, text in known.items()}
    return report


def _said(worker: Worker) -> dict[str, str]:
    printed = {name: Mask(worker).text(text) for name, text in fields.marked(of_last_attempt(worker)).items()}
    return printed | fields.parse(worker.report.summary if worker.report else "")


def _files(worker: Worker) -> str:
    try:
        if status_of(worker) == "failed":
            listed = diff(worker, *_NAMES)
        else:
            git = Git.repository(worker.git_dir)
            commits = [landing.commit for landing in worker.landings[-1:]]
            listed = b"".join(git.raw("diff-tree", "-r", *_NAMES, f"{commit}^", commit) for commit in commits)
    except (EccError, OSError) as error:
        return f"Unknown: {error}"
    names = listed.decode(errors="replace").replace("\0", "\n").strip()
    return shorten(names, fields.MAX_FIELD_LENGTH) or "None."


def _check(worker: Worker) -> str:
    if not worker.spec.check:
        return "Not reported, and the project has no check."
    if worker.state == "completed":
        verdict = "passed" if status_of(worker) == "completed" else "passed before the merge was tried"
    else:
        verdict = "failed" if worker.check_failures else "was not run"
    return f"The check `{worker.spec.check}` {verdict}."


def _failure(worker: Worker, output: str) -> str:
    shown = output and worker.state in ("failed", "interrupted")
    return f"{last_error(worker)}\nIts last output:\n{output}" if shown else last_error(worker)


def _advice(worker: Worker) -> str:
    if worker.tree == "purged":
        return "It was torn down, and `ecc gc` has dropped what was saved of it. dispatch_mission starts afresh."
    if not worker.standing:
        return f"It was torn down: `ecc restore {worker.id}` brings its work back, and dispatch_mission starts afresh."
    kept = f"Its work is kept in {worker.worktree}, on the branch {worker.branch}. " if worker.tree == "ready" else ""
    by_hand = f" Or mend it there, and run `ecc merge {worker.id}`." if worker.state == "completed" else ""
    return f"{kept}dispatch_mission has its agent go on.{by_hand}"
