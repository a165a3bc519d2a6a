"""A row of results, its verdict, and the table."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from itertools import groupby
from typing import NamedTuple

_DECIMALS = {"s": 2, "ms": 1, "%": 2, "MB": 0}
_VERDICTS = {True: "met", False: "missed", None: ""}
TENFOLD = 10
_NOISE_SECONDS = 0.03


@dataclass(frozen=True)
class Row:
    """Lower figures are better. A row without a target is there for scale."""

    work: str
    ours: float
    peer: float | None = None
    unit: str = "s"
    times: float | None = None  # the target for peer / ours
    within: float | None = None  # the target for ours / peer
    under: float | None = None  # the target for ours alone

    @property
    def ratio(self) -> float | None:
        return None if self.peer is None else self.peer / self.ours

    @property
    def met(self) -> bool | None:
        if self.times is not None:
            return self.ratio is not None and self.ratio >= self.times
        if self.within is not None:
            return self.peer is not None and self.ours <= self.within * self.peer
        return None if self.under is None else self.ours < self.under

    @property
    def heads(self) -> tuple[str, ...]:
        return "Work", "Peer", "Ours", "Ratio", "Target", "Result"

    def cells(self) -> tuple[str, ...]:
        ratio = "" if self.ratio is None else f"{self.ratio:.2f}×"
        return self.work, self._figure(self.peer), self._figure(self.ours), ratio, self._target(), _VERDICTS[self.met]

    def _figure(self, value: float | None) -> str:
        return "" if value is None else f"{value:.{_DECIMALS[self.unit]}f} {self.unit}"

    def _target(self) -> str:
        if self.times is not None:
            return f"{self.times:g}×"
        if self.within is not None:
            return f"at most {self.within:g}× the time"
        return "" if self.under is None else f"under {self.under:g} {self.unit}"


class Bound(Enum):
    """How many times the time and the memory that ten times the input may take."""

    FLAT = (2, 1.5)
    STREAMED = (12, 2)
    LINEAR = (12, 10)


class Cost(NamedTuple):
    seconds: float
    mb: float


@dataclass(frozen=True)
class Growth:
    given: str  # the usual input
    work: str
    usual: Cost
    tenfold: Cost
    bound: Bound

    @property
    def met(self) -> bool:
        time, memory = self.bound.value
        in_time = self.tenfold.seconds <= time * self.usual.seconds + _NOISE_SECONDS
        return bool(in_time and self.tenfold.mb <= memory * self.usual.mb)

    @property
    def heads(self) -> tuple[str, ...]:
        return f"With {self.given}", "Time", f"At {TENFOLD}×", "Memory", f"At {TENFOLD}×", "Bound", "Result"

    def cells(self) -> tuple[str, ...]:
        costs = (self.usual, self.tenfold)
        figures = [*(f"{1000 * one.seconds:,.0f} ms" for one in costs), *(f"{one.mb:.0f} MB" for one in costs)]
        return self.work, *figures, self.bound.name.lower(), _VERDICTS[self.met]


def tables(rows: Sequence[Row | Growth]) -> str:
    in_order = sorted(rows, key=lambda row: isinstance(row, Growth))
    return "\n\n".join(
        _table([heads, *(row.cells() for row in alike)]) for heads, alike in groupby(in_order, lambda row: row.heads)
    )


def _table(lines: list[tuple[str, ...]]) -> str:
    head, *body = ("|" + "".join(f" {cell} |" if cell else " |" for cell in line) for line in lines)
    return "\n".join([head, "|---" * len(lines[0]) + "|", *body])
