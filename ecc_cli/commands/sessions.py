"""`ecc sessions`."""

from collections.abc import Callable, Iterator
from typing import Annotated, Any

import typer

from ecc_cli.output import JsonFlag, print_json, print_lines
from ecc_cli.stores import DbOption, open_store
from ecc_orch.views import sessions
from ecc_state.store import Row

UNKNOWN = "(unknown)"


def command(
    session_id: Annotated[str | None, typer.Argument(metavar="[SESSION]", help="Show this one in full.")] = None,
    db: DbOption = None,
    limit: Annotated[int, typer.Option(min=1, max=10**9, help="How many of the newest to list.")] = 10,
    as_json: JsonFlag = False,
) -> None:
    """List recent sessions, or show one with its workers, skill runs and decisions.

    \b
    Examples:
      ecc sessions
      ecc sessions login --json
    """
    with open_store(db, shows_workers=True) as store:
        document = sessions.detail(store, session_id) if session_id else sessions.listing(store, limit)
    if as_json:
        print_json(document)
    else:
        print_lines(_detail(document) if session_id else _listing(document))


def _where_and_when(session: Row) -> list[str]:
    return [
        f"Repo: {session['repoRoot'] or UNKNOWN}",
        f"Started: {session['startedAt'] or UNKNOWN}",
        f"Ended: {session['endedAt'] or '(active)'}",
        *([f"Tokens: {session['tokens']} ({session['cost']})"] if session.get("tokens") else []),
    ]


def _listing(document: Row) -> Iterator[str]:
    yield from ("Recent sessions:", "")
    if not document["sessions"]:
        yield "No sessions found."
        return
    for session in document["sessions"]:
        yield f"- {session['id']} [{session['harness']}/{session['adapterId']}] {session['state']}"
        yield from (f"  {line}" for line in (*_where_and_when(session), f"Workers: {session['workerCount']}"))
    yield from ("", f"Total sessions: {document['totalCount']}")


def _detail(document: Row) -> Iterator[str]:
    session = document["session"]
    yield f"Session: {session['id']}"
    yield f"Harness: {session['harness']}"
    yield f"Adapter: {session['adapterId']}"
    yield f"State: {session['state']}"
    yield from _where_and_when(session)
    yield from _section("Workers", document["workers"], _worker)
    yield from _section("Skill runs", document["skillRuns"], _skill_run)
    yield from _section("Decisions", document["decisions"], _decision)


def _section(title: str, items: list[Any], lines: Callable[[Any], list[str]]) -> Iterator[str]:
    yield from ("", f"{title}: {len(items)}")
    for first, *rest in map(lines, items) if items else [["none"]]:
        yield f"  - {first}"
        yield from (f"    {line}" for line in rest)


def _worker(listed: object) -> list[str]:
    worker = listed if isinstance(listed, dict) else {}
    return [
        f"{worker.get('id') or worker.get('label') or UNKNOWN} {worker.get('state') or 'unknown'}",
        f"Branch: {worker.get('branch') or UNKNOWN}",
        f"Worktree: {worker.get('worktree') or UNKNOWN}",
        *([f"Reason: {worker['reason']}"] if worker.get("reason") else []),
        *(f"| {line}" for line in worker.get("lastLines") or []),
    ]


def _skill_run(run: Row) -> list[str]:
    return [
        f"{run['id']} {run['outcome']} {run['skillId']}@{run['skillVersion']}",
        f"Task: {run['taskDescription']}",
        f"Duration: {UNKNOWN if run['durationMs'] is None else run['durationMs']} ms",
    ]


def _decision(decision: Row) -> list[str]:
    return [
        f"{decision['id']} {decision['status']}",
        f"Title: {decision['title']}",
        f"Alternatives: {', '.join(map(str, decision['alternatives'] or [])) or '(none)'}",
    ]
