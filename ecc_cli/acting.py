"""Having the supervisor do something, and following its progress."""

import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import typer

from ecc_cli.output import note, print_error, print_lines
from ecc_orch import requests
from ecc_orch.launch.order import Order
from ecc_orch.output_log import last_lines
from ecc_orch.rules.progress import is_on_its_way
from ecc_orch.supervisor import client
from ecc_state import workers
from ecc_state.errors import EccError
from ecc_state.records import Request, Worker
from ecc_state.store import Store

_DOUBT_SECONDS = 2
_NOT_RUNNABLE = (126, 127)


@contextmanager
def reassuring() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        note("Interrupted. The supervisor carries on with it; see `ecc ps`.")
        raise


def carry_out(
    store: Store, chosen: list[Worker], request: Request, tell: Callable[[Worker], str] | None
) -> list[Worker]:
    """Make the request and wait for it. Exits 1 once all are answered if any was refused."""
    requests.ask(store, chosen, request)
    with reassuring():
        answered = requests.await_answers(store, chosen, client.sync) if chosen else []
    if tell and (done := [tell(worker) for worker in answered if not worker.refusal]):
        print_lines(done)
    refusals = [error for worker in answered if (error := requests.refusal_error(worker, request))]
    for refusal in refusals:
        print_error(refusal)
    if refusals:
        raise typer.Exit(1)
    return answered


def launch(order: Order) -> tuple[list[Worker], bool]:
    """Returns the workers once all that can start have, and whether that was all of them."""
    launched = client.launch(order)
    with Store.open() as store, reassuring():
        chosen = [workers.get(store, uid) for uid in launched.uids]
        all_started = follow_start(store, chosen, launched.doubtful)
        return [workers.get(store, uid) for uid in launched.uids], all_started


def follow_start(store: Store, chosen: list[Worker], doubtful: list[str]) -> bool:
    started = requests.as_they_settle(store, chosen, lambda worker: not is_on_its_way(worker), client.sync)
    for number, worker in enumerate(started, 1):
        how = "started" if worker.started_at else "sent" if worker.away.sent else worker.state
        note(f"[{number}/{len(chosen)}] {worker.id} {how}")
    suspects = [worker for worker in chosen if worker.uid in doubtful]
    list(requests.as_they_settle(store, suspects, lambda worker: not worker.active, client.sync, _DOUBT_SECONDS))
    latest = [workers.get(store, worker.uid) for worker in chosen]
    unstarted = [
        worker for worker in latest if not (worker.started_at or worker.active) or worker.exit_code in _NOT_RUNNABLE
    ]
    for worker in unstarted:
        said = "".join(f" ({line})" for line in last_lines(worker, 1))
        name = shlex.quote(worker.id)
        hint = f"once that is fixed, `ecc restart {name}` tries again; `ecc down {name}` removes it"
        print_error(EccError(f"{worker.id} could not start: {worker.reason or worker.state}{said}", hint))
    return not unstarted
