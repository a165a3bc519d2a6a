"""A scrolling page of lines. Only those in sight are drawn."""

import textwrap

from rich.cells import cell_len, chop_cells
from rich.segment import Segment
from rich.style import Style
from textual.binding import Binding, BindingType
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from ecc_cli.top.pages import Line

PAGING: list[BindingType] = [
    Binding("space,pagedown", "page(1)", priority=True),
    Binding("b,pageup", "page(-1)", priority=True),
    Binding("J", "line(1)", priority=True),
    Binding("K", "line(-1)", priority=True),
]


class Lines(ScrollView, can_focus=False):
    """The bar's column is always kept, so that lines need not be folded again when it appears."""

    DEFAULT_CSS = """
    Lines {
        overflow: hidden auto; scrollbar-size: 0 1; scrollbar-gutter: stable;
        scrollbar-background: ansi_default; scrollbar-color: ansi_bright_black; background: ansi_default;
    }
    """

    @property
    def columns(self) -> int:
        return max(self.scrollable_content_region.width, 2)

    def strip(self, text: str, style: str) -> Strip:
        look = self.rich_style + Style.parse(style)
        return Strip([Segment(text, look)]).adjust_cell_length(self.columns, look)


class Pager(Lines):
    DEFAULT_CSS = "Pager { height: 1fr; }"

    def __init__(self) -> None:
        super().__init__()
        self._page: list[Line] = []
        self._latest: list[Line] = []  # newer than the page while that is held still
        self._rows: list[tuple[str, str]] = []
        self._tail = self._at_end = False

    def open(self, page: list[Line], *, tail: bool = False) -> None:
        """Start at the top or, with `tail`, at the end."""
        self._page, self._latest, self._tail = page, page, tail
        self.scroll_to(y=0, animate=False)
        self._at_end = tail
        self._lay_out()

    def update(self, page: list[Line]) -> None:
        """Keeps the reader's place. Output that was scrolled back holds still until its end is in sight again."""
        self._latest = page
        self._catch_up()

    def _catch_up(self) -> None:
        if self._latest != self._page and (self._at_end or not self._tail):
            self._page = self._latest
            self._lay_out()

    def move(self, *, lines: int = 0, pages: int = 0) -> None:
        self.scroll_to(y=self.scroll_y + lines + pages * max(self.size.height - 1, 1), animate=False)

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        was, self._at_end = self._at_end, self._tail and new_value >= self.max_scroll_y
        if self._at_end and not was:
            self.call_later(self._catch_up)

    def on_resize(self) -> None:
        self._lay_out()

    def _lay_out(self) -> None:
        width, at_end = self.columns, self._at_end
        self._rows = [(part, line.style) for line in self._page for part in _fold(line, width)] if self.size else []
        self.virtual_size = Size(width, len(self._rows))
        self.scroll_to(y=self.max_scroll_y if at_end else self.scroll_y, animate=False, force=True)
        self.refresh()

    def render_line(self, y: int) -> Strip:
        at = self.scroll_offset.y + y
        return self.strip(*self._rows[at]) if at < len(self._rows) else self.strip("", "")


def _fold(line: Line, width: int) -> list[str]:
    if cell_len(line.text) <= width:
        return [line.text]
    if line.prose and not line.text.strip("─━╌ "):  # a rule across a wider pane
        return [line.text[:width]]
    parts = textwrap.wrap(line.text, width, break_on_hyphens=False) if line.prose else [line.text]
    return [piece for part in parts for piece in chop_cells(part, width)]
