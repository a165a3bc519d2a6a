"""The plan format, and the checks that need nothing but the plan."""

import json
from pathlib import Path
from typing import Any, cast, get_args

from msgspec import Struct

from ecc_orch.documents import convert, read_document, suggest
from ecc_orch.plans.names import first_free, name_for_task
from ecc_state.errors import EccError
from ecc_state.records import Mode, Permissions, Spec

MAX_WORKERS = 1000
MAX_NAME_LENGTH = 500
MAX_TASK_BYTES = 100_000  # with our own few lines it must fit one argument, which Linux caps at 128 KiB


class Settings(Struct, kw_only=True, rename="camel"):
    """Keys that may stand on a worker, or at the top as the default."""

    agent: str | None = None
    launcher_command: str | None = None
    model: str | None = None
    agent_args: list[str] = []
    mode: str | None = None
    permissions: str | None = None
    seed_paths: list[str] = []
    setup: str | None = None
    env: dict[str, str | int | float | bool] = {}


class Task(Settings, kw_only=True):
    name: str | int = ""
    task: str = ""


class Plan(Settings, kw_only=True):
    session_name: str | int = ""
    repo_root: str = ""
    worktree_root: str = ""
    coordination_root: str = ""
    base_ref: str = ""
    replace_existing: bool = False
    workers: list[Task] = []


class Assignment(Struct, frozen=True):
    """One worker of a plan, with the defaults applied."""

    name: str
    spec: Spec
    env: dict[str, str]


def load_plan(path: Path, overrides: dict[str, Any] | None = None) -> Plan:
    document = read_document(path, "plan")
    if overrides and overrides.keys() & {"agent", "launcherCommand"}:
        document |= {"agent": None, "launcherCommand": None}
    return _checked(document | (overrides or {}), f"the plan {path}")


def plan_for_tasks(tasks: list[str], settings: dict[str, Any]) -> Plan:
    """The plan for tasks given on the command line. Each worker is named after its task."""
    named: dict[str, str] = {}
    for task in tasks:
        named[first_free(name_for_task(task), named.__contains__)] = task
    return _checked(settings | {"workers": [{"name": n, "task": t} for n, t in named.items()]}, "the command line")


def _checked(document: dict[str, Any], source: str) -> Plan:
    workers = document.get("workers")
    if isinstance(workers, list) and len(workers) > MAX_WORKERS:
        raise EccError(
            f"{source} has {len(workers)} workers; the limit is {MAX_WORKERS}", "split it into several plans"
        )
    plan = convert(document, Plan, source)
    if not plan.workers:
        raise EccError(f"{source} has no workers", 'add "workers": [{"name": "api", "task": "..."}]')
    assignments(plan)
    return plan


def assignments(plan: Plan) -> list[Assignment]:
    found: dict[str, Assignment] = {}
    for number, task in enumerate(plan.workers, 1):
        name = str(task.name) if str(task.name).strip() else f"worker-{number}"
        if len(name) > MAX_NAME_LENGTH:
            raise EccError(f"the name of worker {number} is longer than the limit of {MAX_NAME_LENGTH} characters")
        if name in found:
            raise EccError(f'two workers are named "{name}"', "give each worker its own name")
        try:
            env = _environment(plan, task)
            found[name] = Assignment(name, _spec(plan, task, tuple(env)), env)
        except EccError as error:
            raise error.about(f'worker "{name}"') from error
    return list(found.values())


def _spec(plan: Plan, task: Task, env_names: tuple[str, ...]) -> Spec:
    if not task.task.strip():
        raise EccError("it has no task", 'add "task": "what it should do"')
    program = task if task.agent or task.launcher_command else plan
    agent, command = (program.agent or "").strip().lower(), (program.launcher_command or "").strip()
    if bool(agent) == bool(command):
        problem = "both an agent and a launcherCommand" if agent else "neither an agent nor a launcherCommand"
        raise EccError(f"it has {problem}", 'set one of them, for example "agent": "claude"')
    if agent and len(task.task.encode()) > MAX_TASK_BYTES:
        raise EccError(f"its task is over the limit of {MAX_TASK_BYTES} bytes", "put the detail in a seeded file")
    mode = cast(Mode, _choice("mode", task.mode or plan.mode or "interactive", get_args(Mode)))
    permissions = task.permissions or plan.permissions or ("edit" if mode == "headless" else "ask")
    # A default model and arguments are meant for the default agent.
    defaults = plan if plan.agent is None or plan.agent.strip().lower() == agent else Settings()
    return Spec(
        task=task.task.strip(),
        agent=agent or None,
        command=command or None,
        model=task.model or defaults.model,
        agent_args=tuple(task.agent_args or defaults.agent_args),
        mode=mode,
        permissions=cast(Permissions, _choice("permissions", permissions, get_args(Permissions))),
        seed_paths=tuple(path for path in plan.seed_paths + task.seed_paths if path.strip()),
        setup=(plan.setup if task.setup is None else task.setup) or None,
        env_names=env_names,
    )


def _choice(key: str, given: str, allowed: tuple[str, ...]) -> str:
    if given.strip().lower() not in allowed:
        raise EccError(f'"{given}" is not a value of {key}', suggest(given, allowed))
    return given.strip().lower()


def _environment(plan: Plan, task: Task) -> dict[str, str]:
    merged = plan.env | task.env
    for name in merged:
        if not name or "=" in name or not name.isprintable():
            raise EccError(f'"{name}" cannot be the name of a variable in env')
    return {name: value if isinstance(value, str) else json.dumps(value) for name, value in merged.items()}
