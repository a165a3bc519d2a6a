"""Reaching the Temporal server, from code that is asynchronous or not."""

import asyncio
import logging
import threading
from collections.abc import Coroutine, Mapping
from concurrent.futures import Future
from datetime import timedelta
from functools import cache
from ipaddress import ip_address
from typing import Any, TypeVar
from urllib.parse import urlsplit

import msgspec
from temporalio.client import Client, WorkflowExecutionDescription, WorkflowFailureError
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.envconfig import ClientConfig
from temporalio.runtime import LoggingConfig, Runtime, TelemetryConfig
from temporalio.service import RPCError, RPCStatusCode, TLSConfig

from ecc_orch.hosts.shapes import WORKFLOW_QUEUE, Errand
from ecc_state.errors import CouldNotLook, EccError

T = TypeVar("T")

PATIENCE = timedelta(seconds=10)
_PAUSES_BEFORE_BELIEVING = (0.5, 1, 2)
_DEFAULT_ADDRESS = "localhost:7233"
_clients: dict[frozenset[tuple[str, str]], Client] = {}


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


@cache
def _quiet_runtime() -> Runtime:
    """The SDK logs every retry, with a traceback for each activity that an outage cuts short."""
    logging.getLogger("temporalio").setLevel(logging.ERROR)
    return Runtime(telemetry=TelemetryConfig(logging=LoggingConfig(filter="off")))


def in_background(work: Coroutine[Any, Any, T]) -> Future[T]:
    return asyncio.run_coroutine_threadsafe(work, _loop())


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    try:
        return in_background(work).result()
    except RPCError as error:
        raise CouldNotLook(f"Temporal: {error.message}", "see that its server is up") from error


async def connect(env: Mapping[str, str]) -> Client:
    """With the `TEMPORAL_*` variables among these."""
    variables = {name: value for name, value in env.items() if name.startswith("TEMPORAL_") and value}
    if (known := frozenset(variables.items())) not in _clients:
        settings = _settings({"TEMPORAL_ADDRESS": _DEFAULT_ADDRESS} | variables)
        try:
            async with asyncio.timeout(PATIENCE.total_seconds()):
                _clients[known] = await Client.connect(**settings, runtime=_quiet_runtime())
        except (RuntimeError, ValueError, TimeoutError) as error:
            raise CouldNotLook(
                f"cannot reach Temporal at {settings['target_host']}: {_cause(error)}",
                "set TEMPORAL_ADDRESS, or start a server with `temporal server start-dev`",
            ) from error
    return _clients[known]


def _cause(error: Exception) -> str:
    """The SDK gives a dump of nested errors, with the telling words last."""
    return next(reversed(str(error).split('"')[1::2]), str(error)) or "it does not answer"


def _settings(variables: dict[str, str]) -> dict[str, Any]:
    try:
        settings = dict(ClientConfig.load_client_connect_config(disable_file=True, override_env_vars=variables))
    except (OSError, RuntimeError, ValueError) as error:
        raise EccError(f"cannot use the TEMPORAL_ variables: {error}") from error
    address, tls = variables["TEMPORAL_ADDRESS"], settings.get("tls")
    known_to_it = settings.get("api_key") or (isinstance(tls, TLSConfig) and tls.client_cert)
    if not (_is_loopback(address) or (tls and known_to_it)):
        raise EccError(
            f"will not use Temporal at {address} without TLS and a credential: whoever reaches it can run commands",
            "set TEMPORAL_API_KEY, or TEMPORAL_TLS_CLIENT_CERT_PATH and TEMPORAL_TLS_CLIENT_KEY_PATH",
        )
    return settings


def _is_loopback(address: str) -> bool:
    try:
        host = urlsplit(address if "//" in address else f"//{address}").hostname or ""
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


async def describe(client: Client, workflow_id: str) -> WorkflowExecutionDescription | None:
    """None if the server knows of none."""
    try:
        return await client.get_workflow_handle(workflow_id).describe(rpc_timeout=PATIENCE)
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:
            raise
        return None


async def describe_task(client: Client, workflow_id: str) -> WorkflowExecutionDescription | None:
    """A server under load can deny a workflow that is running, and on that word a task would be given up."""
    for pause in _PAUSES_BEFORE_BELIEVING:
        if found := await describe(client, workflow_id):
            return found
        await asyncio.sleep(pause)
    return await describe(client, workflow_id)


async def end(client: Client, workflow_id: str) -> None:
    """The server does it alone, so it works with every host gone."""
    try:
        await client.get_workflow_handle(workflow_id).terminate(rpc_timeout=PATIENCE)
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:
            raise


def last_heartbeat(found: WorkflowExecutionDescription, shape: type[T]) -> tuple[T | None, float]:
    """What it said, and when."""
    for pending in found.raw_description.pending_activities:
        for payload in pending.heartbeat_details.payloads:
            return msgspec.json.decode(payload.data, type=shape), pending.last_heartbeat_time.ToMilliseconds() / 1000
    return None, 0


async def run_errand(client: Client, errand: Errand) -> bool:
    """Whether the host did it in time."""
    try:
        await client.execute_workflow(
            "EccErrand",
            msgspec.to_builtins(errand),
            id=f"ecc-errand-{errand.host}-{errand.kind}-{errand.key}-{errand.id}",
            task_queue=WORKFLOW_QUEUE,
            id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
            execution_timeout=PATIENCE,
            rpc_timeout=2 * PATIENCE,
        )
    except WorkflowFailureError:
        return False
    return True
