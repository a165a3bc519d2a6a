"""The hosts that have joined."""

import asyncio
import os
import time

from temporalio.client import Client, WorkflowExecutionStatus
from temporalio.common import WorkflowIDConflictPolicy

from ecc_orch.hosts import temporal
from ecc_orch.hosts.shapes import WORKFLOW_QUEUE, Errand, Presence
from ecc_orch.hosts.workflows import PRESENCE_TIMEOUT
from ecc_state.clock import iso
from ecc_state.errors import EccError
from ecc_state.store import Row

_PREFIX = "ecc-host-"


async def enter(client: Client, name: str) -> None:
    await client.start_workflow(
        "EccHost",
        name,
        id=_PREFIX + name,
        task_queue=WORKFLOW_QUEUE,
        id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
        rpc_timeout=temporal.PATIENCE,
    )


async def _presence(client: Client, name: str) -> tuple[Presence | None, float]:
    found = await temporal.describe(client, _PREFIX + name)
    is_open = found and found.status == WorkflowExecutionStatus.RUNNING
    return temporal.last_heartbeat(found, Presence) if found and is_open else (None, 0)


def _is_in_touch(heard_at: float) -> bool:
    return time.time() - heard_at < PRESENCE_TIMEOUT.total_seconds()


async def absence(client: Client, name: str) -> str | None:
    presence, heard_at = await _presence(client, name)
    if presence is None:
        return f"no host named {name} has joined; see `ecc host list`"
    return None if _is_in_touch(heard_at) else f"no word from its host, {name}"


async def require_name_free(client: Client, name: str, home: str) -> None:
    presence, _ = await _presence(client, name)
    if presence and presence.home != home:
        raise EccError(f'another machine has joined as "{name}"', f"choose another name, or `ecc host forget {name}`")
    await temporal.end(client, _PREFIX + name)  # or its entry would be stale until the last one's heartbeat times out


async def listing() -> list[Row]:
    client = await temporal.connect(os.environ)
    query = "WorkflowType = 'EccHost' AND ExecutionStatus = 'Running'"
    names = {one.id.removeprefix(_PREFIX) async for one in client.list_workflows(query, rpc_timeout=temporal.PATIENCE)}
    found = await asyncio.gather(*(_presence(client, name) for name in sorted(names)))
    return [_row(presence, heard_at) for presence, heard_at in found if presence]


def _row(presence: Presence, heard_at: float) -> Row:
    state = "lost" if not _is_in_touch(heard_at) else "draining" if presence.draining else "up"
    return {
        "name": presence.name,
        "state": state,
        "slots": presence.slots,
        "busySlots": presence.busy,
        "freeSlots": max(0, presence.slots - presence.busy) if state == "up" else 0,
        "lastContactAt": iso(heard_at),
    }


async def _known(name: str) -> tuple[Client, float]:
    presence, heard_at = await _presence(client := await temporal.connect(os.environ), name)
    if presence is None:
        raise EccError(f'there is no host named "{name}"', "`ecc host list` shows them")
    return client, heard_at


async def drain(name: str, *, undo: bool) -> None:
    client, _ = await _known(name)
    if not await temporal.run_errand(client, Errand(name, "resume" if undo else "drain")):
        raise EccError(f"{name} does not answer", "see that `ecc host join` is running there")


async def forget(name: str) -> None:
    client, heard_at = await _known(name)
    if _is_in_touch(heard_at):
        raise EccError(f"cannot forget {name}: it is still in touch", "drain it, and end its `ecc host join`")
    await temporal.end(client, _PREFIX + name)
