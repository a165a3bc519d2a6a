"""The Textual application around the dashboard."""

import sys
from typing import ClassVar

import typer
from textual.app import App
from textual.binding import Binding, BindingType

from ecc_cli.top.dashboard import Dashboard
from ecc_orch.system.environment import tmux_socket
from ecc_orch.system.tmux import tmux_at


class Top(App[None]):
    ENABLE_COMMAND_PALETTE = False
    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+c", "quit", priority=True)]
    # The terminal's own colours, so that it suits a light one as well as a dark one.
    CSS = """
    Screen { background: ansi_default; color: ansi_default; overflow: hidden hidden; }
    ModalScreen { background: transparent; }
    .line { height: 1; text-wrap: nowrap; text-overflow: ellipsis; }
    """

    def __init__(self, dashboard: Dashboard) -> None:
        super().__init__(ansi_color=True)
        self.theme = "ansi-dark"
        self.animation_level = "none"
        self._dashboard = dashboard

    def get_default_screen(self) -> Dashboard:
        return self._dashboard


def run(target: str | None) -> None:
    tmux_at(tmux_socket())  # loads libtmux, which cannot be imported once Textual has replaced sys.stdout
    sys.__stderr__ = sys.__stdout__  # type: ignore[misc]  # Textual draws there, and stderr may be a file
    dashboard = Dashboard(target)
    app = Top(dashboard)
    app.run()
    dashboard.let_actions_land()
    raise typer.Exit(app.return_code or 0)
