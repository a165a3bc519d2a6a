"""The periodic passes."""

from collections.abc import Callable
from datetime import UTC, datetime

from apscheduler.schedulers.background import BackgroundScheduler


def run_periodically(passes: dict[Callable[[], None], float]) -> None:
    """Each pass runs now, then at its interval in seconds. After a sleep it catches up with a single run."""
    defaults = {"misfire_grace_time": None, "coalesce": True, "max_instances": 1}
    scheduler = BackgroundScheduler(timezone=UTC, job_defaults=defaults)
    for run, seconds in passes.items():
        scheduler.add_job(run, "interval", seconds=seconds, next_run_time=datetime.now(UTC))
    scheduler.start()
