"""Reading Entire's two stores: a ref for each checkpoint, and one branch with a folder for each."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from ecc_orch.checkpoints import metadata
from ecc_orch.checkpoints.links import ID
from ecc_orch.checkpoints.metadata import METADATA, Session
from ecc_orch.documents import read_document
from ecc_orch.system.git import Git
from ecc_state.errors import EccError

REFS = "refs/entire/checkpoints"
BRANCH = "refs/heads/entire/checkpoints/v1"
FETCHED_BRANCHES = "refs/ecc/fetched"  # not under `refs/heads`, from where `git push --all` would send them on
MOST_SESSIONS = 1000

_CHUNK = re.compile(r"full\.(?:jsonl|log)(?:\.(\d{3,9}))?")


class Checkpoint(Struct, frozen=True):
    id: str
    tree: str
    summary: dict[str, Any]
    sessions: dict[str, Session]  # by slot: `0/`, `1/` and so on, or "" in the oldest layout
    damage: str | None = None

    @property
    def created_at(self) -> str:
        return max((session.created_at for session in self.sessions.values()), default="")


def ref_of(checkpoint: str) -> str:
    return f"{REFS}/{checkpoint[-2:]}/{checkpoint}"


def folder_of(checkpoint: str) -> str:
    return f"{checkpoint[:2]}/{checkpoint[2:]}"


class Stores:
    def __init__(self, git_dir: str) -> None:
        self.git_dir = git_dir
        self.git = Git.repository(git_dir)

    @property
    def branches(self) -> list[str]:
        """Every copy of the branch store, the local one first."""
        patterns = (BRANCH, FETCHED_BRANCHES, BRANCH.replace("heads", "remotes/*", 1))
        return sorted(self.git.run("for-each-ref", "--format=%(refname)", *patterns).split(), key=BRANCH.__ne__)

    def prefers_branch(self, worktree: str) -> bool:
        """Entire's own setting decides. Without one, Entire uses the branch."""
        files = [Path(worktree, ".entire", name) for name in ("settings.local.json", "settings.json")]
        settings = [read_document(file, "Entire settings") for file in files if file.is_file()]
        for chosen in settings:
            match chosen:
                case {"checkpoints": {"primary": {"type": str(kind)}}}:
                    return kind == "git-branch"
        return bool(settings or self.branches)

    def newest_first(self) -> list[str]:
        listed = self.git.run("for-each-ref", "--format=%(committerdate:unix) %(refname:strip=4)", REFS)
        times = {id: int(at) for at, id in re.findall(f"^(\\d+) ({ID})$", listed, re.MULTILINE)}
        for branch in self.branches:
            log = self.git.run("log", "--reverse", "--no-show-signature", "--format=%ct %s", branch, "--")
            written = {id: int(at) for at, id in re.findall(f"^(\\d+) .*?\\b({ID})\\b", log, re.MULTILINE)}
            times = {id: written.get(id, 0) for id in self.in_branch(branch)} | times
        return sorted(times, key=times.__getitem__, reverse=True)

    def in_branch(self, branch: str) -> dict[str, str]:
        """The tree of each checkpoint."""
        shards = [f"{name}/" for name in self.git.records("ls-tree", "-z", "-d", "--name-only", branch)]
        listed = self.git.records("ls-tree", "-z", "-d", branch, "--", *shards) if shards else []
        trees = {entry.partition("\t")[2].replace("/", ""): entry.split()[2] for entry in listed}
        return {id: tree for id, tree in trees.items() if re.fullmatch(ID, id)}

    def find(self, checkpoint: str) -> Checkpoint | None:
        return next(iter(self.read([checkpoint])), None)

    def read(self, ids: Sequence[str]) -> list[Checkpoint]:
        """Those that are here, in the order given."""
        branches = self.branches
        places = [
            (id, name)
            for id in ids
            for name in (f"{ref_of(id)}^{{tree}}", *(f"{branch}:{folder_of(id)}" for branch in branches))
        ]
        lines = map(bytes.split, self._ask("--batch-check", [name for _, name in places]).splitlines())
        trees = [(id, line[0].decode()) for (id, _), line in zip(places, lines, strict=True) if line[1] == b"tree"]
        fullest: dict[str, Checkpoint] = {}
        for copy in self.read_trees(list(dict.fromkeys(trees))):  # a fetched branch may have been added to
            fullest[copy.id] = max(fullest.get(copy.id, copy), copy, key=lambda one: len(one.sessions))
        return list(fullest.values())

    def read_trees(self, trees: list[tuple[str, str]]) -> list[Checkpoint]:
        """Each is a checkpoint's id and its tree."""
        roots = list(self.blobs([f"{tree}:{METADATA}" for _, tree in trees]))
        layouts = [(id, tree, root, _slots(root)) for (id, tree), root in zip(trees, roots, strict=True)]
        parts = self.blobs([f"{tree}:{slot}{METADATA}" for _, tree, _, slots in layouts for slot in slots])
        return [_checkpoint(id, tree, root, {slot: next(parts) for slot in slots}) for id, tree, root, slots in layouts]

    def blobs(self, names: list[str]) -> Iterator[bytes | None]:
        """None for what is not a file."""
        printed, at = self._ask("--batch", names), 0
        for _ in names:
            header = printed[at : (at := printed.index(b"\n", at) + 1)].split()
            size = int(header[-1]) if header[-1].isdigit() else None
            yield None if size is None or header[1] != b"blob" else printed[at : at + size]
            at += 0 if size is None else size + 1

    def has_all(self, objects: list[str]) -> bool:
        return b" missing" not in self._ask("--batch-check", objects)

    def _ask(self, mode: str, names: list[str]) -> bytes:
        return self.git.raw("cat-file", mode, stdin="".join(f"{name}\n" for name in names).encode()) if names else b""

    def transcript(self, checkpoint: Checkpoint, slot: str) -> Iterator[bytes]:
        listed = (entry.split(maxsplit=3) for entry in self.git.records("ls-tree", "-z", f"{checkpoint.tree}:{slot}"))
        chunks = {int(found[1] or 0): blob for _, _, blob, name in listed if (found := _CHUNK.fullmatch(name))}
        if sorted(chunks) != list(range(len(chunks) or 1)):
            raise EccError(f"checkpoint {checkpoint.id} has {'only part of its' if chunks else 'no'} transcript")
        return joined(self.git, [chunks[number] for number in sorted(chunks)])


def joined(git: Git, chunks: list[str]) -> Iterator[bytes]:
    for number, blob in enumerate(chunks):
        yield b"\n" * bool(number) + git.raw("cat-file", "blob", blob)


def _slots(root: bytes | None) -> list[str]:
    """The summary's paths are not followed: only their slot numbers are taken."""
    numbers = re.findall(rb'"metadata"\s*:\s*"(?:[^"]*/)?(\d{1,9})/metadata\.json"', root or b"")
    return [f"{number.decode()}/" for number in dict.fromkeys(numbers)][:MOST_SESSIONS] or ["", "0/"]


def _checkpoint(id: str, tree: str, root: bytes | None, parts: dict[str, bytes | None]) -> Checkpoint:
    try:
        summary = metadata.decode(root or b"", dict[str, Any], id)
        if "" in parts and (parts["0/"] or "session_id" not in summary):
            del parts[""]
        sessions = {slot: metadata.decode(part, Session, id) for slot, part in parts.items() if part}
    except EccError as error:
        return Checkpoint(id, tree, {}, {}, error.message)
    return Checkpoint(id, tree, summary, sessions)
