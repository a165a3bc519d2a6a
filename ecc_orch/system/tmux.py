"""Workers' panes. Ours are known by the options that we tag them with, never by name or by a remembered id."""

import os
import re
import shlex
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from ecc_orch.plans.names import first_free
from ecc_orch.system.environment import OWNER, require_version
from ecc_state.errors import CouldNotLook, EccError

if TYPE_CHECKING:
    from libtmux.common import tmux_cmd

_DEADLINE_SECONDS = 10
_FRESH_SECONDS = 0.1
_VIEWS_AT_ONCE = 50  # tmux refuses a command of more than 16 KB
_NO_SERVER = re.compile(r"no server running|server exited|error connecting to .*\((No such file|Connection refused)")
_FIELDS = (
    "session_id",
    "pane_id",
    "pane_pid",
    "pane_dead",
    "pane_active",
    "@ecc_run",
    "@ecc_worker",
    "@ecc_attempt",
    "window_index",
    "pane_tty",
    "session_name",
)
_LIST = ("list-panes", "-a", "-F", ":".join(f"#{{{field}}}" for field in _FIELDS))


class TmuxError(EccError):
    pass


class TmuxUnresponsive(TmuxError, CouldNotLook):
    pass


class Pane(Struct, frozen=True):
    session: str
    id: str
    pid: int
    dead: bool
    active: bool
    run: str
    worker: str
    attempt: str
    window_index: str
    tty: str
    session_name: str


_NOT_LISTED: tuple[float, list[Pane]] = (float("-inf"), [])


class Window(Struct, frozen=True):
    """What a worker's pane should be."""

    session_name: str
    name: str
    run: str
    worker: str
    attempt: str
    folder: str
    argv: Sequence[str]
    log: Path


