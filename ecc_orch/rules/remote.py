"""The next step for a worker that is away on another host. There it is an ordinary worker, under the ordinary rules."""

from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ecc_orch.hosts.shapes import News
from ecc_orch.rules.steps import Step, ended
from ecc_state.clock import iso
from ecc_state.errors import EccError
from ecc_state.records import Worker
from ecc_state.text import listed


class Heard(Struct, frozen=True):
    news: News | None = None  # the last that came
    doubt: str | None = None  # why it may be out of date
    alarming: bool = False


def record_news(worker: Worker, heard: Heard, now: float) -> Step | None:
    """It has no effect, so that news still shows while the git remote is out of reach."""
    news, remote = heard.news, worker.away
    wanted: dict[str, Any] = {}
    if news:
        turn = max(news.turn, remote.turn)
        restarts = max(remote.restarts, turn - 1 + news.restarts)
        left = news.withheld and f"left on {news.host}, and saved there: {listed(news.withheld)}"
        known = replace(remote, turn=turn, restarts=restarts, announced=news.snapshot, withheld=left or None)
        wanted = {
            "remote": replace(
                known, host=news.host or (remote.host if news.final else None), whereabouts=news.whereabouts
            ),
            "restarts": worker.restarts + restarts - remote.restarts,
            "usage": worker.usage | news.usage,
        }
        if news.state in ("running", "completed") or news.snapshot:  # it may have run and ended between two looks
            wanted |= {"state": "running", "started_at": worker.started_at or iso(now)}
        if not news.final:
            wanted |= _standing(worker, news)
    wanted |= _misgivings(worker, heard, now)
    changes = {key: value for key, value in wanted.items() if getattr(worker, key) != value}
    delivered = tuple(message.id for message in worker.inbox if news and message.id in news.delivered)
    if not (changes or delivered):
        return None
    return Step(changes.get("state") or ("delivered" if delivered else "activity"), changes, delivers=delivered)


def _standing(worker: Worker, news: News) -> dict[str, Any]:
    awaited = "a host" if worker.spec.host == "any" else f"the host {worker.spec.host}"
    reason = news.reason if news.host else f"waiting for {awaited}"
    # Its ending counts only once its work is home.
    if news.state not in ("starting", "running"):
        return {"activity": None, "attention": None, "reason": reason}
    return {"state": news.state, "activity": news.activity, "attention": news.attention, "reason": reason}


def _misgivings(worker: Worker, heard: Heard, now: float) -> dict[str, Any]:
    remote = worker.away
    lasting = remote.troubled_at is not None and now - remote.troubled_at > worker.spec.host_timeout_seconds
    if not (reason := remote.trouble or heard.doubt):
        return {}
    return {"reason": reason, "activity": None, "attention": "stuck" if lasting or heard.alarming else None}


def next_effect(worker: Worker, heard: Heard, now: float) -> Step | None:
    news, remote = heard.news, worker.away
    if not remote.sent:
        return Step("dispatched", {"attention": None, "reason": None}, "dispatch")
    if news and news.final:
        return _ending(worker, news, now)
    if remote.announced not in (None, remote.sought) or remote.trouble:
        return Step("snapshot", effect="bring_home")
    return None


def _ending(worker: Worker, news: News, now: float) -> Step:
    order = worker.merge_order or (worker.spec.auto_merge if news.state == "completed" else None)
    attention, reason = news.attention, news.reason
    if order and news.withheld and news.state == "completed":
        order, attention, reason = None, "conflict", "not merged: some of its files stayed on its host"
    outcome = {"attention": attention, "exit_code": news.exit_code, "report": news.report}
    return ended(news.state, now, reason, "collect", merge_order=order, **outcome)


def after_trouble(worker: Worker, error: EccError, now: float) -> Step | None:
    """It is tried again for as long as it takes. Its host goes on meanwhile."""
    remote = worker.away
    if remote.trouble:
        return None
    return Step("delayed", {"remote": replace(remote, trouble=error.message, troubled_at=now), "reason": error.message})
