"""The plan that Gate 1 is about, as a file that the operator may edit."""

import hashlib
import json
from fnmatch import fnmatch
from itertools import combinations
from pathlib import Path
from typing import Any

import msgspec

from ecc_orch.plans.graph import depths
from ecc_orch.plans.names import first_free, name_for_task
from ecc_orch.plans.plan import Loaded, assignments, load_plan
from ecc_orch.rules.pipeline import Result
from ecc_state.files import write_atomically
from ecc_state.records import Worker


def plan_path(worker: Worker) -> Path:
    return Path(worker.coordination, "plan.json")


def subject_of(worker: Worker, tree: str) -> str:
    return hashlib.sha256(plan_path(worker).read_bytes() + tree.encode()).hexdigest()[:16]


def write_plan(worker: Worker, result: Result, check: str | None) -> None:
    _write(worker, {"tier": result.tier, "check": check, "tasks": msgspec.to_builtins(result.tasks)})


def write_graph(worker: Worker, result: Result) -> None:
    """An ordinary plan for `ecc run`. Raises EccError if it would be refused."""
    listed: dict[str, dict[str, Any]] = {}
    for task in result.tasks or ():
        name = task.name or first_free(name_for_task(task.title), listed.__contains__)
        keys = {"name": name, "task": f"{task.title}\n\n{task.detail}".strip(), "agent": task.agent}
        keys_too = {"dependsOn": list(task.depends_on), "scope": list(task.files)}
        listed[first_free(name, listed.__contains__)] = {
            key: value for key, value in (keys | keys_too).items() if value
        }
    spec = worker.spec
    top = {
        "sessionName": (worker.pipeline and worker.pipeline.plan_name) or name_for_task(spec.task),
        "repoRoot": worker.repo,
        "agent": spec.agent,
        "model": spec.model,
    }
    more = {
        "mode": "headless",
        "permissions": spec.permissions,
        "check": spec.check,
        "setup": spec.setup,
        "seedPaths": list(spec.seed_paths),
    }
    _write(worker, {key: value for key, value in (top | more).items() if value} | {"workers": list(listed.values())})
    load_graph(worker)


def load_graph(worker: Worker, overrides: dict[str, Any] | None = None) -> Loaded:
    loaded = load_plan(plan_path(worker), overrides)
    named = {
        name: one.spec.depends_on
        for one in assignments(loaded.plan, loaded.agents)
        for name in (one.name, one.spec.try_of)
        if name
    }
    depths(named, {})
    return loaded


def overlaps(loaded: Loaded) -> list[str]:
    """Warnings about workers that may run at the same time and change the same files."""
    tasks = {str(task.name): task for task in loaded.plan.workers}
    before: dict[str, set[str]] = {}
    for name in tasks:
        before[name], pending = set(), list(map(str, tasks[name].depends_on))
        while pending:
            if (earlier := pending.pop()) not in before[name] and earlier in tasks:
                before[name].add(earlier)
                pending += map(str, tasks[earlier].depends_on)
    warnings = []
    for one, other in combinations(tasks, 2):
        shared = [path for path in tasks[one].scope if any(_overlap(path, theirs) for theirs in tasks[other].scope)]
        if shared and one not in before[other] and other not in before[one]:
            warnings.append(f"{one} and {other} may both change {', '.join(shared[:3])}")
    return warnings


def _overlap(one: str, other: str) -> bool:
    one, other = (path.removeprefix("./").rstrip("/") for path in (one, other))
    return any(fnmatch(a, b) or fnmatch(a, f"{b}/*") or a == b for a, b in ((one, other), (other, one)))


def _write(worker: Worker, document: dict[str, Any]) -> None:
    write_atomically(plan_path(worker), json.dumps(document, indent=2, ensure_ascii=False) + "\n", mode=0o666)
