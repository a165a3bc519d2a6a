"""The table of workers that `ps`, `wait` and `run` print."""

import time

from ecc_cli.output import paint, print_json, table
from ecc_orch.views.workers import by_need, describe, parting_lines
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
    header, *rows = table([("WORKER", "STATE", "NEEDS", "TIME", "DETAIL"), *map(_row, found)])
    lines = [header]
    for worker, row in zip(found, rows, strict=True):
        lines.append(paint(row, _COLOURS.get(worker.state) or ("yellow" if worker.attention else None)))
        lines += [f"    | {one_line(shorten(line, 150))}" for line in parting_lines(worker)[-3:] if worker.standing]
    return "\n".join(lines)


def _row(worker: Worker) -> tuple[str, ...]:
    detail = worker.reason or (worker.report and worker.report.summary) or worker.activity or ""
    return (
        worker.id,
        worker.state + ("" if worker.standing else " (torn down)"),
        worker.attention or "-",
        _elapsed(worker),
        shorten(" ".join(detail.split()), 120),
    )


def _elapsed(worker: Worker) -> str:
    if worker.started_at is None:
        return "-"
    seconds = max(0, int((epoch(worker.ended_at) if worker.ended_at else time.time()) - epoch(worker.started_at)))
    minutes = seconds // 60
    return f"{seconds}s" if not minutes else f"{minutes}m" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02}m"
