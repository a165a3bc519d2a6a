"""The periodic passes."""

import logging
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime

from apscheduler.schedulers.background import BackgroundScheduler

from ecc_state.errors import EccError, explain

log = logging.getLogger(__name__)


def run_periodically(passes: dict[Callable[[], None], float]) -> None:
    """Each pass runs now, then at its interval in seconds. After a sleep it catches up with a single run."""
    logging.getLogger("apscheduler").setLevel(logging.ERROR)  # or it warns each time that a slow pass makes it skip one
    defaults = {"misfire_grace_time": None, "coalesce": True, "max_instances": 1}
    scheduler = BackgroundScheduler(timezone=UTC, job_defaults=defaults)
    for run, seconds in passes.items():
        scheduler.add_job(_guarded, "interval", (run,), seconds=seconds, next_run_time=datetime.now(UTC))
    scheduler.start()
    threading.Thread(target=_follow_the_clock_back, args=(scheduler, min(passes.values())), daemon=True).start()


def _guarded(run: Callable[[], None]) -> None:
    try:
        run()
    except (EccError, OSError) as error:  # such as a full disk, which is no fault of ours
        log.error("%s", explain(error).message)


def _follow_the_clock_back(scheduler: BackgroundScheduler, seconds: float) -> None:
    """APScheduler goes by the time of day. Set back an hour, it would run nothing for an hour."""
    while True:
        time.sleep(seconds)
        for job in scheduler.get_jobs():
            if job.next_run_time - (now := datetime.now(UTC)) > job.trigger.interval:
                job.modify(next_run_time=now)
