"""Claiming an epic, and letting it go."""

from ecc_orch.epics import block, claims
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
        where = ", from another machine or state folder" if holder == desk.actor else ""
        hint = f"if they have gone for good, `ecc epic claim {epic.number} --force` takes it over, on record"
        raise EccError(f"epic #{epic.number} is claimed by {holder}{where}", hint)
    return holder


def holder_of(desk: Desk, epic: Epic, standing: Standing) -> str | None:
    """Somebody else who holds it. ECC makes no ref, so its claims are only in the block."""
    if standing.claim.owner:
        return None if standing.held_here and standing.claim.owner == desk.actor else standing.claim.owner
    by_ecc = epic.state.status == "claimed" and epic.state.owner != desk.actor
    return (epic.state.owner or "an unknown owner") if by_ecc else None


def claim(desk: Desk, number: int, given: Row, stage: str | None = None, *, take_over: bool = False) -> Epic:
    """`given` has further keys for the block."""
    standing, epic = claims.standing(desk.github, number), desk.read_open(number)
    taken_from = require_claimable(desk, epic, standing, take_over=take_over)
    # One that is too long to hold a block must be refused before the ref is ours.
    block.written(epic.body + " " * 800 * (not epic.has_block), desk.policy.section_marker, epic.block)
    if desk.github.read_only:
        unchanged = standing.held_here and not taken_from
        standing = standing if unchanged else Standing(claims.Claim(desk.actor, taken_from=taken_from))
    elif taken_from or not standing.claim.owner:
        standing = claims.hand_over(desk.github, number, standing, desk.actor, taken_from)
        if not standing.held_here or standing.claim.owner != desk.actor:
            raise EccError(f"epic #{number} was claimed by {standing.claim.owner or 'somebody else'} just now")
        epic = desk.read(number)
    commit = standing.commit.sha if standing.commit else "(dry run)"
    begun = {} if epic.state.ecc.claim == commit else {"status": "claimed", **project(epic, "in-progress")}
    given = given | (project(epic, stage) if stage else {})
    desk.record(epic, claimedHere=True)
    facts = {"Taken over from": standing.claim.taken_from if begun else None}
    return desk.change(
        epic, "claim", Change("claimed", begun | {"owner": desk.actor} | given, {"claim": commit}, facts)
    )


def release(desk: Desk, number: int, *, force: bool) -> Epic:
    """The ref goes last, so that the next owner's changes cannot be overwritten by these."""
    standing, epic = claims.standing(desk.github, number), desk.read(number)
    holder = standing.claim.owner or (epic.state.owner if epic.state.status != "available" else None)
    if not force and (holder not in (None, desk.actor) or epic.state.status == "published"):
        what = "published" if epic.state.status == "published" else f"claimed by {holder}"
        raise EccError(f"epic #{number} is {what}", "pass --force to release it anyway, on record")
    if epic.has_block and (holder or epic.state.status != "available"):
        free = {"status": "available", "owner": None, **project(epic, "backlog")}
        epic = desk.change(epic, "release", Change("released", free, {"claim": None}, {"Released from": holder}))
    if standing.claim.owner and not desk.github.read_only:
        claims.hand_over(desk.github, number, standing, None)
    desk.record(epic, claimedHere=False)
    return epic


def project(epic: Epic, state: str) -> Row:
    return {"project": {"fields": {}} | epic.state.project | {"state": state}}
