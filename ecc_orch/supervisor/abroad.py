"""The supervisor's way to workers on other hosts. Temporal's SDK is loaded only once there is one."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Literal

from ecc_orch.hosts import require_extra
from ecc_orch.rules.remote import Heard
from ecc_state.records import Remote, Worker

if TYPE_CHECKING:
    from ecc_orch.hosts.following import Following


def act(effect: Literal["dispatch", "bring_home", "collect", "recall"], worker: Worker) -> dict[str, Remote]:
    require_extra()
    from ecc_orch.hosts.sending import bring_home, collect, dispatch, recall

    effects = {"dispatch": dispatch, "bring_home": bring_home, "collect": collect, "recall": recall}
    return {"remote": effects[effect](worker)}


class Listeners:
    def __init__(self, tell: Callable[[Worker, Heard], None]) -> None:
        self._tell = tell
        self._following: Following | None = None

    def follow(self, worker: Worker) -> bool:
        """Keep up with the record. Returns whether it is listened for."""
        if worker.is_away and worker.away.sent and not worker.request:
            require_extra()
            from ecc_orch.hosts.following import Following

            self._following = self._following or Following(self._tell)
            self._following.follow(worker)
            return True
        if self._following:
            self._following.drop(worker.uid)
        return False
