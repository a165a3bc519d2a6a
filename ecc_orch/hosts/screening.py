"""Finding the files and commits that would take a secret to the git remote."""

import re
from collections.abc import Sequence

from ecc_orch.landing.work import is_of_leftovers
from ecc_orch.masking import Mask
from ecc_orch.redaction import redact_all
from ecc_orch.redaction.text import holds_a_key
from ecc_orch.worktrees.ownership import Worktree
from ecc_state.records import Worker

_NAMED_LIKE_A_SECRET = re.compile(
    r"(^|/)(\.env(\.(?!example$|sample$|template$)[^/]*)?|\.netrc|id_(rsa|dsa|ecdsa|ed25519)|[^/]*\.(p12|pfx|jks))$",
    re.IGNORECASE,
)
# As in package-lock.json and go.sum. They are as random as any key.
_CHECKSUM = re.compile(r"\b(sha(1|256|384|512)-|h1:)[A-Za-z0-9+/]{27,86}={1,2}|\bsha384-[A-Za-z0-9+/]{64}\b")
_MESSAGE = "its message"


class Screen:
    """It remembers what it has scanned.

    A guess from entropy or a name holds back only files that nobody chose to commit.
    """

    def __init__(self, tree: Worktree, peers: Sequence[Worker] = ()) -> None:
        self._git, self._values = tree.repository, [value for _, value in Mask(tree.worker, *peers).secrets()]
        self._by_blobs: dict[tuple[str, str, bool], bool] = {}
        self._by_commit: dict[str, list[str]] = {}

    def files(self, before: str, after: str, *, guess: bool = True) -> list[str]:
        fields = iter(self._git.records("diff-tree", "-r", "-z", "-M", "--diff-filter=d", before, after))
        found = []
        for change in fields:
            _, mode, old, new, status = change.split()
            path = [next(fields) for _ in range(2 if status[0] == "R" else 1)][-1]
            if mode == "160000":
                continue
            if (old, new, guess) not in self._by_blobs:
                self._by_blobs[old, new, guess] = self._adds_a_secret(None if status == "A" else old, new, guess)
            if self._by_blobs[old, new, guess] or (status == "A" and _NAMED_LIKE_A_SECRET.search(path)):
                found.append(path)
        return found

    def commits(self, *revisions: str) -> dict[str, list[str]]:
        """Those that add a secret, oldest first, and where. It counts even if a later one takes it out again."""
        listed = self._git.run("rev-list", "--ignore-missing", "--topo-order", "--reverse", "--parents", *revisions)
        found = {}
        for commit, *parents in map(str.split, listed.splitlines()):
            if commit not in self._by_commit:
                self._by_commit[commit] = self._places_in(commit, parents)
            if self._by_commit[commit]:
                found[commit] = self._by_commit[commit]
        return found

    def _places_in(self, commit: str, parents: list[str]) -> list[str]:
        """A merge adds only what none of its parents had."""
        starts = parents or [self._git.run("hash-object", "-t", "tree", "--stdin", stdin=b"")]
        message = self._text("commit", commit).partition("\n\n")[2]
        files = set.intersection(*(set(self.files(start, commit, guess=is_of_leftovers(message))) for start in starts))
        return sorted(files) + [_MESSAGE] * self._holds_a_secret(message, guess=False)

    def _adds_a_secret(self, old: str | None, new: str, guess: bool) -> bool:
        """What was committed already, such as a key in a test, is not this worker's doing."""
        committed = set(self._text("blob", old).splitlines() if old else ())
        return self._holds_a_secret(
            "\n".join(line for line in self._text("blob", new).splitlines() if line not in committed), guess
        )

    def _text(self, kind: str, name: str) -> str:
        return self._git.raw("cat-file", kind, name).decode(errors="replace")

    def _holds_a_secret(self, text: str, guess: bool) -> bool:
        text = _CHECKSUM.sub("", text)
        return redact_all([text], self._values) != [text] if guess else holds_a_key(text, self._values)
