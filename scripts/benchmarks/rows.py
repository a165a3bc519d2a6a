"""A row of results, its verdict, and the table."""

from dataclasses import dataclass

_DECIMALS = {"s": 2, "%": 2, "MB": 0}


@dataclass(frozen=True)
class Row:
    """Lower figures are better. A row with neither `times` nor `under` is there for scale."""

    work: str
    ours: float
    peer: float | None = None
    unit: str = "s"
    times: float | None = None  # the target for peer / ours
    under: float | None = None  # the target for ours alone

    @property
    def ratio(self) -> float | None:
        return None if self.peer is None else self.peer / self.ours

    @property
    def met(self) -> bool | None:
        if self.times is not None:
            return self.ratio is not None and self.ratio >= self.times
        return None if self.under is None else self.ours < self.under

    def cells(self) -> tuple[str, ...]:
        ratio = "" if self.ratio is None else f"{self.ratio:.2f}×"
        verdict = {True: "met", False: "missed", None: ""}[self.met]
        return self.work, self._figure(self.peer), self._figure(self.ours), ratio, self._target(), verdict

    def _figure(self, value: float | None) -> str:
        return "" if value is None else f"{value:.{_DECIMALS[self.unit]}f} {self.unit}"

    def _target(self) -> str:
        if self.times is not None:
            return f"{self.times:g}×"
        return "" if self.under is None else f"under {self.under:g} {self.unit}"


def table(rows: list[Row]) -> str:
    lines = [("Work", "Peer", "Ours", "Ratio", "Target", "Result"), *(row.cells() for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, tuple("-" * width for width in widths))
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
