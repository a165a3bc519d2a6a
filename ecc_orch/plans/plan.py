"""The plan format, and the checks that need nothing but the plan."""

import json
import os
import re
import shlex
from pathlib import Path
from typing import Annotated, Any, Literal, cast, get_args

from msgspec import Meta, Struct, msgpack
from msgspec.structs import replace

from ecc_orch.agents.registry import AGENTS, ALIASES
from ecc_orch.config import Seconds, config_path, load_config
from ecc_orch.documents import Spelt, convert, read_document, suggest
from ecc_orch.hosts import require_extra
from ecc_orch.plans.names import first_free, host_name, name_for_task
from ecc_orch.plans.repository_defaults import RepositoryDefaults, find_defaults
from ecc_state.errors import EccError
from ecc_state.records import HAND_BACKS, MergeOrder, Mode, Permissions, Spec
from ecc_state.text import shorten

MAX_WORKERS = 1000
MAX_TRIES = 20
MAX_NAME_LENGTH = 500
MAX_TASK_BYTES = 100_000  # with our own few lines it must fit one argument, which Linux caps at 128 KiB
MAX_ARGUMENT_BYTES = 131_000  # for a command, an argument or a variable, because of the same cap
MAX_PASSED_BYTES = 2_000_000  # Linux usually takes 2 MiB for all of them
MAX_PATH_LENGTH = 4096
MAX_SEEDS = 10_000
MAX_TOTAL_BYTES = 32 * 2**20  # each worker and each try has its own copy of the defaults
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
    tries: Annotated[int, Meta(ge=1, le=MAX_TRIES)] | Annotated[list[str], Meta(max_length=MAX_TRIES)] | None = None
    auto_merge: bool | Literal["squash"] | None = None
    auto_down: bool | None = None


class Placed(Settings, kw_only=True):
    """These too, but not in a repository's defaults: only the operator decides that work leaves the machine."""

    host: str | None = None
    host_remote: str | None = None
    host_timeout_seconds: Annotated[float, Meta(ge=5, le=86400)] | None = None


class Task(Placed, kw_only=True):
    name: str | int = ""
    task: str = ""
    depends_on: list[str | int] = []
    scope: list[str] = []


class Plan(Placed, kw_only=True):
    session_name: str | int = ""
    repo_root: str = ""
    worktree_root: str = ""
    coordination_root: str = ""
    base_ref: str = ""
    max_parallel: Annotated[int, Meta(ge=1, le=10**6)] | None = None
    replace_existing: bool = False
    workers: list[Task] = []


class Assignment(Struct, frozen=True):
    """One worker of a plan, with the defaults applied."""

    name: str
    spec: Spec
    env: dict[str, str]
    down_when_done: bool


class Loaded(Struct, frozen=True):
    plan: Plan
    defaults: RepositoryDefaults  # already merged into the plan
    agents: dict[str, str]  # the commands of those in the user's config


def load_plan(path: Path, overrides: dict[str, Any] | None = None) -> Loaded:
    return checked_plan(_overlaid(read_document(path, "plan", Spelt), overrides or {}), f"the plan {path}")


def plan_for_tasks(
    tasks: list[str], settings: dict[str, Any], after: list[str], fallback_agent: str | None = None
) -> Loaded:
    """The plan for tasks given on the command line. Each worker is named after its task."""
    _require_few(tasks, "the command line")
    named: dict[str, str] = {}
    for task in tasks:
        named[first_free(name_for_task(task), named.__contains__)] = task
    return checked_plan(
        settings | {"workers": [{"name": n, "task": t, "dependsOn": after} for n, t in named.items()]},
        "the command line",
        fallback_agent,
    )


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


def checked_plan(document: dict[str, Any], source: str, fallback_agent: str | None = None) -> Loaded:
    for key in ("repoRoot", "worktreeRoot", "coordinationRoot", "baseRef"):
        _require_path(key, str(document.get(key) or ""))
    defaults = find_defaults(Path(str(document.get("repoRoot") or ".").replace("\0", "")), Settings)
    document = _overlaid(defaults.keys, document)
    if fallback_agent and not document.keys() & {"agent", "launcherCommand"}:
        document["agent"] = fallback_agent
    _require_few(document.get("workers"), source)
    plan = convert(document, Plan, source)
    if not plan.workers:
        raise EccError(f"{source} has no workers", 'add "workers": [{"name": "api", "task": "..."}]')
    agents = load_config().agent_commands()
    assignments(plan, agents)
    return Loaded(plan, defaults, agents)


def _require_path(key: str, path: str) -> None:
    if len(path) > MAX_PATH_LENGTH:
        raise EccError(f"{key} is longer than the limit of {MAX_PATH_LENGTH} characters")
    if path.isprintable() and os.path.expanduser(start := str(Path(path)).partition("/")[0]).startswith("~"):
        raise EccError(f'{key} begins with "{start}", which is no user\'s home', 'for your own, write "~/"')


def _require_few(workers: object, source: str) -> None:
    if isinstance(workers, list) and len(workers) > MAX_WORKERS:
        raise EccError(
            f"{source} has {len(workers)} workers; the limit is {MAX_WORKERS}", "split it into several plans"
        )


