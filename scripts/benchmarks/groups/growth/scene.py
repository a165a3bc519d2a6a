"""A job, and a machine of one size on which jobs are done, timed and checked."""

import json
import re
import shlex
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from string import Template

from scripts.benchmarks.measuring import MB, resident_mb
from scripts.benchmarks.rows import Bound, Cost
from tests.mcp_server.fleet import connected
from tests.support.browser import chromium
from tests.support.serving import Served
from tests.support.world import World, until

MOST_ROUNDS = 5  # each uses up a worker
_TIMER = Path(__file__).parents[2] / "timer.py"


@dataclass(frozen=True)
class Job:
    """`$N` is the round's number, `$SIZE` the scene's size, and any other `$NAME` a fact of the scene or the round."""

    words: str  # the first is one of `Scene._ways`
    shows: str  # a pattern that the output must match; its named groups become facts of the round
    bound: Bound = Bound.FLAT
    each: bool = False  # it must match once for each of the scene's size
    once: bool = False  # for what is slow, or cannot be repeated
    code: int = 0
    first: str = ""  # a shell line that prepares it, off the clock
    then: str = ""  # a shell line whose output is checked too, off the clock

    @property
    def label(self) -> str:
        return "`" + re.sub(r"^(terminal|serve) |\$", "", self.words) + "`"


@dataclass(frozen=True)
class Series:
    name: str
    usual: int
    set_up: Callable[["Scene"], None]
    jobs: Sequence[Job]  # in order, since each starts from what the last one left


Outcome = tuple[float, float, str]  # seconds, MB, output


class Scene(ExitStack):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.size, self.world = size, self.enter_context(World())
        self.facts = {"SIZE": str(size)}
        self.facts_of_round: defaultdict[int, dict[str, str]] = defaultdict(dict)
        self._servers: dict[str, Served] = {}
        self._ways: dict[str, Callable[[list[str], re.Pattern[str], int], Outcome]] = {
            "ecc": self._run,
            "terminal": self._in_terminal,
            "serve": self._serve,
            "GET": self._ask,
            "POST": self._ask,
            "page": self._paint,
            "mcp": self._call,
        }

    def do(self, job: Job, number: int) -> Cost:
        facts = self.facts | self.facts_of_round[number] | {"N": str(number)}
        words, shows, first, then = (
            Template(text).safe_substitute(facts) for text in (job.words, job.shows, job.first, job.then)
        )
        self._shell(first)
        argv, pattern = shlex.split(words), re.compile(shows, re.MULTILINE)
        took, memory, output = self._ways[argv[0]](argv, pattern, job.code)
        output += self._shell(then)
        found = list(pattern.finditer(output))
        assert len(found) >= (self.size if job.each else 1), (
            f"{words} shows {shows} {len(found)} times:\n{output[-2000:]}"
        )
        self.facts_of_round[number] |= found[-1].groupdict()
        return Cost(took, memory)

    def _shell(self, line: str) -> str:
        return str(self.world.run("sh", "-ec", line).stdout) if line else ""

    def _run(self, argv: list[str], _: re.Pattern[str], code: int) -> Outcome:
        report = self.world.root / "timed"
        done = self.world.run(sys.executable, "-IS", _TIMER, report, *argv, code=code)
        took, peak = map(float, report.read_text().split())
        return took, peak / MB, done.stdout + done.stderr

    def _in_terminal(self, argv: list[str], pattern: re.Pattern[str], _: int) -> Outcome:
        """Until its screen shows the pattern."""

        def tmux(*arguments: object) -> str:
            return str(self.world.run("tmux", "-u", "-S", self.world.root / "terminal", *arguments).stdout)

        def screen() -> str:
            return tmux("capture-pane", "-p", "-t", pane)

        start = time.perf_counter()
        opening = ("new-session", "-d", "-x", 120, "-y", 40, "-P", "-F", "#{pane_id} #{pane_pid}")
        pane, pid = tmux(*opening, "env", "-u", "TMUX", *argv[1:]).split()
        shown = until(lambda: pattern.search(screen()), screen)
        outcome = time.perf_counter() - start, resident_mb(int(pid)), shown.string
        tmux("set", "-s", "exit-empty", "off", ";", "kill-pane", "-t", pane)
        return outcome

    def _serve(self, argv: list[str], *_: object) -> Outcome:
        """Until it answers. It stays, for the requests that follow."""
        start = time.perf_counter()
        server = self._servers[argv[2]] = self.enter_context(Served(self.world, *argv[2:]))
        server.ask("/")
        outcome = self._served(argv[2], start, server.announcement)
        if argv[2] == "mcp":
            self._client = self.enter_context(connected(f"{server.url}/mcp"))
        return outcome

    def _ask(self, argv: list[str], *_: object) -> Outcome:
        server, body = self._servers["control-pane"], _named(argv[2:]) if argv[0] == "POST" else None
        start = time.perf_counter()
        status, answer = server.ask(argv[1], body, token=server.token)
        outcome = self._served("control-pane", start, answer)
        assert status == 200, answer
        return outcome

    def _paint(self, argv: list[str], pattern: re.Pattern[str], _: int) -> Outcome:
        with chromium(self.world.root / "browser") as browser:
            page = browser.new_page()
            start = time.perf_counter()
            page.goto(self._servers["control-pane"].url + argv[1])
            shown = page.wait_for_function("(text) => document.body.innerText.match(text)?.[0]", arg=pattern.pattern)
            return self._served("control-pane", start, shown.json_value())

    def _call(self, argv: list[str], *_: object) -> Outcome:
        start = time.perf_counter()
        return self._served("mcp", start, self._client(argv[1], **_named(argv[2:])))

    def _served(self, server: str, start: float, answer: object) -> Outcome:
        took = time.perf_counter() - start
        return took, resident_mb(self._servers[server].process.pid), json.dumps(answer)


def _named(words: list[str]) -> dict[str, str]:
    return dict(word.split("=", 1) for word in words)
