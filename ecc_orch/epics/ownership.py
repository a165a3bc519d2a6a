"""Claiming an epic, and letting it go."""

from ecc_orch.epics import claims
from ecc_orch.epics.claims import Standing
from ecc_orch.epics.desk import Change, Desk
from ecc_orch.epics.epic import Epic
from ecc_state.errors import EccError
from ecc_state.store import Row


def require_claimable(desk: Desk, epic: Epic, standing: Standing, *, take_over: bool) -> str | None:
    """Returns whom it would be taken from."""
    if epic.state.status == "published" and not standing.held_here:
        raise EccError(f"epic #{epic.number} is published already", "`ecc epic release --force` makes it available")
    holder = holder_of(desk, epic, standing)
    if holder and not take_over:
        hint = f"if they have gone for good, `ecc epic claim {epic.number} --force` takes it over, on record"
        raise EccError(f"epic #{epic.number} is {_claimed_by(desk, holder)}", hint)
    return holder


def holder_of(desk: Desk, epic: Epic, standing: Standing) -> str | None:
    """Somebody else who holds it. ECC makes no ref, so its claims are only in the block."""
    if standing.claim.owner:
        return None if standing.held_here and standing.claim.owner == desk.actor else standing.claim.owner
    state, author = epic.state, epic.issue.user and epic.issue.user.login
    # ECC makes the author the owner of one that nobody has claimed.
    held = state.status == "claimed" or (state.status != "available" and state.owner not in (None, author))
    return (state.owner or "an unknown owner") if held and state.owner != desk.actor else None


def require_held_here(desk: Desk, number: int, why: str) -> None:
    if not (standing := claims.standing(desk.github, number)).held_here:
        owner = standing.claim.owner
        raise EccError(
            f"cannot {why}: epic #{number} is not claimed here" + f", but by {owner}" * bool(owner),
            None if owner else f"run `ecc epic claim {number}`",
        )


def _claimed_by(desk: Desk, holder: str | None) -> str:
    return f"claimed by {holder}" + ", from another machine or state folder" * (holder == desk.actor)


def claim(desk: Desk, number: int, given: Row, stage: str | None = None, *, take_over: bool = False) -> Epic:
    """`given` has further keys for the block."""
    standing, epic = claims.standing(desk.github, number), desk.read_open(number)
    taken_from = require_claimable(desk, epic, standing, take_over=take_over)
    # One that is too long to hold a block must be refused before the ref is ours.
    desk.as_it_would_be(epic, epic.body + " " * 800 * (not epic.has_block), epic.block)
    if desk.github.read_only:
        unchanged = standing.held_here and not taken_from
        standing = standing if unchanged else Standing(claims.Claim(desk.actor, taken_from=taken_from))
    elif taken_from or not standing.claim.owner:
        standing = claims.hand_over(desk.github, number, standing, desk.actor, taken_from)
        if not standing.held_here or standing.claim.owner != desk.actor:
            raise EccError(f"epic #{number} was claimed by {standing.claim.owner or 'somebody else'} just now")
        epic = desk.read(number)
    commit = standing.commit.sha if standing.commit else "(dry run)"
    begun = {} if epic.state.ecc.claim == commit else {"status": "claimed", **epic.at_stage("in-progress")}
    given = given | (epic.at_stage(stage) if stage else {})
    desk.record(epic, claimedHere=True)
    facts = {"Taken over from": standing.claim.taken_from if begun else None}
    return desk.change(
        epic, "claim", Change("claimed", begun | {"owner": desk.actor} | given, {"claim": commit}, facts)
    )


def release(desk: Desk, number: int, *, force: bool) -> Epic:
    """The ref goes last, so that the next owner's changes cannot be overwritten by these."""
    standing, epic = claims.standing(desk.github, number), desk.read(number)
    holder = standing.claim.owner or (epic.state.owner if epic.state.status != "available" else None)
    elsewhere = standing.claim.owner and not standing.held_here
    if not force and (elsewhere or holder not in (None, desk.actor) or epic.state.status == "published"):
        what = "published" if epic.state.status == "published" else _claimed_by(desk, holder)
        raise EccError(f"epic #{number} is {what}", "pass --force to release it anyway, on record")
    if epic.has_block and (holder or epic.state.status != "available"):
        free = {"status": "available", "owner": None, **epic.at_stage("backlog")}
        epic = desk.change(epic, "release", Change("released", free, {"claim": None}, {"Released from": holder}))
    taken_by = None
    if standing.claim.owner and not desk.github.read_only:
        taken_by = claims.hand_over(desk.github, number, standing, None).claim.owner
    desk.record(epic, claimedHere=False)
    if taken_by:
        hint = f"they can put its block right with `ecc epic claim {number}`"
        raise EccError(f"epic #{number} was not released: {taken_by} took it over just now", hint)
    return epic
