"""The table of workers that `ps`, `wait` and `run` print."""

import time
from collections import Counter

from ecc_cli.output import paint, print_json, table
from ecc_orch.views.workers import by_need, describe, detail_of, parting_lines, warning
from ecc_state.clock import epoch
from ecc_state.records import Worker
from ecc_state.text import one_line, shorten

_COLOURS = {"failed": "red", "interrupted": "red", "completed": "green"}


def print_workers(found: list[Worker], *, as_json: bool) -> None:
    if as_json:
        print_json({"workers": [describe(worker) for worker in by_need(found)]})
    else:
        print(worker_table(found))


def worker_table(found: list[Worker]) -> str:
    if not found:
        return 'No workers. Start some with `ecc run --agent claude "task"`.'
    found = by_need(found)
    header, *rows = table([("WORKER", "STATE", "NEEDS", "TIME", "TOKENS", "COST", "DETAIL"), *map(worker_row, found)])
    lines = [header]
    for worker, row in zip(found, rows, strict=True):
        lines.append(paint(row, _COLOURS.get(worker.state) or ("yellow" if worker.attention else None)))
        lines += [f"    | {one_line(shorten(line, 150))}" for line in parting_lines(worker)[-3:] if worker.standing]
        lines += [f"    warning: {text}" for text in [warning(worker)] if text]
    return "\n".join(lines)


def worker_row(worker: Worker) -> tuple[str, ...]:
    shown = describe(worker)
    return (
        worker.id,
        worker.state
        + (", merged" if worker.merged and worker.landings else "")
        + ("" if worker.standing else " (torn down)"),
        shown["attention"] or "-",
        _elapsed(worker),
        _count(shown["tokens"]),
        shown["cost"] or "-",
        shorten(detail_of(worker), 120),
    )


def _count(tokens: int | None) -> str:
    if tokens is None:
        return "-"
    return f"{tokens / 1e6:.1f}M" if tokens >= 999_500 else f"{tokens / 1e3:.0f}k" if tokens >= 10_000 else str(tokens)


def status_line(found: list[Worker]) -> str:
    """Counts only, so that it is safe in a tmux format. Empty when there are no workers."""
    counts = Counter(
        "need you" if w.attention else "busy" if w.active else "done" if w.state == "completed" else "stopped"
        for w in found
    )
    return " · ".join(f"{counts[kind]} {kind}" for kind in ("need you", "busy", "done", "stopped") if counts[kind])


def _elapsed(worker: Worker) -> str:
    if worker.started_at is None:
        return "-"
    seconds = max(0, int((epoch(worker.ended_at) if worker.ended_at else time.time()) - epoch(worker.started_at)))
    minutes = seconds // 60
    return f"{seconds}s" if not minutes else f"{minutes}m" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02}m"
