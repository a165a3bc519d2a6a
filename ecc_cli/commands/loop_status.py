"""`ecc loop-status`."""

import itertools
import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from ecc_cli.output import JsonFlag, as_json, note, print_json, print_lines
from ecc_orch.rules.loop_health import Limits
from ecc_orch.transcripts.loop_report import Document, build_report, exit_code
from ecc_orch.transcripts.loop_snapshots import snapshot_files
from ecc_state.clock import epoch, iso
from ecc_state.errors import EccError, explain
from ecc_state.files import write_atomically

_DEFAULTS = Limits()
_LARGEST = 1e9


def _positive(value: float) -> float:
    if not 0 < value <= _LARGEST:
        raise typer.BadParameter(f"must be a positive number, at most {_LARGEST:,.0f}")
    return value


def command(
    as_document: JsonFlag = False,
    home: Annotated[Path | None, typer.Option(help="Scan this home folder instead of yours.")] = None,
    transcript: Annotated[
        list[Path] | None, typer.Option(readable=False, help="Inspect this file instead of scanning. Repeatable.")
    ] = None,
    limit: Annotated[int, typer.Option(min=1, help="How many of the newest transcripts to inspect.")] = 10,
    bash_timeout_seconds: Annotated[
        float, typer.Option(callback=_positive, help="How long any tool call may go without a result.")
    ] = _DEFAULTS.tool_timeout_seconds,
    wake_grace_multiplier: Annotated[
        float, typer.Option(callback=_positive, help="A wake-up is overdue after this many times its wait.")
    ] = _DEFAULTS.wake_grace_multiplier,
    now: Annotated[str, typer.Option(help="The time to judge at: ISO 8601, epoch milliseconds, or `now`.")] = "now",
    use_exit_code: Annotated[
        bool, typer.Option("--exit-code", help="Exit 2 on any signal, else 1 if a file could not be read.")
    ] = False,
    watch: Annotated[bool, typer.Option("--watch", help="Refresh until interrupted; JSON is one line each.")] = False,
    watch_count: Annotated[int | None, typer.Option(min=1, help="With --watch: how many refreshes.")] = None,
    watch_interval_seconds: Annotated[float, typer.Option(callback=_positive, help="Time between refreshes.")] = 5,
    write_dir: Annotated[Path | None, typer.Option(help="Also write index.json and a file per session here.")] = None,
) -> None:
    """Find Claude Code conversations that are stuck or going round in circles.

    \b
    Examples:
      ecc loop-status
      ecc loop-status --transcript session.jsonl --json --exit-code
      ecc loop-status --watch --write-dir status/
    """
    if use_exit_code and watch and watch_count is None:
        raise EccError("--exit-code with --watch requires --watch-count", "without a count the command never exits")
    limits = Limits(bash_timeout_seconds, wake_grace_multiplier)
    refreshes = watch_count if watch else 1
    worst = 0
    for refresh in itertools.count(1):
        report = build_report(home, transcript or [], limit, limits, _moment(now))
        if write_dir:
            _write_snapshots(report, write_dir)
        if not as_document:
            print_lines([*([""] if refresh > 1 else []), *_lines(report)])
        elif watch:
            print(json.dumps(report, ensure_ascii=False, separators=(",", ":")))
        else:
            print_json(report)
        sys.stdout.flush()
        worst = max(worst, exit_code(report))
        if refresh == refreshes:
            break
        time.sleep(watch_interval_seconds)
    raise typer.Exit(worst if use_exit_code else 0)


def _moment(text: str) -> float:
    if text == "now":
        return time.time()
    try:
        # As in ECC, a bare date is midnight UTC, though a time without a zone is local.
        is_date = len(text) == len("2025-01-15") and text[4] == "-"
        seconds = int(text) / 1000 if text.isdigit() else epoch(f"{text}T00:00Z" if is_date else text)
        iso(seconds)
    except (ValueError, OverflowError, OSError):
        hint = "give ISO 8601 (2025-01-15T10:30:00Z), epoch milliseconds, or `now`"
        raise EccError(f"--now must be a valid timestamp, not {text!r}", hint) from None
    return seconds


def _write_snapshots(report: Document, folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path, document in snapshot_files(report, folder):
            write_atomically(path, f"{as_json(document)}\n".encode(errors="backslashreplace"), mode=0o666)
    except OSError as error:
        note(f"warning: could not write status snapshots: {explain(error).message}")


def _lines(report: Document) -> Iterator[str]:
    yield f"ECC loop status ({report['generatedAt']})"
    for session in report["sessions"]:
        yield f"- {session['sessionId']} [{session['state']}] {session['transcriptPath']}"
        yield f"  last event: {session['lastEventAt'] or 'unknown'}; events: {session['eventCount']}"
        yield f"  signals: {', '.join(signal['type'] for signal in session['signals']) or 'none'}"
        yield f"  action: {session['recommendedAction']}"
    if report["errors"]:
        if not report["sessions"]:
            yield "No readable Claude transcript JSONL files were found."
        yield "Skipped transcript errors:"
        yield from (f"  - {error['transcriptPath']}: {error['message']}" for error in report["errors"])
    elif not report["sessions"]:
        yield f"No Claude transcript JSONL files found under {report['source']['transcriptRoot']}."
