"""Once the faults have stopped, ordinary commands must bring every worker to its end."""

import sys
import time
from random import Random

from scripts.soaking.commands import Commands, Document
from scripts.soaking.ground import Ground
from scripts.soaking.plans import CLASHING
from scripts.soaking.user import User
from scripts.soaking.watch import Watch

_STALL_SECONDS = 40  # with no worker coming nearer to its end


def settle(ground: Ground, commands: Commands, watch: Watch, user: User) -> None:
    user.send_to("--all")  # a message that went missing shows when a later one arrives
    ground.tell_workers(faults=sys.maxsize)
    for worker_id in sorted(user.restoring):
        commands.run("restore", worker_id)
    for session in sorted(user.retiring):
        user.take_down(session)
    seen: set[tuple[object, ...]] = set()
    moved_at = time.monotonic()
    while not (watch.look() and all(map(_is_settled, watch.workers))):
        standing = {(one["id"], one["state"], one["step"], one["merged"]) for one in watch.workers}
        moved_at = moved_at if standing <= seen else time.monotonic()
        seen |= standing
        if time.monotonic() - moved_at > _STALL_SECONDS:
            for worker in (worker for worker in watch.workers if not _is_settled(worker)):
                ground.journal.violation("settles", f"{worker['id']} stays {worker['state']}: {worker['reason']}")
            break
        user.revive()
        user.approve_gates(Random())
        if unmerged := [one["id"] for one in watch.having(state="completed") if not _is_settled(one)]:
            user.merge(*unmerged)
        time.sleep(0.5)
    for words in (("down", "--all", "--force"), ("gc",)):
        if commands.run(*words) is None:
            ground.journal.violation("settles", f"`ecc {words[0]}` failed: {ground.journal.read('command')[-1].detail}")


def _is_settled(worker: Document) -> bool:
    clashed = worker["name"] == CLASHING and "conflicts with main in notes.md" in (worker["reason"] or "")
    return worker["state"] == "completed" and bool(worker["merged"] or clashed)
