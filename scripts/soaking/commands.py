"""Running `ecc` so that it can be killed in mid-flight."""

import json
import subprocess
import time
from contextlib import suppress
from random import Random
from typing import Any

from scripts.soaking.ground import Ground
from tests.support.world import ECC

Document = dict[str, Any]

_PATIENCE_SECONDS = 240
_LOADING_SECONDS = 0.15
_EXPOSED = 0.5  # the rest are never killed, or hardly any slow one would get to its answer


class Commands:
    def __init__(self, ground: Ground, random: Random) -> None:
        self._random = random
        self._ground = ground
        self.answered = 0
        self._in_flight: dict[subprocess.Popen[str], float] = {}

    def run(self, *words: str) -> Document | None:
        """What it printed, if it was acknowledged. Exit code 2 is an answer too."""
        journal, began = self._ground.journal, time.monotonic()
        process = self._ground.world.spawn(ECC, *words, "--json")
        if self._random.random() < _EXPOSED:
            self._in_flight[process] = began
        output, errors = self._await(process, words)
        self._in_flight.pop(process, None)
        code = process.returncode
        said = errors[errors.find("error: ") :][:400] if code == 1 else ""
        journal.note("command", words[0], f"{code} in {time.monotonic() - began:.1f} s: {' '.join(words[1:])} {said}")
        if "Traceback" in errors or "a fault" in errors or (code == 1 and "error: " not in errors):
            journal.violation("clear-errors", f"`ecc {' '.join(words)}` said: {errors[-1500:]}")
        self.answered += code in (0, 2)
        document: Document | None = json.loads(output) if code in (0, 2) else None
        return document

    def _await(self, process: subprocess.Popen[str], words: tuple[str, ...]) -> tuple[str, str]:
        """A merge may wait for as long as those before it keep landing."""
        landings = self._ground.world.repo / ".git/logs/refs/heads/main"
        while True:
            before = landings.stat().st_size
            with suppress(subprocess.TimeoutExpired):
                return process.communicate(timeout=_PATIENCE_SECONDS)
            if words[0] != "merge" or landings.stat().st_size == before:
                process.kill()
                self._ground.journal.violation("settles", f"`ecc {' '.join(words)}` hung for {_PATIENCE_SECONDS} s")
                return process.communicate()

    def under_way(self) -> list[subprocess.Popen[str]]:
        """Those that have had the time to do more than load."""
        now = time.monotonic()
        return [one for one, began in self._in_flight.copy().items() if now - began > _LOADING_SECONDS]
