"""Installing and uninstalling: first the list of steps, then, unless it is a dry run, the steps."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from ecc_orch.install.on_disk import condition, digest
from ecc_orch.install.slash_commands import SLASH_COMMANDS
from ecc_orch.install.targets import TARGETS, Target
from ecc_state import installs
from ecc_state.files import write_atomically
from ecc_state.home import ecc_home
from ecc_state.installs import MODULE, Digests
from ecc_state.store import FILE_NAME, Row, Store

NOT_OURS = "ecc did not write it"
CHANGED = "it has changed since ecc wrote it"


class Step(NamedTuple):
    action: Literal["create", "update", "unchanged", "remove", "skip"]
    path: Path
    content: str = ""
    reason: str | None = None


def install(target: Target, profile: str | None, *, dry_run: bool) -> Row:
    recorded = _recorded(target).get(target.root, {})
    steps = list(_install_steps(target, recorded))
    if not dry_run:
        with Store.open() as store:
            digests = dict(recorded)
            try:
                for step in steps:
                    _take(step, target.root)
                    if step.action == "remove":
                        del digests[step.path]
                    elif step.action != "skip":
                        digests[step.path] = digest(step.content.encode())
            finally:  # what was written before a failure can still be uninstalled
                if digests:
                    installs.save(store, target.name, target.root, profile, digests)
    selection = {"profileId": profile, "selectedModuleIds": [MODULE], "skippedModuleIds": []}
    return _document(target, target.root, steps) | selection


def uninstall(only: Target | None, *, dry_run: bool) -> list[Row]:
    """Of the installs that apply here, and of those whose folder is gone, which nothing else could clear."""
    documents = []
    for target in [only] if only else TARGETS.values():
        for root, recorded in _recorded(target).items():
            if root != target.root and root.exists():
                continue
            steps = list(_removals(recorded))
            if not dry_run:
                with Store.open() as store:
                    for step in steps:
                        _take(step, root)
                    installs.forget(store, target.name, root)
            documents.append(_document(target, root, steps))
    return documents


def _recorded(target: Target) -> dict[Path, Digests]:
    if not (ecc_home() / FILE_NAME).exists():  # a dry run makes no store
        return {}
    with Store.open() as store:
        return installs.by_root(store, target.name)


def _install_steps(target: Target, recorded: Digests) -> Iterator[Step]:
    retired = dict(recorded)
    for command in SLASH_COMMANDS:
        steps = [_write_step(path, content, recorded.get(path)) for path, content in target.files(command).items()]
        # Nothing is added to someone else's skill.
        yield from steps[:1] if steps[0].reason == NOT_OURS else steps
        for step in steps:
            retired.pop(step.path, None)
    yield from _removals(retired)


def _write_step(path: Path, content: str, recorded: str | None) -> Step:
    found = condition(path, digest(content.encode()))
    if found != "changed":
        return Step("create" if found == "missing" else "unchanged", path, content)
    if condition(path, recorded) == "intact":
        return Step("update", path, content)
    return Step("skip", path, reason=CHANGED if recorded else NOT_OURS)


def _removals(recorded: Digests) -> Iterator[Step]:
    for path, expected in recorded.items():
        yield Step("skip", path, reason=CHANGED) if condition(path, expected) == "changed" else Step("remove", path)


def _take(step: Step, root: Path) -> None:
    if step.action in ("create", "update"):
        step.path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(step.path, step.content, mode=0o666)
    elif step.action == "remove":
        with suppress(FileNotFoundError, NotADirectoryError):
            step.path.unlink()
        # A skill's own folders go once they are empty. The agent's `commands` and `skills` stay.
        for folder in step.path.relative_to(root).parents[:-2]:
            with suppress(OSError):
                (root / folder).rmdir()


def _document(target: Target, root: Path, steps: list[Step]) -> Row:
    return {
        "target": target.name,
        "targetRoot": str(root),
        "installStatePath": str(ecc_home() / FILE_NAME),
        "warnings": [f"left {step.path} alone: {step.reason}" for step in steps if step.reason],
        "operations": [
            {
                "kind": "remove-file" if step.action == "remove" else "copy-file",
                "moduleId": MODULE,
                "destinationPath": str(step.path),
                "ownership": "managed",
                "action": step.action,
            }
            for step in steps
            if step.action != "skip"
        ],
    }