def assignments(plan: Plan, agents: dict[str, str]) -> list[Assignment]:
    found: list[Assignment] = []
    size = 0
    names: set[str] = set()
    for number, task in enumerate(plan.workers, 1):
        name = str(task.name) if str(task.name).strip() else f"worker-{number}"
        if len(name) > MAX_NAME_LENGTH:
            raise EccError(f"the name of worker {number} is longer than the limit of {MAX_NAME_LENGTH} characters")
        try:
            made = [
                _assignment(plan, one_try, agents, name if one_try.name != name else None)
                for one_try in _tries(plan, replace(task, name=name))
            ]
        except EccError as error:
            raise error.about(f'worker "{name}"') from error
        for new in {name, *(assignment.name for assignment in made)}:
            if new in names:
                raise EccError(f'two workers are named "{new}"', "give each worker its own name")
            names.add(new)
        found += made
        if len(found) > MAX_WORKERS:
            raise EccError(f"with their tries, the workers are over the limit of {MAX_WORKERS}")
        if (size := size + len(msgpack.encode(made))) > MAX_TOTAL_BYTES:
            raise EccError(
                f"with their defaults and tries, the workers are over the limit of {MAX_TOTAL_BYTES >> 20} MB",
                "put long texts in a seeded file",
            )
    return found


def _tries(plan: Plan, task: Task) -> list[Task]:
    tries = plan.tries if task.tries is None else task.tries
    if isinstance(tries, list) and tries:
        each = [replace(task, agent=agent, launcher_command=None) for agent in tries]
        # Its model and arguments are meant for its own agent.
        each = [
            one if one.agent == (task.agent or plan.agent) else replace(one, model=None, agent_args=[]) for one in each
        ]
    else:
        each = [task] * (tries or 1) if isinstance(tries, int) else [task]
    return each if len(each) == 1 else [replace(one, name=f"{task.name}-{n}") for n, one in enumerate(each, 1)]


def _assignment(plan: Plan, task: Task, agents: dict[str, str], try_of: str | None) -> Assignment:
    env = _environment(plan, task)
    depends_on = tuple(dict.fromkeys(map(str, task.depends_on)))
    spec = replace(
        _spec(plan, task, agents, tuple(env)),
        depends_on=depends_on,
        max_parallel=plan.max_parallel,
        try_of=try_of,
        scope=tuple(task.scope),
        **_placement(plan, task),
    )
    _require_within_limits(spec, env)
    merge = plan.auto_merge if task.auto_merge is None else task.auto_merge
    order = MergeOrder(squash=merge == "squash", hand_backs=HAND_BACKS) if merge else None
    return Assignment(
        str(task.name),
        replace(spec, auto_merge=order),
        env,
        bool(plan.auto_down if task.auto_down is None else task.auto_down),
    )


def _require_within_limits(spec: Spec, env: dict[str, str]) -> None:
    passed = [("command", spec.command), ("setup", spec.setup), ("check", spec.check), ("model", spec.model)]
    passed += [("agentArgs", argument) for argument in spec.agent_args]
    passed += [(f"variable {shorten(name, 50)}", name + value) for name, value in env.items()]
    for what, text in passed:
        if text and len(text.encode()) > MAX_ARGUMENT_BYTES:
            raise EccError(f"its {what} is over the limit of {MAX_ARGUMENT_BYTES} bytes", "put it in a seeded file")
    if sum(len(text.encode()) for _, text in passed if text) > MAX_PASSED_BYTES:
        raise EccError(f"its variables and arguments together are over the limit of {MAX_PASSED_BYTES} bytes")
    if len(spec.seed_paths) > MAX_SEEDS:
        raise EccError(f"its seedPaths are over the limit of {MAX_SEEDS}", "name their folders instead")
    if any(len(path) > MAX_PATH_LENGTH for path in spec.seed_paths):
        raise EccError(f"one of its seedPaths is longer than the limit of {MAX_PATH_LENGTH} characters")


def _placement(plan: Plan, task: Task) -> dict[str, Any]:
    host, remote = (task.host or plan.host or "local").strip().lower(), task.host_remote or plan.host_remote
    if host == "local":
        return {}
    require_extra()
    if not (remote and remote.strip()):
        hint = (
            'set "hostRemote" to a git remote that every host can push to; there is no default, as origin may be public'
        )
        raise EccError("it has a host, but no remote to carry its work", hint)
    timeout = task.host_timeout_seconds or plan.host_timeout_seconds
    placed = {"host": host if host == "any" else host_name(host), "host_remote": remote.strip()}
    return placed | ({"host_timeout_seconds": timeout} if timeout else {})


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
        command = _with_arguments(agents[agent].strip(), arguments)
    elif agent and (agent := ALIASES.get(agent, agent)) not in AGENTS:
        raise EccError(
            f'there is no agent named "{agent}"',
            f"{suggest(agent, [*AGENTS, *agents])} Or define [agents.{agent}] in {config_path()}",
        )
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
    if command and (task.max_tokens or (agent and plan.max_tokens)):
        raise EccError(
            "maxTokens cannot be kept, because only a built-in agent has a token count", "use timeoutSeconds"
        )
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


def _with_arguments(command: str, arguments: tuple[str, ...]) -> str:
    if arguments and re.search(r"\s#|[;&|]$", re.split(r"""['"]|(?=\n)""", command)[-1]):
        raise EccError("agentArgs cannot be added to its agent's command, which ends in a comment or an operator")
    return " ".join([command, *(shlex.quote(word).replace("{", "{''") for word in arguments)])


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
