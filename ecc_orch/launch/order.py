"""What a command hands over to have a plan launched."""

import os

from msgspec import Struct

from ecc_orch.plans.plan import Assignment, Loaded, Plan, assignments
from ecc_orch.system.environment import inheritable, tmux_socket
from ecc_state.missions import Mission
from ecc_state.pipelines import Pipeline
from ecc_state.records import MissionTerms


class Order(Struct, frozen=True):
    plan: Plan
    agents: dict[str, str]
    folder: str
    env: dict[str, str]
    tmux_socket: str
    run: str  # lets a repeated order be recognised
    numbered: bool = False  # name the session run-1, run-2, ... if the plan does not name it
    add: bool = False  # to a session that is up
    pipeline: Pipeline | None = None  # for the plan's one worker
    missions: dict[str, Mission] = {}  # by the name of the worker for each
    mission_places: int = 0
    without_github: bool = False  # see Spec

    def uid(self, position: int) -> str:
        """Of the worker at that place in the plan; the same if the order is repeated."""
        return f"{self.run[:8]}{position:04x}"

    def assignments(self) -> list[Assignment]:
        return assignments(self.plan, self.agents)

    def terms(self, name: str) -> MissionTerms | None:
        mission = self.missions.get(name)
        return MissionTerms(mission.id, mission.priority, self.mission_places) if mission else None


class Launched(Struct, frozen=True):
    session: str
    uids: list[str]
    doubtful: list[str] = []  # their program seems to be missing, so they are likely to fail at once


def order_from_here(loaded: Loaded, *, numbered: bool = False, add: bool = False) -> Order:
    return Order(
        loaded.plan, loaded.agents, os.getcwd(), inheritable(os.environ), tmux_socket(), new_id(), numbered, add
    )


def new_id() -> str:
    return os.urandom(6).hex()
