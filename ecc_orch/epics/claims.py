"""Who holds an epic, by a git ref on GitHub. Of those who make it, or move it on from one commit, only one succeeds.

The ref is never deleted, since deleting cannot be made conditional. Its history is the record of every hand-over.
"""

import os
from contextlib import suppress

import msgspec
from msgspec import Struct

from ecc_orch.github.client import GitHub, Refused
from ecc_orch.github.shapes import Commit, Ref, Sha
from ecc_state.errors import EccError
from ecc_state.identity import this_home


class Claim(Struct, frozen=True):
    """The body of the commit's message."""

    owner: str | None  # None once it is released
    home: str | None = None  # tells apart two machines of one user
    taken_from: str | None = None
    nonce: str = ""  # or two claims in one second could be the same commit


class Standing(Struct, frozen=True):
    claim: Claim = Claim(None)
    commit: Commit | None = None

    @property
    def held_here(self) -> bool:
        return self.claim.owner is not None and self.claim.home == this_home()


def _ref(number: int) -> str:
    return f"ecc/claims/epic-{number}"


def standing(github: GitHub, number: int) -> Standing:
    if not (ref := github.find(f"git/ref/{_ref(number)}", Ref)):
        return Standing()
    commit = github.get(f"git/commits/{ref.object.sha}", Commit)
    with suppress(msgspec.DecodeError):
        return Standing(msgspec.json.decode(commit.message.partition("\n\n")[2], type=Claim), commit)
    return Standing(Claim("an unknown owner"), commit)


def hand_over(github: GitHub, number: int, was: Standing, owner: str | None, taken_from: str | None = None) -> Standing:
    """Returns how it stands afterwards, which is somebody else's doing if they were first."""
    claim = Claim(owner, this_home(), taken_from, os.urandom(8).hex())
    parent = was.commit or _default_head(github)
    message = f"{'Claim' if owner else 'Release'} epic {number}\n\n{msgspec.json.encode(claim).decode()}"
    made = github.write(
        "POST", "git/commits", {"message": message, "tree": parent.tree.sha, "parents": [parent.sha]}, Sha
    )
    try:
        if was.commit:
            github.write("PATCH", f"git/refs/{_ref(number)}", {"sha": made.sha, "force": False})
        else:
            github.write("POST", "git/refs", {"ref": f"refs/{_ref(number)}", "sha": made.sha})
    except Refused as refusal:
        # GitHub refuses in this way for other reasons too.
        if refusal.status not in (409, 422) or (now := standing(github, number)) == was:
            raise
        return now
    return Standing(claim, Commit(made.sha, parent.tree))


def _default_head(github: GitHub) -> Commit:
    if not (head := github.branch_head(github.default_branch)):
        raise EccError(f"cannot claim an epic in {github.repo}: it has no commits", "push a first commit")
    return github.get(f"git/commits/{head}", Commit)
