"""Looking at panes that have just printed something, for what no hook tells. A quiet pane costs one `stat`."""

import logging
import os
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from ecc_orch.agents.base import Sight
from ecc_orch.agents.dialogs import find_dialog
from ecc_orch.agents.registry import agent_named
from ecc_orch.rules.observation import AgentEvent
from ecc_orch.system.tmux import TmuxError, tmux_at
from ecc_orch.worker_files import WorkerFiles
from ecc_state.files import write_atomically
from ecc_state.records import Worker

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.4
_IDLE_SECONDS = 1  # an agent looks idle for a moment as it starts, and between a prompt and its turn
_LINGER_SECONDS = 2


def look_at(worker: Worker, title: str, screen: str) -> AgentEvent | None:
    if not worker.spec.adapter:
        return find_dialog(_without_echo(worker, screen)) or AgentEvent(activity="working")
    env = WorkerFiles(worker.uid).load_environment(with_plan=True)
    return agent_named(worker.spec.adapter).look(Sight(worker, title, screen, env))


def _without_echo(worker: Worker, screen: str) -> str:
    """A terminal shows what is typed into it, and our own message may well end in a question."""
    with suppress(FileNotFoundError):
        sent = WorkerFiles(worker.uid).last_message.read_text()
        echoed = [line.lstrip(" >❯›│$").rstrip(" │") for line in screen.splitlines()]
        return "\n".join(
            "…" if len(core) > 3 and core in sent else line
            for line, core in zip(screen.splitlines(), echoed, strict=True)
        )
    return screen


class _Watch:
    def __init__(self, worker: Worker) -> None:
        self.worker = worker
        self.log = str(WorkerFiles(worker.uid).log)
        self.size = 0
        self.kept_at = float("-inf")
        self.stirred_at = float("-inf")
        self.idle_since: float | None = None

    def keep(self, screen: str) -> None:
        """An agent's raw output is all redraws, so this is what can be shown once its pane is gone."""
        if self.worker.spec.adapter and time.monotonic() - self.kept_at > 1:
            self.kept_at = time.monotonic()
            write_atomically(WorkerFiles(self.worker.uid).last_screen, screen)

    def is_due(self, now: float) -> bool:
        try:
            size = os.stat(self.log).st_size
        except OSError:
            return False
        if size != self.size:
            self.size, self.stirred_at = size, now
        return now - self.stirred_at < _LINGER_SECONDS or (
            self.idle_since is not None and now - self.idle_since < _LINGER_SECONDS
        )


class Screens:
    def __init__(self, tell: Callable[[Worker, AgentEvent, float], None]) -> None:
        self._tell = tell
        self._watches: dict[str, _Watch] = {}
        self._wanted = threading.Event()
        threading.Thread(target=self._run, daemon=True).start()

    def follow(self, worker: Worker, *, stir: bool) -> None:
        """Keep up with the record. `stir` asks for a look although the pane may have printed nothing."""
        if not (worker.pid and (worker.spec.mode == "interactive" or not worker.spec.adapter)):
            self._watches.pop(worker.uid, None)
            return
        watch = self._watches.get(worker.uid) or self._watches.setdefault(worker.uid, _Watch(worker))
        watch.worker = worker
        if stir:
            watch.stirred_at, watch.idle_since = time.monotonic(), None
        self._wanted.set()

    def _run(self) -> NoReturn:
        while True:
            self._wanted.clear()
            if not self._watches:
                self._wanted.wait()
            time.sleep(_TICK_SECONDS)
            now, due = time.monotonic(), defaultdict(list)
            for watch in list(self._watches.values()):
                if watch.is_due(now):
                    due[watch.worker.tmux_socket].append(watch)
            for socket, watches in due.items():
                try:
                    self._look(socket, watches)
                except (TmuxError, OSError):  # could not look, so they stay due
                    for watch in watches:
                        watch.stirred_at = time.monotonic()

    def _look(self, socket: str, watches: list[_Watch]) -> None:
        tmux, taken_at = tmux_at(socket), time.monotonic()
        panes = {(pane.worker, pane.attempt): pane for pane in tmux.panes() if not pane.dead}
        shown = {watch: pane for watch in watches if (pane := panes.get((watch.worker.uid, str(watch.worker.attempt))))}
        for watch, (title, screen) in zip(shown, tmux.views(list(shown.values())), strict=True):
            watch.keep(screen)
            try:
                seen = look_at(watch.worker, title, screen)
            except Exception:
                log.exception("could not read the pane of %r", watch.worker.id)
                continue
            if seen and seen.activity == "idle":
                watch.idle_since = watch.idle_since or taken_at
                if taken_at - watch.idle_since < _IDLE_SECONDS:
                    seen = AgentEvent(seen.conversation_id, seen.transcript)
            else:
                watch.idle_since = None
            if seen:
                self._tell(watch.worker, seen, taken_at)
