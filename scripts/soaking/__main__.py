"""Keep ecc busy while things break, then check that nothing was lost or done twice. Exits 2 on a violation."""

import argparse
import signal
import sys
import time
from collections import Counter
from collections.abc import Mapping

from scripts.soaking.run import Result, Terms, soak

_SHOWN = 5  # violations of each check
_DEEDS = {
    "launched": "workers launched",
    "started": "attempts",
    "wrote": "files",
    "heard": "messages",
    "approved": "gates",
    "item": "work items",
    "down": "teardowns",
    "restored": "restores",
    "command": "commands",
}


def _positive(text: str) -> int:
    if not (text.isdecimal() and int(text)):
        raise argparse.ArgumentTypeError(f"{text} is not a whole number above 0")
    return int(text)


def _listed(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {number}" for name, number in counts.items())


def _report(seed: int, result: Result, seconds: float) -> Counter[str]:
    events = Counter(entry.event for entry in result.entries)
    faults = Counter(sorted(entry.who for entry in result.entries if entry.event == "fault"))
    violations = list(dict.fromkeys(entry for entry in result.entries if entry.event == "violation"))
    print(f"Seed {seed}: {'FAILED' if violations else 'passed'} in {seconds:.0f} s, {result.crowd} workers active")
    print(f"  faults: {_listed(faults)}")
    print(f"  done:   {_listed({name: events[event] for event, name in _DEEDS.items()} | result.done)}")
    print(f"  peaks:  {_listed(result.peaks)}")
    for check in dict.fromkeys(entry.who for entry in violations):
        found = [entry.detail for entry in violations if entry.who == check]
        more = [f"and {len(found) - _SHOWN} more"] * (len(found) > _SHOWN)
        print(*(f"  VIOLATION of {check}: {detail}" for detail in found[:_SHOWN] + more), sep="\n")
    if result.evidence:
        print(f"  The journal, the state folder and the repository are in {result.evidence}")
    sys.stdout.flush()
    return faults


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/soak", description=__doc__)
    parser.add_argument("--seed", type=int, nargs="+", default=[1, 2, 3], help="one run for each (1 2 3)")
    parser.add_argument("--faults", type=_positive, default=340, help="in each run (340)")
    parser.add_argument("--workers", type=_positive, default=50, help="how many to keep going (50)")
    parser.add_argument("--seconds", type=_positive, default=900, help="the most that a run's faults may take (900)")
    parser.add_argument("--own-mounts", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # unwinds, so that the workers are ended
    if not options.own_mounts:
        print("The disk is never filled here: that needs Linux, with user namespaces allowed.")
    terms = Terms(options.faults, options.workers, options.seconds, options.own_mounts)
    faults: Counter[str] = Counter()
    failed = []
    for seed in options.seed:
        began = time.monotonic()
        result = soak(seed, terms)
        faults += _report(seed, result, time.monotonic() - began)
        failed += [str(seed)] * bool(result.evidence)
    print(f"{faults.total()} faults: {_listed(faults)}")
    print(f"FAILED with --seed {' '.join(failed)}" if failed else "Passed.")
    return 2 if failed else 0


sys.exit(main())
