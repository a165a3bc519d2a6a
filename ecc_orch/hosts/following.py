"""At home: listening for news of workers on other hosts, and passing on what the operator says to them."""

import asyncio
import os
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress

import msgspec
from msgspec.structs import replace
from temporalio.client import Client
from temporalio.client import WorkflowExecutionStatus as Status
from temporalio.service import RPCError

from ecc_orch import messages
from ecc_orch.hosts import roster, temporal
from ecc_orch.hosts.shapes import Errand, News, Output, consignment_key, workflow_id
from ecc_orch.rules.remote import Heard
from ecc_orch.worker_files import AttemptFiles, WorkerFiles, read_record
from ecc_state.errors import EccError, explain
from ecc_state.files import write_atomically
from ecc_state.records import Report, Worker

_QUICKEST_SECONDS = 0.25
_MOST_ASKED_IN_A_SECOND = 100
_QUIET_SECONDS = 10
_KNOWN = (Status.RUNNING, Status.CONTINUED_AS_NEW, Status.COMPLETED)


async def hear(client: Client, worker: Worker) -> tuple[News, float]:
    """The latest news, and the time of its heartbeat."""
    name = workflow_id(worker.uid, worker.attempt)
    found = await temporal.describe_task(client, name)
    if found is None or found.status not in _KNOWN:
        reason = "its workflow was ended in Temporal" if found else "Temporal no longer knows of it"
        return News(final=True, state="interrupted", attention="interrupted", reason=reason), 0
    if found.status == Status.COMPLETED:
        return msgspec.convert(await client.get_workflow_handle(name).result(rpc_timeout=temporal.PATIENCE), News), 0
    news, at = temporal.last_heartbeat(found, News)
    return news or News(), at


def keep_output(worker: Worker, output: Output) -> None:
    """In the files that a worker here would have, so that `logs` and the dashboards need not know."""
    files = WorkerFiles(worker.uid)
    before = read_record(files.relayed, Output) or Output()
    if not output.reader or (mark := replace(output, tail="")) == before:
        return
    fresh = output.length - (before.length if before.reader == output.reader else 0)
    gap = "[Some output is left out here. Its host has all of it.]\n" if fresh > len(output.tail) else ""
    with open(os.open(files.log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "wb") as file:
        file.write((gap + output.tail[-fresh:]).encode() if fresh > 0 else b"")
    if output.screen:
        write_atomically(files.last_screen, output.screen)
        os.utime(files.log)
    write_atomically(files.relayed, msgspec.json.encode(mark))


class Following:
    """`follow` and `drop` are for the loop's thread, and `tell` is called from another."""

    def __init__(self, tell: Callable[[Worker, Heard], None]) -> None:
        self._tell = tell
        self._followed: dict[str, Worker] = {}
        self._listeners: dict[tuple[str, int], Future[None]] = {}

    def follow(self, worker: Worker) -> None:
        self._followed[worker.uid] = worker
        if (key := (worker.uid, worker.attempt)) not in self._listeners or self._listeners[key].done():
            self._listeners[key] = temporal.in_background(self._listen(worker))

    def drop(self, uid: str) -> None:
        if worker := self._followed.pop(uid, None):
            self._listeners.pop((uid, worker.attempt)).cancel()

    async def _listen(self, worker: Worker) -> None:
        listener, told = _Listener(worker), None
        while True:
            if (heard := await listener.listen(self._followed.get(worker.uid, worker))) != told:
                self._tell(worker, told := heard)
            await asyncio.sleep(max(_QUICKEST_SECONDS, len(self._followed) / _MOST_ASKED_IN_A_SECOND))


class _Listener:
    """For one attempt."""

    def __init__(self, worker: Worker) -> None:
        self._env = WorkerFiles(worker.uid).load_environment()
        self._news: News | None = None
        self._beat, self._sound_at = 0.0, time.monotonic()
        self._passing_on: asyncio.Task[None] | None = None
        self._passed: set[Errand] = set()

    async def listen(self, worker: Worker) -> Heard:
        try:
            obstacle = await self._ask(worker)
        except (EccError, OSError) as error:
            obstacle = explain(error).message
        except (RPCError, msgspec.DecodeError) as error:
            obstacle = f"Temporal: {error}"
        return _heard(worker, self._news, time.monotonic() - self._sound_at, obstacle)

    async def _ask(self, worker: Worker) -> str | None:
        """Returns why the host that it names cannot take it, if that is so."""
        client = await temporal.connect(self._env)
        news, beat = await hear(client, worker)
        self._news = news
        unplaced = not (news.host or news.final)
        named = worker.spec.host != "any"
        absence = await roster.absence(client, str(worker.spec.host)) if unplaced and named else None
        if news.final or (unplaced and not absence):
            self._sound_at = time.monotonic()
        elif beat:
            self._note_heartbeat(beat, news)
        keep_output(worker, news.output)
        if not self._passing_on or self._passing_on.done():
            self._passing_on = asyncio.create_task(_pass_on(client, worker, news, self._passed))
        return absence

    def _note_heartbeat(self, beat: float, news: News) -> None:
        if not self._beat:  # only this once by the server's clock, which may differ from ours
            self._sound_at = time.monotonic() - max(0, time.time() - beat)
        elif beat > self._beat and not news.trouble:
            self._sound_at = time.monotonic()
        self._beat = beat


def _heard(worker: Worker, news: News | None, silence: float, obstacle: str | None) -> Heard:
    patience = worker.spec.host_timeout_seconds
    doubt = obstacle or (news.trouble or f"no word from its host, {news.host}" if news and news.host else None)
    at_once = not news or not news.host or news.trouble
    return Heard(
        news and replace(news, output=Output()),
        doubt if at_once or silence > min(_QUIET_SECONDS, patience) else None,
        # By then Temporal has given it to another host, if it can.
        alarming=silence > 2 * patience + 2 * _QUIET_SECONDS,
    )


async def _pass_on(client: Client, worker: Worker, news: News, passed: set[Errand]) -> None:
    """A message stays queued here until its host says that it is delivered, so the next host gets it if need be."""
    if not news.host or news.final:
        return
    key = consignment_key(worker.uid, worker.attempt, news.turn)
    with suppress(RPCError, FileNotFoundError):
        errands = [
            Errand(news.host, "send", key, message.id, messages.text_file(worker, message).read_text())
            for message in worker.inbox
        ]
        if report := read_record(AttemptFiles(worker).report, Report):
            errands.append(Errand(news.host, "report", key, str(report.at), report=report))
        for errand in errands:
            if errand not in passed and not await temporal.run_errand(client, errand):
                return
            passed.add(errand)
