"""Arguments that several commands take."""

from collections.abc import Callable
from typing import Annotated

import typer

from ecc_orch.lookup import select
from ecc_orch.rules.graph import is_in_play
from ecc_state import workers
from ecc_state.errors import EccError
from ecc_state.records import Worker
from ecc_state.store import Store


def _complete(incomplete: str) -> list[str]:
    with Store.open() as store:
        known = {name for worker in workers.standing(store) for name in (worker.id, worker.session_id)}
    return sorted(name for name in known if name.startswith(incomplete))


WorkerName = Annotated[
    str, typer.Argument(metavar="WORKER", help="SESSION/NAME, or NAME if it is unique.", autocompletion=_complete)
]
OptionalTarget = Annotated[
    str | None, typer.Argument(metavar="[SESSION|WORKER]", help="Only this one.", autocompletion=_complete)
]
Targets = Annotated[
    list[str] | None, typer.Argument(metavar="[SESSION|WORKER]...", help="What to act on.", autocompletion=_complete)
]
AllFlag = Annotated[bool, typer.Option("--all", help="Every worker of every session.")]


def targeted(
    store: Store, names: list[str] | None, everything: bool, wanted: Callable[[Worker], bool] = lambda _: True
) -> list[Worker]:
    """`wanted` narrows down a session or `--all`, but not a worker that was named."""
    if names and everything:
        raise EccError("--all cannot be combined with names")
    if not (names or everything):
        raise EccError("name a session or a worker, or pass --all", "`ecc ps` lists them")
    return select(store, names, wanted) if names else list(filter(wanted, workers.standing(store)))


def targeted_in_play(store: Store, names: list[str] | None, everything: bool) -> list[Worker]:
    chosen = workers.watched(store) if everything and not names else targeted(store, names, everything)
    return list(filter(is_in_play, chosen))
