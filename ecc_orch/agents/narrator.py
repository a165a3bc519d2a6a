"""Turns a headless agent's JSON stream into readable lines for its pane, news for the supervisor, and its verdict.

Run as `python -m ecc_orch.agents.narrator AGENT ATTEMPT_FOLDER`.
"""

import itertools
import json
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from ecc_orch.agents.base import Payload
from ecc_orch.agents.registry import agent_named
from ecc_orch.rules.observation import AgentEvent, Outcome
from ecc_orch.supervisor.wake import wake
from ecc_orch.system.environment import OWNER
from ecc_state.files import write_atomically
from ecc_state.text import one_line

EVENT_KEY = "eccEvent"  # marks a dropped file that needs no interpreting


def _show(text: str) -> None:
    with suppress(OSError):  # the pane may be gone, and the verdict still matters
        print("\n".join(map(one_line, text.splitlines())), flush=True)


def _records() -> Iterator[Payload]:
    for raw in sys.stdin.buffer:
        line = raw.decode(errors="replace")
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
        if isinstance(record, dict):
            yield record
        else:
            _show(line)


def _save(path: Path, content: object) -> None:
    write_atomically(path, json.dumps(msgspec.to_builtins(content), ensure_ascii=False).encode(errors="replace"))


def main(agent_name: str, folder: Path) -> None:
    records, numbers = _records(), itertools.count()
    while True:
        # A line in a shape that we do not know must not cost the agent its stdout, so narration starts over.
        with suppress(LookupError, TypeError, AttributeError, ValueError):
            for told in agent_named(agent_name).narrate(records):
                if isinstance(told, Outcome):
                    _save(folder / "outcome.json", told)
                elif isinstance(told, AgentEvent):
                    _save(folder / "hooks" / f"said-{next(numbers)}.json", {EVENT_KEY: told})
                    wake(os.environ[OWNER])
                elif told:
                    _show(told)
            return


if __name__ == "__main__":
    sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    main(sys.argv[1], Path(sys.argv[2]))
