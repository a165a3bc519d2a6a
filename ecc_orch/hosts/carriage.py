"""Snapshots on their way through the git remote.

An attempt has one ref for each turn: 0 is what home sent, and each later one is written by one host alone. So a host
that comes back has nothing of a newer turn's to overwrite.
"""

import os
from urllib.parse import urlsplit

from ecc_orch.system.git import Git, GitError
from ecc_state.errors import EccError

_LONGEST_SECONDS = 900
_PUSH = ("push", "--quiet", "--no-follow-tags", "--recurse-submodules=no")
_FETCH = ("fetch", "--quiet", "--no-tags", "--no-prune", "--no-recurse-submodules", "--no-write-fetch-head")


def over_the_network(git: Git) -> Git:
    """It asks nothing, and does not wait for ever."""
    stalled = {"GIT_HTTP_LOW_SPEED_LIMIT": "1", "GIT_HTTP_LOW_SPEED_TIME": "60"}
    return git.with_env(GIT_TERMINAL_PROMPT="0", **stalled).within(_LONGEST_SECONDS)


def url_of(git: Git, remote: str, checkout: str) -> str:
    try:
        url = git.run("remote", "get-url", "--push", "--", remote)
    except GitError as error:
        hint = f'add it with `git remote add {remote} URL`, or correct "hostRemote"'
        raise EccError(f'this repository has no remote named "{remote}"', hint) from error
    return url if ":" in url.partition("/")[0] else os.path.normpath(os.path.join(checkout, os.path.expanduser(url)))


def without_credentials(url: str) -> str:
    """Over HTTP even the user's name may be a token. Over ssh it is needed."""
    parts = urlsplit(url)
    user, _, host = parts.netloc.rpartition("@")
    kept = f"{user.partition(':')[0]}@" if "ssh" in parts.scheme else ""
    return parts._replace(netloc=kept + host).geturl() if user else url


class Carriage:
    def __init__(self, git: Git, url: str, uid: str, attempt: int, *, kept_under: str) -> None:
        self._git, self.url = over_the_network(git), url
        self._there, self._here = f"refs/ecc/hosts/{uid}/{attempt}", kept_under

    def _run(self, *arguments: str) -> str:
        try:
            return self._git.run(*arguments)
        except GitError as error:
            raise GitError(error.message.replace(self.url, without_credentials(self.url)), error.hint) from None

    def require_reachable(self) -> None:
        self._run("ls-remote", "--", self.url, self._there)

    def send(self, snapshot: str) -> None:
        self._git.run("update-ref", f"{self._here}/0", snapshot)
        self._run(*_PUSH, "--", self.url, f"+{snapshot}:{self._there}/0")

    def send_back(self, snapshot: str, turn: int) -> None:
        """Refused once home has cleared the refs away, so that a host which comes back leaves none behind."""
        start, sent = f"{self._there}/0", self.held()[0]
        lease = f"--force-with-lease={start}:{sent}"
        self._run(*_PUSH, "--atomic", lease, "--", self.url, f"{sent}:{start}", f"+{snapshot}:{self._there}/{turn}")

    def fetch(self) -> None:
        self._run(*_FETCH, "--no-auto-maintenance", "--", self.url, f"+{self._there}/*:{self._here}/*")

    def held(self) -> dict[int, str]:
        """The snapshots that are in this repository, by turn."""
        listed = self._git.run("for-each-ref", "--format=%(refname:lstrip=-1) %(objectname)", self._here)
        return {int(turn): commit for turn, commit in map(str.split, listed.splitlines()) if turn.isdecimal()}

    def clear_away(self) -> None:
        if there := self._run("ls-remote", "--refs", "--", self.url, f"{self._there}/*").split()[1::2]:
            self._run(*_PUSH, "--no-verify", "--delete", "--", self.url, *there)

    def drop_copies(self) -> None:
        for turn in self.held():
            self._git.run("update-ref", "-d", f"{self._here}/{turn}")
