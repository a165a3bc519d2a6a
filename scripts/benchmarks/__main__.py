"""Measure ecc beside its peers, and print Markdown tables. The exit code is 2 if a target was missed."""

import argparse
import pkgutil
import signal
import sys
import time
import traceback
from importlib import import_module
from typing import NoReturn

from scripts.benchmarks import groups
from scripts.benchmarks.machine import describe_machine
from scripts.benchmarks.rows import Growth, Row, tables

GROUPS = {module.name.replace("_", "-"): module.name for module in pkgutil.iter_modules(groups.__path__)}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(1, f"error: {message}\nhint: see `{self.prog} --help`\n")


def main() -> int:
    parser = Parser(prog="scripts/bench", description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"any of {', '.join(GROUPS)}; by default all")
    parser.add_argument("--runs", type=int, default=3, help="how many runs each median is taken from (3)")
    options = parser.parse_args()
    if unknown := [name for name in options.groups if name not in GROUPS]:
        parser.error(f"there is no group {unknown[0]}; there are {', '.join(GROUPS)}")
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # unwinds, so that the workers are ended
    print(f"{describe_machine()} Medians of {options.runs}.\n", flush=True)
    rows: list[Row | Growth] = []
    broken = [name for name in options.groups or GROUPS if not _measure(name, options.runs, rows)]
    print(tables(rows))
    if broken:
        print(f"error: not measured to the end: {', '.join(broken)}", file=sys.stderr)
    return 1 if broken else 2 if any(row.met is False for row in rows) else 0


def _measure(name: str, runs: int, rows: list[Row | Growth]) -> bool:
    """Whether it got to its end. One that does not must not cost the others their figures."""
    print(f"Measuring {name} ...", file=sys.stderr)
    began = time.monotonic()
    try:
        for row in import_module(f"{groups.__name__}.{GROUPS[name]}").measure(runs):
            print("  " + "  ".join(filter(None, row.cells())), file=sys.stderr)
            rows.append(row)
    except Exception:  # noqa: BLE001
        traceback.print_exc()
        return False
    print(f"  That took {time.monotonic() - began:.0f} s.", file=sys.stderr)
    return True


sys.exit(main())
