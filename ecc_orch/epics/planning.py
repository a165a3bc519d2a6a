"""Asking an agent for an epic's tasks."""

from collections.abc import Callable

from ecc_orch import requests
from ecc_orch.epics import crew
from ecc_orch.epics.decomposing import Planned
from ecc_orch.epics.epic import Epic
from ecc_orch.pipelines.plan_file import load_graph
from ecc_orch.pipelines.start import pipeline_order
from ecc_orch.plans.repository_defaults import RepositoryDefaults
from ecc_orch.rules.progress import can_go_on_unaided
from ecc_orch.supervisor import client
from ecc_state import workers
from ecc_state.errors import EccError
from ecc_state.store import Row, Store


class AgentPlanner:
    """It asks once, however often the change has to be tried."""

    def __init__(
        self, settings: Row, approve: Callable[[RepositoryDefaults], None], tell: Callable[[str], None]
    ) -> None:
        self._settings = {key: value for key, value in settings.items() if value is not None}
        self._approve, self._tell = approve, tell
        self._answer: list[Planned] | None = None

    def __call__(self, epic: Epic) -> list[Planned]:
        if self._answer is None:
            self._answer = self._ask(epic)
        return self._answer

    def _ask(self, epic: Epic) -> list[Planned]:
        order, loaded = pipeline_order("multi-plan", crew.context_of(epic), self._settings)
        self._approve(loaded.defaults)
        launched = client.launch(crew.without_github(order))
        self._tell(f"Asking for the tasks; `ecc logs -f {launched.session}` follows it.")
        with Store.open() as store:
            started = [workers.get(store, uid) for uid in launched.uids]
            (worker,) = requests.as_they_settle(store, started, lambda one: not can_go_on_unaided(one), client.sync)
            if worker.state != "completed":
                raise EccError(f"the agent made no plan: {worker.reason}", f"see `ecc logs {worker.session_id}`")
            planned = load_graph(worker).plan.workers
            requests.ask(store, [worker], "down")
            requests.await_answers(store, [worker], client.sync)
        places = {str(task.name): place for place, task in enumerate(planned, 1)}
        return [
            (
                task.task.partition("\n")[0],
                task.task.partition("\n")[2],
                [places[str(name)] for name in task.depends_on],
            )
            for task in planned
        ]
