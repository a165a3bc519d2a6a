"""Making a project: its repository and its record."""

import os
import uuid
from pathlib import Path

from ecc_orch.landing import in_memory
from ecc_orch.missions.settings import projects_folder
from ecc_orch.plans.names import first_free, slugify
from ecc_orch.redaction import redact_lightly
from ecc_orch.system.git import Git
from ecc_state import missions
from ecc_state.clock import now_iso
from ecc_state.errors import EccError
from ecc_state.files import locked
from ecc_state.home import private_dir
from ecc_state.missions import Project
from ecc_state.store import Store


def create(store: Store, name: str, path: str, description: str) -> Project:
    if not name.strip():
        raise EccError("the project's name is empty")
    project = new(name, repository_at(path, name), description)
    missions.add_project(store, project)
    return project


def new(name: str, folder: Path, description: str) -> Project:
    project_id, name = str(uuid.uuid4()), redact_lightly(name.strip())
    return Project(
        id=project_id,
        name=name,
        path=str(folder),
        description=redact_lightly(description),
        session=f"{_slug(name, 20)}-{project_id[:6]}",
        created_at=now_iso(),
    )


def repository_at(path: str, name: str, *, unused: bool = False) -> Path:
    """With no path it is named after the project; `unused` then passes over folders that exist."""
    with locked(private_dir("missions")):
        folder = _given(path) if path else _default(name, unused)
        folder.mkdir(parents=True, exist_ok=True)
        content = set(os.listdir(folder))
        git = Git.discover(folder)
        if not content:
            git.run("init", "--quiet", f"--initial-branch={git.answer('config', 'init.defaultBranch') or 'main'}")
        elif ".git" not in content:
            raise EccError(
                f"cannot use {folder}: it has files in it, and is not the top of a git repository",
                "name the repository's top folder, or run `git init` there and commit what belongs in it",
            )
        if git.commit_of("HEAD") is None:
            if content - {".git"}:
                raise EccError(f"cannot use {folder}: it has no commits yet", "make a first commit")
            first = in_memory.commit(git, git.run("mktree", stdin=b""), [], "Start the project")
            git.run("update-ref", "HEAD", first, "")
    return folder


def require_branch(project: Project) -> None:
    if Git.discover(project.path).answer("symbolic-ref", "--quiet", "HEAD") is None:
        raise EccError(
            f"cannot start a mission in {project.path}: no branch is checked out, so it could never land",
            "ask the operator to check one out",
        )


def _given(path: str) -> Path:
    folder = Path(os.path.expanduser(path))
    if not (folder.is_absolute() and path.isprintable()):
        raise EccError(f'cannot use "{path}": it is not an absolute path', "the server's folder need not be yours")
    folder = Path(os.path.realpath(folder))
    nearest = next(one for one in (folder, *folder.parents) if one.exists())
    if not (folder / ".git").exists() and Git.discover(nearest).attempt("rev-parse", "--git-dir")[0] == 0:
        raise EccError(
            f"cannot use {folder}: it is inside another repository",
            "name that repository's top folder, or a folder outside it",
        )
    return folder


def _default(name: str, unused: bool) -> Path:
    parent = projects_folder()
    return parent / first_free(_slug(name, 40), lambda slug: unused and os.path.lexists(parent / slug))


def _slug(name: str, length: int) -> str:
    return slugify(name)[:length].rstrip("-") or "project"
