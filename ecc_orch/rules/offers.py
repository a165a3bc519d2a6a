"""Which actions a dashboard offers for a worker, and why the others are refused or left out."""

from functools import partial
from typing import Literal, get_args

from ecc_orch.rules.graph import is_due_to_merge
from ecc_state.errors import EccError
from ecc_state.records import Worker

Action = Literal["send", "stop", "restart", "merge"]


def has_landed(worker: Worker) -> bool:
    return bool(worker.merged and worker.landings)


def offered(worker: Worker) -> list[Action]:
    return [action for action in get_args(Action) if obstacle(worker, action) is None]


def obstacle(worker: Worker, action: Action) -> EccError | None:
    """Why it would be refused or do nothing, as far as the record tells."""
    return refusal(worker, action) or _pointlessness(worker, action)


def refusal(worker: Worker, action: Action) -> EccError | None:
    """What the commands refuse too."""
    because = partial(_cannot, worker, action)
    match action:
        case "stop" if is_due_to_merge(worker):
            return None
        case "send" | "stop" | "restart" if not worker.standing:
            return because("it has been torn down", "`ecc restore` brings it back")
        case "send" if worker.pipeline:
            return because("it is a pipeline", "`ecc gate revise` takes your words")
        case "send" if not (_is_alive(worker) or worker.spec.adapter):  # an agent gets its messages when it goes on
            return because("its program has ended", "`ecc restart` starts it again")
        case "restart" if worker.pipeline and worker.state == "completed":
            return because("its pipeline has finished", "start another with `ecc orch`")
    return None


def _pointlessness(worker: Worker, action: Action) -> EccError | None:
    because = partial(_cannot, worker, action)
    match action:
        case "stop" if not (_is_alive(worker) or is_due_to_merge(worker)):
            return because(f"it is {worker.state}, and nothing of it is running")
        case "restart" if worker.state == "queued":
            return because("it is queued, and goes on when what it waits for is done")
        case "merge" if worker.state != "completed":
            return because(f"it is {worker.state}, not completed")
        case "merge" if is_due_to_merge(worker):
            return because("it is in the merge queue already")
        case "merge" if has_landed(worker):
            return because("it is merged already")
    return None


def _is_alive(worker: Worker) -> bool:
    return worker.active or worker.pid is not None


def _cannot(worker: Worker, action: Action, reason: str, hint: str | None = None) -> EccError:
    return EccError(f"cannot {'send to' if action == 'send' else action} {worker.id}: {reason}", hint)
