"""A mission's report: what its agent said, and facts for the rest."""

from ecc_orch.masking import Mask
from ecc_orch.missions import fields
from ecc_orch.missions.standing import last_error, status_of
from ecc_orch.output_log import last_lines, tail_of
from ecc_orch.system.git import Git
from ecc_orch.views.changes import diff
from ecc_orch.worker_files import WorkerFiles
from ecc_state.errors import EccError
from ecc_state.records import Worker
from ecc_state.text import shorten

_OUTPUT_LENGTH = 2000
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


def last_output(worker: Worker) -> str:
    return Mask(worker).text("\n".join(last_lines(worker, 20)))[-_OUTPUT_LENGTH:]


def _said(worker: Worker) -> dict[str, str]:
    # The log holds earlier attempts too, whose report would be out of date beside a later one.
    printed = {} if worker.report and worker.attempt > 1 else fields.marked(tail_of(WorkerFiles(worker.uid).log, 1000))
    printed = {name: Mask(worker).text(text) for name, text in printed.items()}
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
    verdict = "passed" if worker.state == "completed" else "failed" if worker.check_failures else "was not run"
    return f"The check `{worker.spec.check}` {verdict}."


def _failure(worker: Worker, output: str) -> str:
    shown = output and worker.state in ("failed", "interrupted")
    return f"{last_error(worker)}\nIts last output:\n{output}" if shown else last_error(worker)


def _advice(worker: Worker) -> str:
    if not worker.standing:
        return f"It was torn down: `ecc restore {worker.id}` brings its work back, and dispatch_mission starts afresh."
    kept = f"Its work is kept in {worker.worktree}, on the branch {worker.branch}. " if worker.tree == "ready" else ""
    by_hand = f" Or mend it there, and run `ecc merge {worker.id}`." if worker.state == "completed" else ""
    return f"{kept}dispatch_mission has its agent go on.{by_hand}"
