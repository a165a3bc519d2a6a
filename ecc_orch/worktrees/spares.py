"""Passing the files that a worker never touched on to a later one, so that git need not write them again.

A spare is no worktree: it is those files, in new folders, and a new index. Git knows nothing of it.
"""

import hashlib
import logging
import os
import stat
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

from ecc_orch.config import load_config
from ecc_orch.system.git import Git
from ecc_orch.worktrees import spare_pool
from ecc_orch.worktrees.ownership import Worktree, delete_tree
from ecc_orch.worktrees.redating import redate
from ecc_orch.worktrees.save import Listing, filtered
from ecc_orch.worktrees.spare_pool import Spare
from ecc_state.errors import EccError, explain
from ecc_state.files import size_on_disk, write_atomically

log = logging.getLogger(__name__)

_SMALLEST_INDEX_BYTES = 10_000  # some 100 files; git writes fewer as fast as we could move them
_SHAPE_FILES = ("core.autocrlf", "core.eol", "core.symlinks", "core.filemode")
_RULE_OUT = ("core.sparsecheckout", "core.ignorestat", "attr.tree")
_INDEX_EXTRAS = ("splitIndex", "untrackedCache", "fsmonitor", "sparseCheckout", "ignoreStat")


def _with_plain_index(git: Git) -> Git:
    """One that stands alone, and trusts nothing but the files."""
    return git.with_env(GIT_INDEX_VERSION="2").with_settings(*(f"core.{name}=false" for name in _INDEX_EXTRAS))


def _recipe(tree: Worktree, settings: Mapping[str, str]) -> str | None:
    """A fingerprint of what decides, beside the commit, what git writes. None where no spare would do."""
    root = tree.path.stat()  # it is new, so it shows the umask and the group that files would get
    if root.st_mode & stat.S_ISGID or any(settings.get(name, "false") != "false" for name in _RULE_OUT):
        return None
    attributes = (Path(tree.worker.git_dir, "info/attributes"), _users_attributes(tree, settings))
    texts = [file.read_bytes() for file in attributes if file.is_file()]
    facts = ([settings.get(name) for name in _SHAPE_FILES], root.st_mode, root.st_gid, texts)
    return hashlib.sha256(ascii(facts).encode()).hexdigest()


def _users_attributes(tree: Worktree, settings: Mapping[str, str]) -> Path:
    if "core.attributesfile" in settings:
        return tree.path / tree.in_place().run("config", "--type=path", "core.attributesfile")
    return Path(tree.env.get("XDG_CONFIG_HOME") or Path(tree.env.get("HOME", "/"), ".config"), "git/attributes")


@contextmanager
def _if_possible(tree: Worktree) -> Iterator[None]:
    """Spares only save time, so nothing fails because of them."""
    try:
        yield
    except (EccError, OSError) as error:
        log.warning("%r does without a spare: %s", tree.worker.id, explain(error).message)


def note_recipe(tree: Worktree, admin: Path, settings: Mapping[str, str]) -> None:
    with _if_possible(tree):
        large = sum(index.stat().st_size for index in admin.glob("*index*")) > _SMALLEST_INDEX_BYTES
        if large and (recipe := _recipe(tree, settings)):
            write_atomically(tree.files.recipe, recipe)


def keep(tree: Worktree, folder: Path, untouched: Listing) -> None:
    """Take a spare out of `folder`, which is saved and about to be deleted."""
    with _if_possible(tree):
        if untouched and tree.files.recipe.exists():
            _keep(tree, folder, untouched)


def _keep(tree: Worktree, folder: Path, untouched: Listing) -> None:
    worker, settings = tree.worker, load_config().spares
    sizes = {path: size_on_disk(size) for path, (mode, size, _) in untouched.items() if stat.S_ISREG(mode)}
    if not (spare_pool.is_beside(folder, worker.git_dir) and spare_pool.has_room(sum(sizes.values()), settings)):
        return
    with spare_pool.in_hand() as draft:
        (draft / "files").mkdir()
        git = _git_in(draft, tree)
        git.run("read-tree", "--no-recurse-submodules", worker.base)
        # What a filter writes may depend on anything, so it is always asked again.
        paths = (sizes.keys() & set(git.records("ls-files", "-z"))) - filtered(git)
        _move(paths, folder, draft / "files")
        # Git hashes every file. A checkout then writes afresh any that did not match, or that changes from now on.
        git.run("update-index", "-q", "--ignore-submodules", "--refresh")
        recipe, size = tree.files.recipe.read_text(), sum(sizes[path] for path in paths)
        spare = Spare(worker.uid, worker.git_dir, worker.base, recipe, size, time.time())
        spare_pool.add(spare, draft, settings)


def _git_in(spare: Path, tree: Worktree) -> Git:
    git = Git.checkout(spare / "files", Path(tree.worker.git_dir), tree.env)
    return _with_plain_index(git).with_env(GIT_INDEX_FILE=str(spare / "index"))


def _move(paths: Iterable[str], source: Path, destination: Path) -> None:
    """Into new folders, so that whatever still watches or stands in the old ones is left behind with them."""
    made = {""}
    for path in paths:
        if (parent := os.path.dirname(path)) not in made:
            os.makedirs(f"{destination}/{parent}", exist_ok=True)
            made.add(parent)
        os.rename(f"{source}/{path}", f"{destination}/{path}")


def check_out(tree: Worktree, admin: Path, settings: Mapping[str, str]) -> bool:
    """Fill a worktree that has no files yet from a spare. If none fits, it is left as it was."""
    with _if_possible(tree):
        on_offer = spare_pool.of(tree.worker.git_dir)
        usable = on_offer and load_config().spares.wanted and spare_pool.is_beside(tree.path, admin)
        recipe = _recipe(tree, settings) if usable else None
        if not (recipe and (spare := _move_in(tree, admin, _fitting(tree, on_offer, recipe)))):
            return False
        git = _with_plain_index(tree.git(admin))
        if spare.commit == tree.worker.base:  # its index is right already, so git need not read every tree
            git.run("checkout-index", "--all", "--force", "--index")
        else:
            git.write_files(tree.worker.base)
        redate(tree.path, admin / "index", tree.worker.base)
        write_atomically(tree.files.recipe, recipe)
        log.info("%r starts from a spare", tree.worker.id)
        return True
    for entry in (*set(tree.path.iterdir()) - {tree.path / ".git"}, admin / "index"):
        delete_tree(entry)
    return False


def _move_in(tree: Worktree, admin: Path, candidates: Iterable[Spare]) -> Spare | None:
    with spare_pool.in_hand() as folder:
        if not (spare := spare_pool.take(candidates, folder)):
            return None
        # The index first: from then on, a checkout that is resumed knows of every file that may be there.
        (folder / "index").rename(admin / "index")
        for entry in (folder / "files").iterdir():
            entry.rename(tree.path / entry.name)
        return spare


def _fitting(tree: Worktree, spares: list[Spare], recipe: str) -> Iterator[Spare]:
    """Those of its own commit first."""
    worker, fits = tree.worker, cache(partial(_same_attributes, tree))
    for spare in sorted(spares, key=lambda spare: spare.commit != worker.base):
        if spare.recipe == recipe and fits(spare.commit):
            yield spare


def _same_attributes(tree: Worktree, commit: str) -> bool:
    """Not if git has pruned the spare's commit either."""
    compare = ("diff-tree", "-r", "--quiet", commit, tree.worker.base, "--", ".gitattributes", "*/.gitattributes")
    return commit == tree.worker.base or tree.repository.attempt(*compare)[0] == 0
