"""The plan format, and the checks that need nothing but the plan."""

import json
import shlex
from pathlib import Path
from typing import Annotated, Any, cast, get_args

from msgspec import Meta, Struct

from ecc_orch.agents.registry import AGENTS, ALIASES
from ecc_orch.config import Seconds, load_config
from ecc_orch.documents import convert, read_document, suggest
from ecc_orch.plans.names import first_free, name_for_task
from ecc_orch.plans.repository_defaults import RepositoryDefaults, find_defaults
from ecc_state.errors import EccError
from ecc_state.records import Mode, Permissions, Spec

MAX_WORKERS = 1000
MAX_NAME_LENGTH = 500
MAX_TASK_BYTES = 100_000  # with our own few lines it must fit one argument, which Linux caps at 128 KiB
_RESTARTS_OF_AN_AGENT = 3

Count = Annotated[int, Meta(ge=0, le=1000)]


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
    check: str | None = None
    check_retries: Count | None = None
    check_timeout_seconds: Seconds | None = None
    restarts: Count | None = None
    timeout_seconds: Seconds | None = None
    max_tokens: Annotated[int, Meta(gt=0, le=10**15)] | None = None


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


class Loaded(Struct, frozen=True):
    plan: Plan
    defaults: RepositoryDefaults  # already merged into the plan
    agents: dict[str, str]  # the commands of those in the user's config


def load_plan(path: Path, overrides: dict[str, Any] | None = None) -> Loaded:
    return _checked(_overlaid(read_document(path, "plan"), overrides or {}), f"the plan {path}")


def plan_for_tasks(tasks: list[str], settings: dict[str, Any]) -> Loaded:
    """The plan for tasks given on the command line. Each worker is named after its task."""
    named: dict[str, str] = {}
    for task in tasks:
        named[first_free(name_for_task(task), named.__contains__)] = task
    return _checked(settings | {"workers": [{"name": n, "task": t} for n, t in named.items()]}, "the command line")


def _overlaid(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """Seeds and variables add up. A choice of program replaces the other's, with what was meant for it."""
    over = {key: value for key, value in over.items() if value is not None}
    other_agent = under.get("agent") and over.get("agent", under["agent"]) != under["agent"]
    dropped = ["agent", "launcherCommand"] if over.keys() & {"agent", "launcherCommand"} else []
    merged = {
        k: v for k, v in under.items() if k not in dropped and not (other_agent and k in ("model", "agentArgs"))
    } | over
    if isinstance(under.get("seedPaths"), list) and isinstance(over.get("seedPaths"), list):
        merged["seedPaths"] = under["seedPaths"] + over["seedPaths"]
    if isinstance(under.get("env"), dict) and isinstance(over.get("env"), dict):
        merged["env"] = under["env"] | over["env"]
    return merged


def _checked(document: dict[str, Any], source: str) -> Loaded:
    defaults = find_defaults(Path(str(document.get("repoRoot") or ".").replace("\0", "")), Settings)
    document = _overlaid(defaults.keys, document)
    workers = document.get("workers")
    if isinstance(workers, list) and len(workers) > MAX_WORKERS:
        raise EccError(
            f"{source} has {len(workers)} workers; the limit is {MAX_WORKERS}", "split it into several plans"
        )
    plan = convert(document, Plan, source)
    if not plan.workers:
        raise EccError(f"{source} has no workers", 'add "workers": [{"name": "api", "task": "..."}]')
    agents = load_config().agent_commands()
    assignments(plan, agents)
    return Loaded(plan, defaults, agents)


def assignments(plan: Plan, agents: dict[str, str]) -> list[Assignment]:
    found: dict[str, Assignment] = {}
    for number, task in enumerate(plan.workers, 1):
        name = str(task.name) if str(task.name).strip() else f"worker-{number}"
        if len(name) > MAX_NAME_LENGTH:
            raise EccError(f"the name of worker {number} is longer than the limit of {MAX_NAME_LENGTH} characters")
        if name in found:
            raise EccError(f'two workers are named "{name}"', "give each worker its own name")
        try:
            env = _environment(plan, task)
            found[name] = Assignment(name, _spec(plan, task, agents, tuple(env)), env)
        except EccError as error:
            raise error.about(f'worker "{name}"') from error
    return list(found.values())


def _spec(plan: Plan, task: Task, agents: dict[str, str], env_names: tuple[str, ...]) -> Spec:
    if not task.task.strip():
        raise EccError("it has no task", 'add "task": "what it should do"')
    program = task if task.agent or task.launcher_command else plan
    agent, command = (program.agent or "").strip().lower(), (program.launcher_command or "").strip()
    if bool(agent) == bool(command):
        problem = "both an agent and a launcherCommand" if agent else "neither an agent nor a launcherCommand"
        raise EccError(f"it has {problem}", 'set one of them, for example "agent": "claude", or pass --agent claude')
    if agent and len(task.task.encode()) > MAX_TASK_BYTES:
        raise EccError(f"its task is over the limit of {MAX_TASK_BYTES} bytes", "put the detail in a seeded file")
    mode = cast(Mode, _choice("mode", task.mode or plan.mode or "interactive", get_args(Mode)))
    permissions = task.permissions or plan.permissions or ("edit" if mode == "headless" else "ask")
    # A default model and arguments are meant for the default agent.
    defaults = plan if plan.agent is None or plan.agent.strip().lower() == agent else Settings()
    arguments = tuple(task.agent_args or defaults.agent_args)
    if agent in agents:
        command = " ".join([agents[agent], *(shlex.quote(word).replace("{", "{''") for word in arguments)])
    elif agent and (agent := ALIASES.get(agent, agent)) not in AGENTS:
        raise EccError(f'there is no agent named "{agent}"', suggest(agent, [*AGENTS, *agents]))
    inherited: dict[str, Any] = {"restarts": 0 if command else _RESTARTS_OF_AN_AGENT}
    for key in (
        "setup",
        "check",
        "check_retries",
        "check_timeout_seconds",
        "restarts",
        "timeout_seconds",
        "max_tokens",
    ):
        given = [value for value in (getattr(task, key), getattr(plan, key)) if value is not None]
        inherited |= {key: None if given[0] == "" else given[0]} if given else {}
    if command and task.max_tokens:
        raise EccError("maxTokens cannot be kept, because a command has no transcript", "use timeoutSeconds")
    return Spec(
        task=task.task.strip(),
        agent=agent or None,
        command=command or None,
        model=task.model or defaults.model,
        agent_args=arguments,
        mode=mode,
        permissions=cast(Permissions, _choice("permissions", permissions, get_args(Permissions))),
        seed_paths=tuple(path for path in plan.seed_paths + task.seed_paths if path.strip()),
        env_names=env_names,
        **inherited,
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
