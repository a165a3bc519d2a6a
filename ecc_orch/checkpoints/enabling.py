"""Putting ecc's commit hooks into a repository, and taking them out. No hook of the user's is moved or edited.

Where git's own hooks folder is in use and our three names are free, they go there. Otherwise git is pointed at a
folder of ours, whose hooks run the user's from where they are.
"""

import os
import re
import shlex
import shutil
import sys
import time
from pathlib import Path

import ecc_orch
from ecc_orch.checkpoints.history import checkout_of
from ecc_orch.checkpoints.installed import HOOKS, MARK, hooks_in_force, hooks_run, is_ours
from ecc_orch.conversations.place import Place, write_json
from ecc_orch.plans.names import first_free
from ecc_state.errors import EccError
from ecc_state.files import write_atomically
from ecc_state.home import ecc_home, start_looking

_USUAL = (
    "applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit pre-rebase post-checkout post-merge "
    "pre-push pre-auto-gc post-rewrite sendemail-validate"
)
_INCLUDE = "ecc/config"


def enable(place: Place) -> Path:
    """Returns the folder that the hooks are in. Doing it again brings them up to date."""
    git, own_hooks = checkout_of(place), Path(place.git_dir, "hooks")
    _remove_hooks(place)
    redirected = git.answer("config", "core.hooksPath") is not None
    theirs = hooks_in_force(place)
    if redirected or own_hooks.is_symlink() or any(os.path.lexists(own_hooks / name) for name in HOOKS):
        folder = Path(place.shared, "hooks")
        present = [file.name for file in theirs.glob("*") if re.fullmatch("[a-z0-9-]+", file.name) and file.is_file()]
        for name in {*HOOKS, *_USUAL.split(), *present}:
            _write_hook(folder / name, _passing_on(name, folder))
        _redirect(place, folder)
    else:
        folder = own_hooks
        for name in HOOKS:
            _write_hook(folder / name, f"{_our_part(name)}exit 0\n")
    if not hooks_run(place):
        _remove_hooks(place)
        raise EccError(
            f"cannot enable ecc in {place.worktree}: a setting that outranks ours takes git's hooks from {theirs}",
            "see `git config --show-origin core.hooksPath`, and move that setting to the repository's config",
        )
    write_json(f"{place.shared}/enabled.json", {"since": place.enabled_since() or time.time()})
    start_looking()
    return folder


def disable(place: Place) -> None:
    _remove_hooks(place)
    for folder in filter(Path.is_dir, (*Path(place.git_dir).glob("worktrees/*/ecc"), Path(place.shared))):
        # A job that has failed so far is all that there is of a checkpoint which a commit names.
        for entry in (entry for entry in folder.iterdir() if not (entry.name == "queue" and any(entry.iterdir()))):
            shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
        if not any(folder.iterdir()):
            folder.rmdir()


def _remove_hooks(place: Place) -> None:
    git = checkout_of(place)
    if git.answer("config", "--local", "--fixed-value", "--get", "include.path", _INCLUDE):
        git.run("config", "--local", "--fixed-value", "--unset-all", "include.path", _INCLUDE)
    for hook in (*Path(place.git_dir, "hooks").glob("*"), *Path(place.shared, "hooks").glob("*")):
        if is_ours(hook):
            hook.unlink()
    for stray in Path(place.shared, "hooks").glob("*"):  # an installer asked git where hooks go, and was told ours
        (home := hooks_in_force(place) / stray.name).parent.mkdir(parents=True, exist_ok=True)
        if os.path.lexists(home):
            home.rename(first_free(f"{home}.old", os.path.lexists))
        shutil.move(stray, home)


def _write_hook(path: Path, body: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, f"#!/bin/sh\n{MARK}\n{body}", mode=0o755)


def _our_part(name: str) -> str:
    # It is over so soon that collecting garbage and winding down would be a good part of its time.
    start = (
        "import gc, os, sys; gc.disable(); sys.path.append(sys.argv.pop(1)); "
        "from ecc_orch.checkpoints.git_hook import main; main(*sys.argv[1:]); os._exit(0)"
    )
    python = shlex.quote(sys.executable)
    program = shlex.join(["-I", "-S", "-c", start, str(Path(ecc_orch.__file__).parent.parent)])
    return (
        f"home={shlex.quote(str(ecc_home()))}\n"
        "admin=${GIT_DIR:-.git}\n"
        '[ -f "$admin/HEAD" ] || admin=$(git rev-parse --absolute-git-dir)\n'
        f'[ -n "$admin" ] && {HOOKS[name]} && [ -x {python} ] &&\n'
        f'  ECC_HOME=${{ECC_HOME:-$home}} {python} {program} {name} "$admin" $PPID "$@" </dev/null\n'
    )


def _passing_on(name: str, folder: Path) -> str:
    """The user's folder is looked up each time, since it may differ by worktree or be set anew, as Husky does."""
    theirs = (
        f"ours={shlex.quote(str(folder))}\n"
        'theirs=$(git config --type=path --get-all core.hooksPath | grep -vxF -e "$ours" | tail -n 1)\n'
        f"theirs=${{theirs:-$(git rev-parse --git-common-dir)/hooks}}/{name}\n"
    )
    run = '[ ! -x "$theirs" ] || exec "$theirs" "$@"\n'
    if name == "prepare-commit-msg":  # it may write the message, so it goes first
        return f'{theirs}[ ! -x "$theirs" ] || "$theirs" "$@" || exit\n{_our_part(name)}exit 0\n'
    return f"{_our_part(name) if name in HOOKS else ''}{theirs}{run}"


def _redirect(place: Place, folder: Path) -> None:
    """By an include, so that the user's own setting stays. If the repository is moved, theirs rules again."""
    git, conditions, setting = checkout_of(place), Path(place.shared, "config"), Path(place.shared, "hooks.config")
    conditions.unlink(missing_ok=True)
    git.run("config", "--file", str(setting), "core.hooksPath", str(folder))
    pattern = re.sub(r"[][*?\\]", r"\\\g<0>", place.git_dir)
    for where in (pattern, f"{pattern}/worktrees/"):
        git.run("config", "--file", str(conditions), f"includeIf.gitdir:{where}.path", setting.name)
    git.run("config", "--local", "--add", "include.path", _INCLUDE)
