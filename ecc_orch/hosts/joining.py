"""A host: the process that takes consignments from Temporal."""

import asyncio
import fcntl
import logging
import os
import threading
import time
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import msgspec
from temporalio import activity
from temporalio.client import Client, WorkflowExecutionStatus
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
from temporalio.service import RPCError
from temporalio.worker import FixedSizeSlotSupplier, UnsandboxedWorkflowRunner, Worker, WorkerTuner

from ecc_orch.hosts import roster, temporal, workflows
from ecc_orch.hosts.carrier import Carrier, Terms
from ecc_orch.hosts.dockets import Docket, docket_for, dockets_begun
from ecc_orch.hosts.shapes import ANY_HOST_QUEUE, WORKFLOW_QUEUE, Consignment, Errand, Presence, queue_of, workflow_id
from ecc_orch.hosts.slots import Slots
from ecc_orch.redaction import redact
from ecc_orch.supervisor import client as supervisor
from ecc_orch.system import open_files
from ecc_state.errors import EccError
from ecc_state.home import private_dir
from ecc_state.identity import this_home
from ecc_state.store import Store

log = logging.getLogger(__name__)

_TICK_SECONDS, _BEAT_SECONDS, _ROUND_SECONDS = 0.05, 2, 2
_THROTTLE = timedelta(seconds=0.5)
_MOST_WAITING = 10_000


class Host:
    def __init__(self, terms: Terms) -> None:
        self._terms, self._home = terms, this_home()
        self._carriers: dict[str, Carrier] = {}
        self._heeded_at: dict[str, float] = {}  # when an activity last sent its news
        self._slots = Slots(terms.slots, self._is_at_work)

    def _is_at_work(self, key: str) -> bool | None:
        carrier = self._carriers.get(key)
        return not carrier.news.final if carrier else None

    def _adopt(self, docket: Docket) -> Carrier:
        key = docket.consignment.key
        carrier = self._carriers[key] = Carrier(docket, self._terms, self._slots.take)

        def see_through() -> None:
            try:
                carrier.run()
                self._slots.release(key)
            finally:  # after a fault its activity takes it up afresh, in the same slot
                del self._carriers[key]
                self._heeded_at.pop(key, None)

        threading.Thread(target=see_through, daemon=True).start()
        return carrier

    def _resume(self) -> None:
        with Store.open() as store:
            for docket in list(dockets_begun(store)):
                self._slots.occupy(docket.consignment.key)
                self._adopt(docket)

    @activity.defn
    async def reserve(self, key: str) -> str:
        if not self._slots.take(key):
            raise ApplicationError("no slot is free", category=ApplicationErrorCategory.BENIGN)
        return self._terms.name

    @activity.defn
    async def carry(self, given: dict[str, Any]) -> Any:
        consignment = msgspec.convert(given, Consignment)
        key = consignment.key
        carrier = self._carriers.get(key) or self._adopt(docket_for(consignment))

        def is_over() -> bool:
            self._heeded_at[key] = time.monotonic()
            if key not in self._carriers:
                raise ApplicationError("a fault on the host")
            return carrier.news.final

        await _beat(lambda: carrier.news, is_over)
        return msgspec.to_builtins(carrier.news)

    @activity.defn
    async def errand(self, given: dict[str, Any]) -> None:
        errand = msgspec.convert(given, Errand)
        if errand.kind in ("drain", "resume"):
            self._slots.draining = errand.kind == "drain"
        elif carrier := self._carriers.get(errand.key):
            try:
                await asyncio.to_thread(carrier.errand, errand)
            except EccError as error:
                raise ApplicationError(error.message, category=ApplicationErrorCategory.BENIGN) from error

    @activity.defn
    async def be_present(self) -> None:
        terms, slots = self._terms, self._slots
        await _beat(lambda: Presence(terms.name, self._home, terms.slots, slots.busy(), slots.draining), lambda: False)

    async def serve(self, client: Client, announce: Callable[[], None]) -> None:
        await roster.require_name_free(client, self._terms.name, self._home)
        self._resume()
        few = FixedSizeSlotSupplier(2)
        async with asyncio.TaskGroup() as group:
            for worker in (
                # With nothing cached no workflow sticks to a host, which may be the one that has died.
                Worker(
                    client,
                    task_queue=WORKFLOW_QUEUE,
                    workflows=[workflows.Task, workflows.Errand, workflows.Host],
                    workflow_runner=UnsandboxedWorkflowRunner(),
                    max_cached_workflows=0,
                ),
                Worker(
                    client,
                    task_queue=queue_of(self._terms.name),
                    activities=[self.carry, self.errand, self.be_present],
                    max_concurrent_activities=_MOST_WAITING,
                    max_heartbeat_throttle_interval=_THROTTLE,
                ),
                Worker(
                    client,
                    task_queue=ANY_HOST_QUEUE,
                    activities=[self.reserve],
                    tuner=WorkerTuner.create_composite(
                        activity_supplier=self._slots,
                        workflow_supplier=few,
                        local_activity_supplier=few,
                        nexus_supplier=few,
                    ),
                ),
            ):
                group.create_task(worker.run())
            await roster.enter(client, self._terms.name)
            announce()
            await self._keep_making_rounds(client)

    async def _keep_making_rounds(self, client: Client) -> None:
        in_order = True
        while True:
            await asyncio.sleep(_ROUND_SECONDS)
            try:
                await self._make_rounds(client)
            except (RPCError, EccError) as error:
                if in_order:
                    log.warning("%s%s; workers go on", "Temporal: " * isinstance(error, RPCError), error)
                in_order = False
            else:
                if not in_order:
                    log.info("all is well again")
                in_order = True

    async def _make_rounds(self, client: Client) -> None:
        if self._carriers:
            await asyncio.to_thread(supervisor.sync)  # which starts another if it has died
        await roster.enter(client, self._terms.name)  # a server that starts again may have forgotten
        for key, carrier in list(self._carriers.items()):
            unheeded = time.monotonic() - self._heeded_at.get(key, 0) > _ROUND_SECONDS
            if unheeded and not await _is_wanted(client, carrier.consignment):
                carrier.give_up()


async def _beat(news: Callable[[], object], is_over: Callable[[], bool]) -> None:
    sent, sent_at = None, 0.0
    while not is_over():
        if (latest := news()) != sent or time.monotonic() - sent_at > _BEAT_SECONDS:
            activity.heartbeat(msgspec.to_builtins(latest))
            sent, sent_at = latest, time.monotonic()
        await asyncio.sleep(_TICK_SECONDS)


async def _is_wanted(client: Client, consignment: Consignment) -> bool:
    found = await temporal.describe_task(client, workflow_id(consignment.uid, consignment.attempt))
    if not (found and found.status == WorkflowExecutionStatus.RUNNING):
        return False
    return all(one.activity_id.startswith(f"{consignment.turn}-") for one in found.raw_description.pending_activities)


def join(terms: Terms, announce: Callable[[], None]) -> None:
    """Until this process is ended. Its workers go on, and are taken up again by the next."""
    try:
        fcntl.flock(os.open(private_dir("host") / "lock", os.O_RDWR | os.O_CREAT, 0o600), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise EccError("this state folder has joined already", "end that `ecc host join` first") from None

    open_files.allow_many()  # even a task that waits for a slot has the store open
    client = temporal.wait_for(temporal.connect(os.environ))
    redact("its rules take seconds to compile, which the first tasks should not wait for")
    temporal.wait_for(Host(terms).serve(client, announce))
