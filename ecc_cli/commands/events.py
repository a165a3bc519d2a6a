"""`ecc events`."""

import json
import sys
from typing import Annotated

import typer

from ecc_cli.arguments import OptionalTarget
from ecc_cli.output import JsonFlag, print_json, print_lines
from ecc_orch.lookup import find_session, one_worker
from ecc_orch.requests import changes
from ecc_orch.supervisor.client import freshen
from ecc_state import events
from ecc_state.store import Row, Store
from ecc_state.text import shorten

_SHOWN = ("request", "activity", "attention", "reason", "pid", "branch", "workers", "merged")


def command(
    target: OptionalTarget = None,
    limit: Annotated[int, typer.Option(min=0, max=10**9, help="How many of the newest to show; 0 for all.")] = 1000,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep printing; JSON is one line each.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Show what has happened, oldest first.

    \b
    Examples:
      ecc events login
      ecc events --follow --json
    """
    with Store.open() as store:
        freshen(store)
        session = find_session(store, target) if target else None
        worker = one_worker(store, target).id if target and not session else None
        found = events.newest(store, session=session, worker=worker, limit=limit or -1)
        if not follow:
            print_json({"events": found}) if as_json else print_lines(map(_line, found) if found else ["No events."])
            return
        seen = found[0]["seq"] - 1 if found else 0
        for _ in changes(store, lambda: freshen(store)):
            for event in events.newest(store, session=session, worker=worker, after=seen):
                print_lines([json.dumps(event) if as_json else _line(event)])
                seen = event["seq"]
            sys.stdout.flush()


def _line(event: Row) -> str:
    detail = event["detail"]
    facts = [f"{key}={shorten(str(detail[key]), 100)}" for key in _SHOWN if detail.get(key)]
    facts += [detail["refusal"]["message"]] if detail.get("refusal") else []
    return "  ".join([event["at"], event["worker"] or event["session"] or "-", event["kind"], *facts])
