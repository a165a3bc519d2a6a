"""The table of workers. Its cursor is a worker, not a row number."""

from rich.cells import cell_len, set_cell_size
from textual import events
from textual.geometry import Size
from textual.message import Message
from textual.strip import Strip

from ecc_cli.top.pager import Lines
from ecc_cli.top.roster import COLUMNS, Entry
from ecc_state.records import Worker

_GAP = 2
_ROOM_FOR_DETAIL = 26
_EXPENDABLE = ("COST", "TOKENS", "TIME", "DETAIL")  # in the order in which a narrow terminal loses them
_COLOURS = {"failed": "red", "interrupted": "red", "completed": "green", "stopped": "dim"}


def colour_of(worker: Worker) -> str:
    needs_me = (worker.attention or worker.conflicts) and worker.state not in ("failed", "interrupted")
    return "yellow" if needs_me else _COLOURS.get(worker.state, "")


class WorkerList(Lines):
    """The first line is the heading, and stays put."""

    DEFAULT_CSS = "WorkerList { height: auto; max-height: 40%; min-height: 2; }"

    class Clicked(Message):
        pass

    def __init__(self) -> None:
        super().__init__()
        self.entries: list[Entry] = []
        self.cursor = 0
        self._widths: dict[int, dict[str, int]] = {}  # by the room that they were fitted to

    @property
    def chosen(self) -> Worker | None:
        return self.entries[self.cursor].worker if self.entries else None

    def show(self, entries: list[Entry]) -> None:
        uid = self.chosen and self.chosen.uid
        self.entries = entries
        self._widths.clear()
        self.virtual_size = Size(0, len(entries) + 1)
        at = next((at for at, entry in enumerate(entries) if entry.worker.uid == uid), self.cursor)
        if at != self.cursor or at >= len(entries):
            self.choose(at)
        self.refresh()

    def choose(self, at: int) -> None:
        self.cursor = max(0, min(at, len(self.entries) - 1))
        top = min(self.cursor, max(self.scroll_offset.y, self.cursor - max(self.size.height - 2, 0)))
        self.scroll_to(y=top, animate=False, force=True)
        self.refresh()

    def on_resize(self) -> None:
        self.choose(self.cursor)

    def on_click(self, event: events.Click) -> None:
        if event.y and (at := self.scroll_offset.y + event.y - 1) < len(self.entries):
            self.choose(at)
            self.post_message(self.Clicked())

    def render_line(self, y: int) -> Strip:
        at = self.scroll_offset.y + y - 1
        if y == 0:
            return self.strip(f"  {self._row(COLUMNS)}", "dim")
        if at >= len(self.entries):
            return self.strip("", "")
        worker, cells = self.entries[at]
        if at == self.cursor:
            return self.strip(f"> {self._row(cells)}", f"{colour_of(worker)} not dim reverse")
        return self.strip(f"  {self._row(cells)}", colour_of(worker))

    def _row(self, cells: tuple[str, ...]) -> str:
        if self.columns not in self._widths:
            self._widths[self.columns] = _fit(self.entries, self.columns)
        named = dict(zip(COLUMNS, cells, strict=True))
        return (" " * _GAP).join(
            _cell(named[name], width, keep_end=name == "WORKER") for name, width in self._widths[self.columns].items()
        )


def _fit(entries: list[Entry], room: int) -> dict[str, int]:
    """The width of each column that there is room for."""
    columns = zip(COLUMNS, *(entry.cells for entry in entries), strict=True)
    widths = {cells[0]: _ROOM_FOR_DETAIL if cells[0] == "DETAIL" else max(map(cell_len, cells)) for cells in columns}
    whole_name, widths["WORKER"] = widths["WORKER"], min(widths["WORKER"], max(room // 3, 12))

    def spare() -> int:
        return room - sum(widths.values()) - _GAP * len(widths)

    for name in _EXPENDABLE:
        # Half of the detail is still better than none.
        if spare() < (-_ROOM_FOR_DETAIL // 2 if name == "DETAIL" else 0):
            del widths[name]
    if "DETAIL" in widths:
        widths["DETAIL"] += spare()
        return widths
    if widths["WORKER"] + spare() < min(whole_name, 10):
        del widths["STATE"]
    widths["WORKER"] = max(min(whole_name, widths["WORKER"] + spare()), 4)
    return widths


def _cell(text: str, width: int, *, keep_end: bool) -> str:
    """The workers of a session differ only in the end of their ids."""
    if cell_len(text) <= width:
        return set_cell_size(text, width)
    return f"…{set_cell_size(text[::-1], width - 1)[::-1]}" if keep_end else f"{set_cell_size(text, width - 1)}…"
