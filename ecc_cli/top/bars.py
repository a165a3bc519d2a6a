"""The lines at the bottom: what actions have come to, and which keys there are."""

from collections.abc import Sequence

from rich.text import Text
from textual.widget import Widget

from ecc_cli.top.pages import Line


def as_text(lines: Sequence[Line]) -> Text:
    return Text("\n").join(Text(line.text, line.style) for line in lines)


class Keys(Widget):
    """Where there is no room for all, the last key and as many of the first as fit."""

    DEFAULT_CSS = "Keys { height: 1; text-wrap: nowrap; }"

    def __init__(self, *keys: tuple[str, str]) -> None:
        super().__init__()
        self._keys = keys

    def show(self, *keys: tuple[str, str]) -> None:
        if keys != self._keys:
            self._keys = keys
            self.refresh()

    def render(self) -> Text:
        parts = [Text.assemble((key, "bold cyan"), f" {meaning}") for key, meaning in self._keys]
        while len(parts) > 1 and sum(len(part) + 2 for part in parts) - 2 > self.size.width:
            del parts[-2]
        return Text("  ").join(parts)


class Notices(Widget):
    """One for each action, so that a success never wipes out another's error. The newest is on top."""

    DEFAULT_CSS = "Notices { height: auto; max-height: 35%; display: none; border-top: solid ansi_bright_black; }"

    def __init__(self) -> None:
        super().__init__()
        self._notices: dict[object, list[Line]] = {}
        self._lasting: set[object] = set()

    def tell(self, key: object, lines: list[Line], *, lasting: bool = False) -> None:
        self._lasting.discard(key)
        self._notices.pop(key, None)
        if lines:
            self._notices[key] = lines
            self._lasting |= {key} if lasting else set()
        self._redraw()

    def clear(self) -> None:
        self._notices = {key: lines for key, lines in self._notices.items() if key in self._lasting}
        self._redraw()

    def _redraw(self) -> None:
        if self._notices or self.display:
            self.display = bool(self._notices)
            self.refresh(layout=True)

    def render(self) -> Text:
        return as_text([line for lines in reversed(self._notices.values()) for line in lines])
