"""A row of results, its verdict, and the table."""

from dataclasses import dataclass

_DECIMALS = {"s": 2, "ms": 1, "%": 2, "MB": 0}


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

    def cells(self) -> tuple[str, ...]:
        ratio = "" if self.ratio is None else f"{self.ratio:.2f}×"
        verdict = {True: "met", False: "missed", None: ""}[self.met]
        return self.work, self._figure(self.peer), self._figure(self.ours), ratio, self._target(), verdict

    def _figure(self, value: float | None) -> str:
        return "" if value is None else f"{value:.{_DECIMALS[self.unit]}f} {self.unit}"

    def _target(self) -> str:
        if self.times is not None:
            return f"{self.times:g}×"
        if self.within is not None:
            return f"at most {self.within:g}× the time"
        return "" if self.under is None else f"under {self.under:g} {self.unit}"


def table(rows: list[Row]) -> str:
    lines = [("Work", "Peer", "Ours", "Ratio", "Target", "Result"), *(row.cells() for row in rows)]
    head, *body = ("|" + "".join(f" {cell} |" if cell else " |" for cell in line) for line in lines)
    return "\n".join([head, "|---" * len(lines[0]) + "|", *body])
