"""From a command's words to the order for a pipeline."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ecc_orch.launch.order import Order, order_from_here
from ecc_orch.plans.plan import Loaded, plan_for_tasks
from ecc_orch.rules.pipeline_kinds import KINDS
from ecc_state.errors import EccError
from ecc_state.pipelines import Pipeline

MAX_DESCRIPTION_LENGTH = 10_000
_CHECKS = {
    "Cargo.toml": "cargo test",
    "go.mod": "go test ./...",
    "pytest.ini": "pytest -q",
    "pyproject.toml": "pytest -q",
    "setup.py": "pytest -q",
}


def pipeline_order(kind: str, description: str, settings: dict[str, Any]) -> tuple[Order, Loaded]:
    if not description.strip() and kind != "review":
        raise EccError("the description is empty", "say what is wanted")
    if len(description) > MAX_DESCRIPTION_LENGTH:
        raise EccError(
            f"the description is over the limit of {MAX_DESCRIPTION_LENGTH} characters", "name a committed file instead"
        )
    if kind == "review" and "check" in settings:
        raise EccError("a review runs no check", "leave out --check")
    plan_name = settings.pop("sessionName", None) if kind == "multi-plan" else None
    fixed = {"mode": "headless", "tries": 1, "autoMerge": False, "autoDown": False}
    loaded = plan_for_tasks([description.strip() or "Review the change"], settings | fixed, [], fallback_agent="claude")
    plan, top = loaded.plan, loaded.defaults.path.parent
    plan.workers[0].name = kind
    plan.permissions = "full" if plan.permissions == "full" else "edit"
    pipeline = Pipeline(kind=kind, stage=KINDS[kind].first, plan_name=plan_name)
    if kind == "review":
        start, plan.base_ref = _change_to_review(top, description.strip())
        pipeline, plan.check, plan.setup = replace(pipeline, reviewed_from=start), None, None
    elif pipeline.stage == "research" and not plan.check:
        pipeline = replace(pipeline, proposed_check=_proposed_check(top))
    return replace(order_from_here(loaded, numbered=True), pipeline=pipeline), loaded


def _proposed_check(top: Path) -> str | None:
    with suppress(OSError, ValueError, LookupError, TypeError):
        if "no test specified" not in json.loads((top / "package.json").read_text("utf-8-sig"))["scripts"]["test"]:
            return "npm test"
    with suppress(OSError):
        if any(line.startswith(b"test:") for line in (top / "Makefile").read_bytes().splitlines()):
            return "make test"
    return next((check for name, check in _CHECKS.items() if (top / name).exists()), None)


def _change_to_review(top: Path, what: str) -> tuple[str, str]:
    """Two commits: of a range, of a branch since it left HEAD, or else of the uncommitted work."""
    from ecc_orch.landing.in_memory import provisional_commit
    from ecc_orch.system.git import Git
    from ecc_orch.worktrees.seeds import NotWork
    from ecc_orch.worktrees.snapshot import scratch_index, stage_everything

    git, one_word = Git.discover(top), len(what.split()) == 1
    left, dots, right = what.replace("...", "..").partition("..") if one_word else ("", "", "")
    start, end = git.commit_of(left or "HEAD") if dots else git.commit_of("HEAD"), None
    if one_word:
        end = git.commit_of(right or "HEAD") if dots else git.commit_of(what)
        if not (start and end):
            raise EccError(
                f'cannot review "{what}": it is no branch, commit or range',
                "for the uncommitted work, give nothing or a sentence",
            )
        start = git.answer("merge-base", start, end)
    elif start:
        with scratch_index(git, Path(git.run("rev-parse", "--absolute-git-dir"))) as scratch:
            stage_everything(scratch, top, NotWork())
            end = provisional_commit(git, scratch.run("write-tree"), [start])
    if not (start and end and git.run("diff-tree", "-r", "--name-only", start, end)):
        raise EccError("there is no change to review", "name a branch, or a range such as main..HEAD")
    return start, end
