"""The supervisor as a process: one per home, from its lock to its exit."""

import fcntl
import gc
import logging
import os
import signal
import sys
import time
from typing import NoReturn

from ecc_orch.system import open_files
from ecc_orch.system.environment import OWNER, for_supervisor
from ecc_state.errors import EccError, explain
from ecc_state.home import ecc_home, private_dir

LOCK_NAME = "supervisor.lock"


def acquire_lock() -> bool:
    """Held until this process ends, however it ends."""
    lock = os.open(private_dir() / LOCK_NAME, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(lock)
        return False
    return True


def leave(why: str) -> NoReturn:
    """There is no tidying up to do: the next supervisor finishes whatever this one had begun."""
    logging.getLogger(__name__).info("leaving: %s", why)
    os._exit(0)


def serve(*, on_demand: bool) -> NoReturn:
    """Call with the lock held."""
    _log_to_stderr()
    home = str(ecc_home())
    environment = for_supervisor(os.environ) | {"ECC_HOME": home, OWNER: f"supervisor:{home}"}
    started_with = dict(os.environ)
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(home)
    open_files.allow_many()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda number, _: leave(signal.Signals(number).name))
    logging.getLogger(__name__).info("supervisor %d started with %s", os.getpid(), sys.executable)

    gc.disable()  # importing makes no garbage, and a launch is waiting
    from ecc_orch.supervisor.service import Service

    gc.freeze()
    gc.enable()
    try:
        service = Service(on_demand=on_demand, started_with=started_with)
    except (EccError, OSError) as error:
        sys.exit(f"error: {explain(error).with_hint}")
    service.run()


def _log_to_stderr() -> None:
    logging.raiseExceptions = False  # on a full disk, a line that cannot be written is dropped
    logging.Formatter.converter = time.gmtime
    logging.basicConfig(format="%(asctime)sZ %(levelname)s %(message)s", datefmt="%Y-%m-%dT%H:%M:%S")
    logging.getLogger("ecc_orch").setLevel(logging.INFO)
