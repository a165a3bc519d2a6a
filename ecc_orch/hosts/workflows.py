"""The workflows. Hosts run them, so the operator's machine may sleep.

News travels in heartbeats and messages in workflows of their own. Neither enters a task's history, nor does an
activity's retry, so that history is as short after a week as after a minute.
"""

from datetime import timedelta
from typing import Any

import msgspec
from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, CancelledError

from ecc_orch.hosts.shapes import ANY_HOST_QUEUE, Consignment, News, queue_of

Document = dict[str, Any]

_SOON = RetryPolicy(initial_interval=timedelta(seconds=1), backoff_coefficient=1)
_BRIEF, _UNLIMITED = timedelta(seconds=10), timedelta(days=3650)
PRESENCE_TIMEOUT = timedelta(seconds=20)


@workflow.defn(name="EccTask")
class Task:
    @workflow.run
    async def run(self, given: Document) -> Document:
        task = msgspec.convert(given, Consignment)
        host, anywhere = str(task.spec.host), task.spec.host == "any"
        patience = timedelta(seconds=task.spec.host_timeout_seconds)
        if anywhere:
            host = await workflow.execute_activity(
                "reserve",
                task.key,
                activity_id=f"{task.turn}-reserve",
                task_queue=ANY_HOST_QUEUE,
                start_to_close_timeout=_BRIEF,
                retry_policy=_SOON,
            )
        try:
            # After a silence it is offered to the same host again, whose worker may well have carried on.
            news: Document = await workflow.execute_activity(
                "carry",
                given,
                activity_id=f"{task.turn}-carry",
                task_queue=queue_of(host),
                heartbeat_timeout=patience,
                schedule_to_start_timeout=patience if anywhere else None,
                start_to_close_timeout=_UNLIMITED,
                retry_policy=_SOON,
            )
        except ActivityError as error:
            if isinstance(error.cause, CancelledError):
                raise
            lost = f"its host, {host}, was lost"
            news = msgspec.to_builtins(
                News(host=host, turn=task.turn, final=True, state="interrupted", attention="interrupted", reason=lost)
            )
        if news["state"] == "interrupted" and task.turn <= task.spec.restarts:
            workflow.continue_as_new(given | {"turn": task.turn + 1})
        return news


@workflow.defn(name="EccErrand")
class Errand:
    @workflow.run
    async def run(self, given: Document) -> None:
        await workflow.execute_activity(
            "errand", given, task_queue=queue_of(given["host"]), start_to_close_timeout=_BRIEF, retry_policy=_SOON
        )


@workflow.defn(name="EccHost")
class Host:
    """Its activity's heartbeats are the host's entry in the list."""

    @workflow.run
    async def run(self, name: str) -> None:
        await workflow.execute_activity(
            "be_present",
            task_queue=queue_of(name),
            heartbeat_timeout=PRESENCE_TIMEOUT,
            start_to_close_timeout=_UNLIMITED,
            retry_policy=_SOON,
        )