class Tmux:
    def __init__(self, socket: str) -> None:
        import libtmux  # only now, so that a launch's first checkouts need not wait for it

        self.socket = socket
        self._server = libtmux.Server(socket_path=socket)
        self._opening = threading.Lock()
        self._after_opening = _NOT_LISTED
        self._overdue: Future[tmux_cmd] | None = None

    def _call(self, *commands: Sequence[str]) -> list[str]:
        """Run commands in one invocation, so that nothing happens between them."""
        if self._overdue and not self._overdue.done():
            raise self._unresponsive()
        words = [word for command in commands for word in (";", *(re.sub(r";\Z", r"\;", w) for w in command))][1:]
        # libtmux has no timeout, and a stopped server would hold the caller for ever.
        call: Future[tmux_cmd] = Future()
        threading.Thread(target=self._dispatch, args=(words, call), daemon=True).start()
        try:
            result = call.result(_DEADLINE_SECONDS)
        except TimeoutError:
            self._overdue = call
            raise self._unresponsive() from None
        if result.returncode or any(line.startswith("error creating") for line in result.stderr):
            raise TmuxError(f"tmux {words[0]}: {' '.join(result.stderr)}")
        return result.stdout

    def _dispatch(self, words: list[str], call: "Future[tmux_cmd]") -> None:
        from libtmux.exc import TmuxCommandNotFound

        try:
            call.set_result(self._server.cmd("-u", *words))
        except TmuxCommandNotFound:
            call.set_exception(TmuxError("cannot find tmux on the PATH", "install the system package tmux"))
        except OSError as error:
            call.set_exception(error)

    def _unresponsive(self) -> TmuxError:
        return TmuxUnresponsive(
            f"the tmux server at {self.socket} does not answer", "check whether it has been suspended"
        )

    def version(self) -> str:
        return require_version("tmux", self._call(["-V"])[0])

    def panes(self) -> list[Pane]:
        try:
            return _parse_panes(self._call(_LIST))
        except TmuxError as error:
            if _NO_SERVER.search(error.message) or "no current target" in error.message:
                return []
            raise

    def titled_panes(self, session_name: str) -> dict[str, tuple[Pane, str]]:
        """For a session that the Node ECC made: each pane and its program, by the pane's title."""
        panes = {pane.id: pane for pane in self.panes() if pane.session_name == session_name and not pane.run}
        if not panes:
            return {}
        lines = self._call(["list-panes", "-a", "-F", "#{pane_id}/#{pane_current_command}/#{pane_title}"])
        rows = [line.split("/", 2) for line in lines]
        return {row[2]: (panes[row[0]], row[1]) for row in rows if row[0] in panes and len(row) == 3}

    def pane_of(self, worker: str) -> Pane | None:
        return next((pane for pane in self.panes() if pane.worker == worker), None)

    def open(self, window: Window) -> Pane | None:
        """Start the window's program, unless this attempt already has a pane. Then that pane is returned."""
        asked_at = time.monotonic()
        with self._opening:
            # Whoever comes right after another opening goes by the list that came with it.
            (listed_at, listed), self._after_opening = self._after_opening, _NOT_LISTED
            panes = listed if listed_at > asked_at - _FRESH_SECONDS else self.panes()
            earlier = next((pane for pane in panes if pane.worker == window.worker), None)
            if earlier and earlier.attempt == window.attempt:
                return earlier
            target, create = self._creation(window, earlier, panes)
            # One invocation: a program that exits at once must not take its pane, or its output, with it.
            lines = self._call(
                *create,
                ["set-option", "-p", "-t", target, "remain-on-exit", "on"],
                ["set-option", "-p", "-t", target, "@ecc_worker", window.worker],
                ["set-option", "-p", "-t", target, "@ecc_attempt", window.attempt],
                ["select-pane", "-t", target, "-T", window.name],
                ["pipe-pane", "-t", target, _literal(f"exec cat >> {shlex.quote(str(window.log))}").replace("%", "%%")],
                _LIST,
            )
            self._after_opening = (time.monotonic(), _parse_panes(lines))
            return None

    def _creation(self, window: Window, earlier: Pane | None, panes: list[Pane]) -> tuple[str, list[list[str]]]:
        program = ["-c", _literal(window.folder), "--", *window.argv]
        if earlier:
            return earlier.id, [["respawn-pane", "-k", "-t", earlier.id, *program]]
        if session := next((pane.session for pane in panes if pane.run == window.run), None):
            last = f"{session}:{{end}}"
            return last, [["new-window", "-d", "-a", "-t", last, "-n", window.name, *program]]
        Path(self.socket).parent.mkdir(mode=0o700, exist_ok=True)
        name = first_free(window.session_name, {pane.session_name for pane in panes}.__contains__)
        # A server that we start takes our variables for its own, and would hand them to the user's panes.
        forget = [] if panes else [["set-environment", "-gu", variable] for variable in (OWNER, "ECC_HOME")]
        return f"={name}:", [
            ["new-session", "-d", "-s", name, "-n", window.name, "-x", "160", "-y", "48", *program],
            ["set-option", "-t", f"={name}:", "destroy-unattached", "off"],
            ["set-option", "-t", f"={name}:", "default-size", "160x48"],
            ["set-option", "-t", f"={name}:", "@ecc_run", window.run],
            *forget,
        ]

    def close(self, worker: str) -> None:
        # Closing a server's last pane ends the server, which must not happen under a window being opened.
        with self._opening:
            self._after_opening = _NOT_LISTED
            if pane := self.pane_of(worker):
                self._call(["kill-pane", "-t", pane.id])

    def screen(self, pane: Pane, *, history: bool = False) -> str:
        return "\n".join(self._call(["capture-pane", "-p", "-J", "-t", pane.id, *(["-S", "-"] if history else [])]))

    def views(self, panes: list[Pane]) -> list[tuple[str, str]]:
        """The title and the screen of each, many to an invocation."""
        mark, found = os.urandom(8).hex(), []
        for at in range(0, len(panes), _VIEWS_AT_ONCE):
            commands = [
                command
                for pane in panes[at : at + _VIEWS_AT_ONCE]
                for command in (
                    ["display-message", "-p", "-t", pane.id, f"{mark}#{{pane_title}}"],
                    ["capture-pane", "-p", "-t", pane.id],
                )
            ]
            for view in "\n".join(self._call(*commands)).split(mark)[1:]:
                title, _, screen = view.partition("\n")
                found.append((title, screen))
        return found

    def load_buffer(self, name: str, source: Path) -> None:
        self._call(["load-buffer", "-b", name, _literal(str(source))])

    def paste(self, pane: Pane, buffer: str, *, bracketed: bool, mark: Path | None = None) -> None:
        """Paste the buffer and delete it. If it is gone, it has been pasted already. tmux itself makes the `mark`."""
        marking = [["run-shell", _literal(f"touch {shlex.quote(str(mark))} 2>/dev/null; true")]] if mark else []
        try:
            self._call(
                ["copy-mode", "-q", "-t", pane.id],
                ["paste-buffer", "-d", "-p" if bracketed else "-r", "-b", buffer, "-t", pane.id],
                *marking,
            )
        except TmuxError as error:
            if "no buffer" not in error.message:
                raise

    def press_enter(self, pane: Pane) -> None:
        self._call(["copy-mode", "-q", "-t", pane.id], ["send-keys", "-t", pane.id, "Enter"])

    def rename_window(self, pane: Pane, name: str) -> None:
        self._call(["rename-window", "-t", pane.id, name])

    def attach_argv(self, pane: Pane) -> list[str]:
        """The command that brings this terminal to a pane."""
        tmux = ["tmux", "-S", self.socket, "select-window", "-t", pane.id, ";", "select-pane", "-t", pane.id, ";"]
        if os.environ.get("TMUX", "").partition(",")[0] == self.socket:
            return [*tmux, "switch-client", "-t", pane.session]
        # With TMUX set, tmux takes a terminal that reuses a dead pane's tty for one of its own, and refuses it.
        return ["env", "-u", "TMUX", *tmux, "attach-session", "-t", pane.session]


def _parse_panes(lines: list[str]) -> list[Pane]:
    rows = (line.split(":", len(_FIELDS) - 1) for line in lines)
    whole = (row for row in rows if len(row) == len(_FIELDS))  # a user's hook may print too
    return [Pane(row[0], row[1], int(row[2] or 0), row[3] == "1", row[4] == "1", *row[5:]) for row in whole]


def needs_the_terminal(attach_argv: Sequence[str]) -> bool:
    """A switch does not: tmux shows another window, and the caller goes on in its own."""
    return not (attach_argv[0] == "tmux" and "switch-client" in attach_argv)


def _literal(text: str) -> str:
    return text.replace("#", "##")


_creating = threading.Lock()


@cache
def _server(socket: str) -> Tmux:
    return Tmux(socket)


def tmux_at(socket: str) -> Tmux:
    """One object per server, shared by all threads."""
    with _creating:
        return _server(socket)
