"""Puts the supervisor together: the loop, the socket for commands, and the periodic passes."""

import os
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn

import msgspec

from ecc_orch.config import load_config
from ecc_orch.landing.forecast import Forecast
from ecc_orch.launch.accept import accept
from ecc_orch.launch.order import Order
from ecc_orch.launch.pane import install_shim
from ecc_orch.output_log import rotate_if_large
from ecc_orch.redaction import redact_lightly
from ecc_orch.supervisor.epics import EpicRefresh
from ecc_orch.supervisor.health import HealthPass
from ecc_orch.supervisor.loop import SWEEP_SECONDS, Loop
from ecc_orch.supervisor.process import LOCK_NAME, leave
from ecc_orch.supervisor.reaching import log_path
from ecc_orch.supervisor.server import Server
from ecc_orch.system.environment import tmux_socket
from ecc_orch.system.tmux import tmux_at
from ecc_orch.worker_files import WorkerFiles
from ecc_orch.worktrees import shared_pack, spare_pool
from ecc_orch.worktrees.ownership import delete_tree
from ecc_orch.worktrees.purge import purge
from ecc_state import __version__, workers
from ecc_state.clock import now_iso
from ecc_state.home import ecc_home, private_dir
from ecc_state.store import Store

_LAUNCH_SECONDS = 3
_TRIM_SECONDS = 3600


class Service:
    def __init__(self, *, on_demand: bool, started_with: Mapping[str, str]) -> None:
        self._on_demand = on_demand
        self._settings = load_config().supervisor
        self._started_at = now_iso()
        self._needed_at = time.monotonic()
        self._lock_file = (ecc_home() / LOCK_NAME).stat()
        self._loop = Loop(self._settings)
        self._health = HealthPass(self._settings, self._loop.take_health)
        self._forecast = Forecast()
        self._epics = EpicRefresh()
        self._epics.learn(started_with)
        install_shim()
        shared_pack.drop_leftovers()
        spare_pool.drop_leftovers()
        _drop_unrecorded_environments()
        self._server = Server(
            {
                "launch": self._launch,
                "sync": self._sync,
                "gc": self._gc,
                "forecast": self._forecast.refresh,
                "github": self._epics.learn,
            },
            self._status,
        )

    def run(self) -> NoReturn:
        threading.Thread(target=self._server.serve_forever, args=(None,), daemon=True).start()
        # A little later, so that loading the scheduler does not hold up the command that started us.
        threading.Timer(0.5, self._schedule).start()
        self._loop.run()

    def _schedule(self) -> None:
        deadline = time.monotonic() + _LAUNCH_SECONDS
        while self._loop.is_checking_out() and time.monotonic() < deadline:
            time.sleep(0.1)
        from ecc_orch.supervisor.schedule import run_periodically

        # These load libraries and compile patterns, so that the next launch need not.
        tmux_at(tmux_socket())
        redact_lightly("")
        sweep_seconds = min(SWEEP_SECONDS, self._settings.idle_exit_seconds)
        interval = self._settings.health_interval_seconds
        run_periodically(
            {
                self._health.run: interval,
                self._forecast.keep_current: interval,
                self._sweep: sweep_seconds,
                self._epics.run: self._settings.epic_refresh_seconds,
                lambda: spare_pool.trim(load_config().spares): _TRIM_SECONDS,
            }
        )

    def _sweep(self) -> None:
        lock = ecc_home() / LOCK_NAME
        if not (lock.exists() and os.path.samestat(lock.stat(), self._lock_file)):
            leave("the home was removed")
        self._loop.sync()
        shared_pack.drop_unused()
        with Store.open() as store:
            unfinished = workers.unfinished(store)
        for log in (log_path(), *(WorkerFiles(worker.uid).log for worker in unfinished)):
            rotate_if_large(log)
        if unfinished or self._server.busy:
            self._needed_at = time.monotonic()
        idle_for = time.monotonic() - max(self._needed_at, self._server.called_at)
        if self._on_demand and idle_for > self._settings.idle_exit_seconds:
            leave("nothing to supervise")

    def _status(self) -> dict[str, Any]:
        return {
            "pid": os.getpid(),
            "version": __version__,
            "startedAt": self._started_at,
            "onDemand": self._on_demand,
            "lastHealthPassAt": self._health.finished_at,
        }

    def _sync(self, uids: list[str] | None) -> None:
        self._loop.sync(uids)
        self._loop.require_deaths_recorded()

    def _launch(self, order: object) -> object:
        with Store.open() as store:
            launched = accept(store, msgspec.convert(order, Order), self._loop.sync)
        self._loop.sync(launched.uids)
        return msgspec.to_builtins(launched)

    def _gc(self, options: dict[str, Any]) -> object:
        with Store.open() as store:
            return msgspec.to_builtins(purge(store, **options))


def _drop_unrecorded_environments() -> None:
    """A supervisor that died while taking an order left variables, and perhaps secrets, that no worker owns."""
    with Store.open() as store:
        for folder in map(Path, os.scandir(private_dir("workers"))):
            contents = list(folder.iterdir()) if folder.is_dir() else None
            only_variables = contents is not None and all(
                f.name in ("environment", "task") or f.suffix == ".tmp" for f in contents
            )
            if only_variables and workers.find(store, folder.name) is None:
                delete_tree(folder)
