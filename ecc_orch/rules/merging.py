"""What becomes of a worker whose merge was tried."""

from msgspec.structs import replace

from ecc_orch.rules.steps import Step
from ecc_state.errors import EccError
from ecc_state.records import Refusal, Request, Worker

_NOT_MERGED = "not merged: "


def why_held_back(worker: Worker) -> str | None:
    """This outlasts a teardown, after which `merged` speaks only of its commits."""
    reason = worker.reason or ""
    return reason.removeprefix(_NOT_MERGED) if reason.startswith(_NOT_MERGED) else None


def called_off(request: Request) -> EccError:
    return EccError(f"its merge was called off by `ecc {request}`")


def was_called_off_by_a_stop(worker: Worker) -> bool:
    return why_held_back(worker) == called_off("stop").message


def can_be_handed_back(worker: Worker) -> bool:
    return bool(worker.spec.adapter) and worker.standing and not worker.pipeline


def landed(worker: Worker) -> Step:
    cleared = {"attention": None, "reason": None} if worker.attention == "conflict" or why_held_back(worker) else {}
    return Step("merged", {"merge_order": None, "merged": True, "conflicts": ()} | cleared)


def held_back(worker: Worker, error: EccError, advice: str | None = None) -> Step:
    """With `advice` its agent may be asked to mend it. It is then merged when it has reported again."""
    order, refusal = worker.merge_order, Refusal(error.message, error.hint)
    if advice and order and order.hand_backs and can_be_handed_back(worker):
        again = {"merge_order": replace(order, hand_backs=order.hand_backs - 1), "check_failures": 0}
        return Step("handed-back", again | {"refusal": refusal, "attention": None, "reason": None}, sends=advice)
    shown = {"reason": _NOT_MERGED + error.message} | ({"attention": "conflict"} if worker.standing else {})
    return Step("held-back", {"merge_order": None, "refusal": refusal, "merged": False} | shown)
