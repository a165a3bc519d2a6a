"""Noticing that the machine has slept, from a gap between two things that happen often."""

import time

_SLEEP_SECONDS = 60


class SleepDetector:
    def __init__(self, usual_gap: float) -> None:
        self._usual_gap = usual_gap
        self._last = time.time()

    def slept(self) -> float:
        """For how many seconds since the last call; 0 if it did not."""
        before, self._last = self._last, time.time()
        return gap if (gap := self._last - before) > self._usual_gap + _SLEEP_SECONDS else 0
