"""`ecc demo`."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from ecc_cli.output import paint
from ecc_orch.system.environment import inheritable, require_programs
from ecc_state.errors import EccError

_PROJECT = Path(__file__).parent.parent / "demo"
_GIT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{role}_NAME": "ecc demo" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "demo@localhost" for role in ("AUTHOR", "COMMITTER")},
}


def command(
    keep: Annotated[bool, typer.Option("--keep", help="Leave the scratch folder for a look afterwards.")] = False,
) -> None:
    """Watch shell workers run in parallel on a scratch repository. It needs no agent and no key.

    It has its own state folder and tmux server, and touches nothing of yours.

    \b
    Examples:
      ecc demo
    """
    require_programs()
    # Under /tmp, because the path of tmux's socket must be short.
    scratch = Path(tempfile.mkdtemp(prefix="ecc-demo-", dir="/tmp")).resolve()
    demo = _Demo(scratch)
    try:
        demo.play()
    finally:
        demo.quietly("ecc", "down", "--all", "--force")
        demo.quietly("ecc", "supervisor", "stop")
        if keep:
            print(f"\nKept {scratch}. To look around: cd {demo.repo}; export ECC_HOME={demo.env['ECC_HOME']}")
        else:
            shutil.rmtree(scratch)


class _Demo:
    def __init__(self, scratch: Path) -> None:
        self.repo = scratch / "almanac"
        private = {"ECC_HOME": str(scratch / "state"), "ECC_TMUX_SOCKET": str(scratch / "tmux")}
        self.env = inheritable(os.environ) | _GIT | private
        shutil.copytree(_PROJECT, self.repo)

    def play(self) -> None:
        (self.repo / ".gitignore").write_text(".env\n")
        for step in (("init", "-q", "-b", "main"), ("add", "."), ("commit", "-q", "-m", "Start the almanac")):
            self._run("git", *step)
        self.show("Six tasks. One builds on another.", "ecc run plan.toml --dry-run")
        self.show("Each gets its own branch, worktree and tmux pane.", "ecc run plan.toml")
        self.show("Five finish and pass the check. One fails, and says why.", "ecc wait demo", expect=2)
        self.show("Two changed the same line. Neither has committed, but the clash is foreseen.", "ecc conflicts")
        self.show("The merge queue lands what it can, and holds back the rest.", "ecc merge demo", expect=2)
        self.show("Each step of main was checked before it landed.", "git log --oneline --first-parent")
        self.show("Teardown saves everything first, and keeps unmerged branches.", "ecc down demo", "git branch")
        self.show(
            "The draft comes back as it was, with its ignored .env.",
            "git gc --quiet --prune=now",
            "ecc restore draft",
            "ecc diff draft --stat",
            "git -C ../almanac-demo-draft status --short --ignored",
        )
        print('\nNow in a repository of your own: ecc run --agent claude "first task" "second task"')

    def show(self, caption: str, *commands: str, expect: int = 0) -> None:
        print("\n" + paint(f"# {caption}", "cyan"))
        for line in commands:
            print(paint(f"$ {line}", "green"), flush=True)
            self._run(*shlex.split(line), expect=expect)

    def _run(self, *argv: str, expect: int = 0) -> None:
        code = subprocess.run(_resolved(argv), cwd=self.repo, env=self.env | {"GIT_PAGER": "cat"}).returncode
        if code != expect:
            raise EccError(f"the demo's `{shlex.join(argv)}` exited with {code}", "`ecc doctor` checks the set-up")

    def quietly(self, *argv: str) -> None:
        subprocess.run(_resolved(argv), env=self.env, capture_output=True)


def _resolved(argv: tuple[str, ...]) -> list[str]:
    return [sys.executable, "-P", "-m", "ecc_cli", *argv[1:]] if argv[0] == "ecc" else list(argv)
