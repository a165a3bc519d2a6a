"""The caller's surroundings: the programs that it has, its tmux server, and the variables that may be passed on."""

import os
import re
import shutil
from collections.abc import Mapping

from ecc_state.errors import EccError

LOWEST_VERSIONS = {"git": (2, 39), "tmux": (3, 2)}

# Marks every process that ecc starts with whom it works for, so that `stop` finds detached children and nothing else.
OWNER = "ECC_OWNER"

SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSW|CREDENTIAL|AUTH", re.IGNORECASE)
_HARMLESS_IN_A_NAME = re.compile(r"AUTHOR(?!I[SZ])|^GIT_CONFIG_KEY_\d+$", re.IGNORECASE)
SHORTEST = 8  # of a secret: shorter values, such as `true` or `8080`, are everyday words

# Set inside git hooks; they would point every git command at the hook's repository.
GIT_LOCATION = (
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
)
_CALLERS_SHELL = ("_", "COLUMNS", "LINES", "OLDPWD", "PWD", "SHLVL", "TMUX", "TMUX_PANE")
# An agent that sees these is a child session: it saves no transcript, and its commits count as the parent's.
_PARENT_AGENT = (
    "CLAUDECODE",
    "CLAUDE_CODE_CHILD_SESSION",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_CODE_SSE_PORT",
    "CODEX_SESSION_ID",
    "CODEX_THREAD_ID",
    "GEMINI_CLI",
    "OPENCODE",
)
_PARENT_WORKER = (OWNER, "ECC_PORT", "ECC_RESULT_FILE", "ECC_SESSION", "ECC_STEP", "ECC_TASK_FILE", "ECC_WORKER")
_EVERYDAY = re.compile(
    r"PATH|HOME|USER|LOGNAME|SHELL|TERM|TERMINFO\w*"
    r"|TZ|LANG|LC_\w+|TMPDIR|TMUX_TMPDIR|XDG_\w+|PYTHON\w+|(DY)?LD_LIBRARY_PATH"
)
_WITHHELD = frozenset(GIT_LOCATION + _CALLERS_SHELL + _PARENT_AGENT + _PARENT_WORKER)


def require_programs(*names: str) -> None:
    for name in names or LOWEST_VERSIONS:
        if not shutil.which(name):
            raise EccError(f"cannot find {name} on the PATH", _install(name))


def require_version(name: str, version: str) -> str:
    numbers = tuple(map(int, re.findall(r"\d+", version)[:2]))
    if numbers and numbers < LOWEST_VERSIONS[name]:
        raise EccError(f"{version} is too old", _install(name))
    return version


def _install(name: str) -> str:
    return "install the system package {}, version {}.{} or later".format(name, *LOWEST_VERSIONS[name])


def is_secret_name(name: str) -> bool:
    return bool(SECRET_NAME.search(_HARMLESS_IN_A_NAME.sub("_", name)))


def is_secret_variable(name: str, value: str) -> bool:
    """Whether its value is to be hidden wherever it turns up."""
    return is_secret_name(name) and len(value.strip()) >= SHORTEST and not _is_path(value)


def _is_path(value: str) -> bool:
    """A key in base64 may start with a slash too, but not with a folder of this machine."""
    top = re.match(r"/[^/]+", value)
    return os.path.exists(top[0]) if top else value.startswith(("~/", "./", "../"))


def inheritable(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environment.items() if name not in _WITHHELD}


def for_supervisor(environment: Mapping[str, str]) -> dict[str, str]:
    """It outlives its caller and serves others, so it keeps none of the caller's secrets. Nor then does tmux."""
    return {name: value for name, value in environment.items() if _EVERYDAY.fullmatch(name)}


def tmux_socket() -> str:
    """The path of the socket that `tmux` would use here, unless `ECC_TMUX_SOCKET` names another."""
    chosen = os.environ.get("ECC_TMUX_SOCKET") or os.environ.get("TMUX", "").partition(",")[0] or "default"
    if "/" in chosen:
        return os.path.abspath(chosen)
    folder = os.environ.get("TMUX_TMPDIR", "")
    return os.path.join(os.path.realpath(folder if os.path.isdir(folder) else "/tmp"), f"tmux-{os.getuid()}", chosen)
