"""What a command hands over to have a plan launched."""

import os

from msgspec import Struct

from ecc_orch.plans.plan import Plan
from ecc_orch.system.environment import inheritable, tmux_socket


class Order(Struct, frozen=True):
    plan: Plan
    folder: str
    env: dict[str, str]
    tmux_socket: str
    run: str  # lets a repeated order be recognised
    numbered: bool = False  # name the session run-1, run-2, ... if the plan does not name it


class Launched(Struct, frozen=True):
    session: str
    uids: list[str]
    doubtful: list[str] = []  # their program seems to be missing, so they are likely to fail at once


def order_from_here(plan: Plan, *, numbered: bool = False) -> Order:
    return Order(plan, os.getcwd(), inheritable(os.environ), tmux_socket(), new_id(), numbered)


def new_id() -> str:
    return os.urandom(6).hex()
